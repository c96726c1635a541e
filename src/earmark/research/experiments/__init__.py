"""The papers' experiments, on any labelled calls."""
