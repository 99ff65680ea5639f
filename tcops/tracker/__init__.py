"""Following storms through fields: ECMWF's method, with pooling and vorticity candidates."""
