"""Exporting the networks to ONNX, and rewriting the graphs for speed."""
