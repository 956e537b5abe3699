"""One ONNX file from raw window to answer, and running it on new recordings."""
