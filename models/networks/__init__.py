"""Networks that ONNX Runtime serves: their graphs, and the pretrained ones that versions share."""
