"""Cutting a call's speech into short segments, each of which probably holds one voice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import runs
from earmark.speech.segmentation import LOCAL_VOICES, Segmentation

SHORTEST, LONGEST, PAUSE = 30, 200, 10  # frames
LONGEST_UNLABELLED = 120  # without the network, a change of voice may lie anywhere between two pauses


@dataclass(frozen=True)
class Segments:
    """In order of time. Those of one local voice are probably one person, and other voices of its window are not."""

    frames: list[Ints]
    local_voices: Ints  # window * LOCAL_VOICES + the voice's number within that window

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
        """Which pairs of segments are one local voice, and which are two voices of one window."""
        same, together = (np.equal.outer(own, own) for own in (self.local_voices, self.local_voices // LOCAL_VOICES))
        return same - np.eye(len(same), dtype=np.float32), (together & ~same).astype(np.float32)


def cut_local_voices(segmentation: Segmentation, speech: Mask) -> Segments:
    """The frames in which one of the network's local voices talks alone, cut at their pauses."""
    found = []
    for window, (start, end) in enumerate(zip(segmentation.edges, segmentation.edges[1:], strict=False)):
        for voice, alone in enumerate((segmentation.lone[start:end] > 0.5).T):
            frames = start + np.flatnonzero(alone)
            spans = np.split(frames, np.flatnonzero(np.diff(frames) > PAUSE) + 1)
            for span in [span for span in spans if len(span) >= SHORTEST] or [frames]:
                found += [(window * LOCAL_VOICES + voice, part) for part in _parts(span, LONGEST)]
    return _in_order([(voice, frames) for voice, frames in found if speech[frames].mean() > 0.5])


def cut_at_pauses(speech: Mask) -> Segments:
    """Each run of speech counts as a local voice, in a window of its own."""
    spans = enumerate(np.arange(start, end) for start, end in runs(speech))
    return _in_order([(n * LOCAL_VOICES, part) for n, span in spans for part in _parts(span, LONGEST_UNLABELLED)])


def _parts(frames: Ints, longest: int) -> list[Ints]:
    return np.array_split(frames, -(-len(frames) // longest)) if len(frames) >= SHORTEST else []


def _in_order(found: list[tuple[int, Ints]]) -> Segments:
    found = sorted(found, key=lambda segment: segment[1][0])
    return Segments([frames for _, frames in found], np.array([voice for voice, _ in found], int))
