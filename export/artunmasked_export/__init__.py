"""Builds model bundles: networks, training, ONNX and quantisation. The only package that imports torch."""
