"""Verification: scores for each case, and the summaries that are derived from them."""
