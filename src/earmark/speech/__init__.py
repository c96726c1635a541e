"""Finding the speech in a channel, and telling it from tones, music and echo."""
