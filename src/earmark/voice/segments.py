"""A side's speech in a few parts, each with a voiceprint: they show whether it is one person throughout."""

import numpy as np

from earmark.core.arrays import Ints

MOST_EXCERPTS = 8  # for each ten minutes of speech: the cost grows with them, and the gain from more is small
LONG_SPEECH_FRAMES = 60_000


def cut_excerpts(frames: Ints, length: int) -> list[Ints]:
    """Spread evenly, with the first and the last: that is where a greeting or a transfer would be."""
    parts = np.array_split(frames, max(1, round(len(frames) / length)))
    most = MOST_EXCERPTS * -(-len(frames) // LONG_SPEECH_FRAMES)
    return [parts[n] for n in np.linspace(0, len(parts) - 1, min(len(parts), most)).round().astype(int)]
