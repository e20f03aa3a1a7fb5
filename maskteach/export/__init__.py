"""Distilling an agent into a student that needs no teacher, and writing it as ONNX."""
