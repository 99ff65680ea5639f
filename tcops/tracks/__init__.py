"""The track table, and the formats that are read into it."""
