"""Teaching a student that needs no teacher, and writing it as an ONNX file."""
