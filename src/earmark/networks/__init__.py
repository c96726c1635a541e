"""Downloading the pretrained networks, converting them to int8 ONNX graphs, and running them."""
