"""A whole policy as an ONNX file."""
