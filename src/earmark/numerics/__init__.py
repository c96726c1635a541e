"""Estimators and decoders on arrays. They know nothing of calls or files."""
