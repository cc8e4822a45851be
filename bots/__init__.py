"""Models, decoding controls, training, metrics and the model server."""
