"""Scoring a known voice against calls: by voiceprints, or with the two-wire paper's systems."""
