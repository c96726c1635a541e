"""From speech to voiceprints, and from two voiceprints to a score."""
