"""What runs a model's networks: torch, CUDA graphs or ONNX Runtime."""
