"""A simulated season, for trying tcops without data, weights or a GPU."""
