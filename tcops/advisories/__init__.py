"""Observed storm positions: advisories and best tracks, and which storms they show to be active."""
