"""A side's speech in a few parts, each with a voiceprint: they show whether it is one person throughout."""

from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.timeline import FRAME_RATE

MOST_EXCERPTS = 8  # for each ten minutes of speech: the cost grows with them, and the gain from more is small
LONG_SPEECH_FRAMES = 60_000


@dataclass(frozen=True)
class Excerpts:
    frames: list[Ints]  # in order of time
    vectors: Floats

    @property
    def seconds(self) -> Floats:
        return np.array([len(part) / FRAME_RATE for part in self.frames])


def cut_excerpts(frames: Ints, length: int) -> list[Ints]:
    """Spread evenly, with the first and the last: that is where a greeting or a transfer would be."""
    parts = np.array_split(frames, max(1, round(len(frames) / length)))
    most = MOST_EXCERPTS * -(-len(frames) // LONG_SPEECH_FRAMES)
    return [parts[n] for n in np.linspace(0, len(parts) - 1, min(len(parts), most)).round().astype(int)]
