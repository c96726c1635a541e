"""Choosing a model, and assembling a pipeline from its files."""
