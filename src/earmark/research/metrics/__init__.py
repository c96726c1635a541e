"""Error measures against a reference."""
