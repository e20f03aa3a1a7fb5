"""Arithmetic that is written once, and then run for many envs at a time, or written out as ONNX."""
