"""Bundles, their ONNX members, and the decision."""
