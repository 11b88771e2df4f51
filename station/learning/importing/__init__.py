"""A bundle from ONNX files that were made elsewhere and came without documentation."""
