"""Getting, converting and loading model files."""
