"""Labelled calls from single-speaker speech."""
