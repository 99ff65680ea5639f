"""Forecast models. Each is an ONNX graph that `runtime` runs."""
