"""Exporting an archive as a corpus."""
