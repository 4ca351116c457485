"""ONNX models as agents."""
