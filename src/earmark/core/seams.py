"""The interfaces that every system implements, so that all run through the same commands."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import FRAME_RATE
from earmark.core.track import Track


@dataclass(frozen=True)
class Split:
    activity: Mask  # (voice, frame)
    measures: dict[str, float] = field(default_factory=dict)  # evidence on how sound the split is
    certainty: Floats | None = None  # (frame,): the diarizer's own probability that a frame has the right voice


@dataclass(frozen=True)
class SegmentEmbeddings:
    frames: list[Ints]  # in order of time
    vectors: Floats

    @property
    def seconds(self) -> Floats:
        return np.array([len(part) / FRAME_RATE for part in self.frames])


class SpeechDetector(Protocol):
    def detect(self, track: Track) -> Mask:
        """The frames in which anyone speaks."""


class Diarizer(Protocol):
    def split(self, track: Track, speech: Mask) -> Split:
        """Share the speech frames between two voices."""


class Refiner(Protocol):
    def resplit(self, track: Track, speech: Mask, seeds: Mask | None) -> Split:
        """A slower, more thorough split.

        `seeds` (2, frame), if given, marks some speech of each voice to start from.
        """

    def split_off_rare(self, track: Track, speech: Mask) -> Split:
        """A split that starts from the speech least like the rest.

        It finds a voice that says little, where other starts tend to cut the main voice in two.
        """


class VoiceModel(Protocol):
    def voiceprint(self, track: Track, frames: Mask) -> Floats:
        """The vector of the one voice that speaks in `frames`."""

    def segment_embeddings(self, track: Track, frames: Mask) -> SegmentEmbeddings:
        """The embeddings of a few segments of `frames`, which show whether they are one voice throughout."""
