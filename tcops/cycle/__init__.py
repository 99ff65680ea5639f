"""One forecast cycle from analysis to revision, and series of cycles. Nothing here knows Prefect."""
