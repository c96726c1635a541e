"""Making labelled calls from single-speaker speech."""
