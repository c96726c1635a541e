"""The interfaces that every system implements, so that all run through the same commands."""

from dataclasses import dataclass, field
from typing import Protocol

from earmark.core.arrays import Floats, Mask
from earmark.core.track import Track


@dataclass(frozen=True)
class Split:
    activity: Mask  # (voice, frame)
    measures: dict[str, float] = field(default_factory=dict)  # evidence on how sound the split is
    certainty: Floats | None = None  # (frame,): the diarizer's own probability that a frame has the right voice


class SpeechDetector(Protocol):
    def detect(self, track: Track) -> Mask:
        """The frames in which anyone speaks."""


class Diarizer(Protocol):
    def split(self, track: Track, speech: Mask, voices: int | None = None, seeds: Mask | None = None) -> Split:
        """Share the speech frames between the voices: as many as there seem to be, or `voices` of them.

        `seeds` (voice, frame), if given, marks some speech of each voice to start from.
        """


class VoiceModel(Protocol):
    def voiceprint(self, track: Track, frames: Mask, *, thorough: bool = False) -> Floats:
        """The vector of the one voice that speaks in `frames`. If `thorough`, it may take longer and be better."""
