"""From a known voice and a call to a score: the two-wire paper's systems."""
