"""An agent as ONNX: exactly, with its teacher; or distilled into a student that needs none."""
