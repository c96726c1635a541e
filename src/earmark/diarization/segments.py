"""Cutting a call's speech into short segments, each of which probably holds one voice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import runs
from earmark.speech.segmentation import Segmentation

SHORTEST, LONGEST, PAUSE = 30, 200, 10  # frames
CHANGE_ODDS = -1.0  # the log odds from which a change of voice is assumed. One too many costs little


@dataclass(frozen=True)
class Segments:
    """In order of time."""

    frames: list[Ints]
    turns: Ints  # for each, how many changes of voice come before it

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def lengths(self) -> Ints:
        return np.array([len(frames) for frames in self.frames], int)

    def means(self, values: Floats | Mask) -> Floats:
        """Each segment's mean of `values`, whose first axis is the frames."""
        return np.array([values[frames].mean(axis=0) for frames in self.frames])

    def spread(self, values: Floats, count: int) -> Floats:
        """From (segment, column) to (frame, column) for `count` frames. Frames in no segment get zeros."""
        spread = np.zeros((count, values.shape[1]), np.float32)
        spread[np.concatenate(self.frames)] = values.repeat(self.lengths, axis=0)
        return spread

    @cached_property
    def relations(self) -> tuple[Floats, Floats]:
        """Which pairs of segments are of one turn, and so probably one person; and which are of turns that meet."""
        apart = np.abs(np.subtract.outer(self.turns, self.turns))
        return (apart == 0) - np.eye(len(apart), dtype=np.float32), (apart == 1).astype(np.float32)


def cut_segments(segmentation: Segmentation, speech: Mask) -> Segments:
    """The frames in which one person talks, cut at pauses and at changes of voice."""
    changes = runs(segmentation.change > CHANGE_ODDS).sum(axis=1) // 2
    frames = np.flatnonzero(speech & ~segmentation.overlapped)
    cuts = np.flatnonzero((np.diff(frames) > PAUSE) | (np.diff(changes.searchsorted(frames, "right")) > 0)) + 1
    spans = [span for span in np.split(frames, cuts) if len(span) >= SHORTEST]
    parts: list[Ints] = [part for span in spans for part in np.array_split(span, -(-len(span) // LONGEST))]
    return Segments(parts, changes.searchsorted([part[len(part) // 2] for part in parts]))
