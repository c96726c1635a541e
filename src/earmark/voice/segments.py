"""Choosing the segments of a side that are embedded."""

import numpy as np

from earmark.core.arrays import Ints

MAX_SEGMENTS = 8  # for each ten minutes of speech: the cost grows with them, and the gain from more is small
LONG_SPEECH_FRAMES = 60_000


def cut_segments(frames: Ints, length: int) -> list[Ints]:
    """Segments of about `length` frames, spread evenly.

    The first and last are kept, as a greeting or transfer is there.
    """
    segments = np.array_split(frames, max(1, round(len(frames) / length)))
    most = MAX_SEGMENTS * -(-len(frames) // LONG_SPEECH_FRAMES)
    return [segments[n] for n in np.linspace(0, len(segments) - 1, min(len(segments), most)).round().astype(int)]
