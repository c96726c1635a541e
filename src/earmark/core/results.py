"""What the work on one call yields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import repeat

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.options import Status
from earmark.core.timeline import FRAME_RATE, Seconds, Turn, clear_of_others, mask_from_runs


class Layout(StrEnum):
    MONO = "mono"
    STEREO = "stereo"
    MIXED = "mixed"  # stereo, but a voice moves from one channel to the other
    GIVEN = "given"

    @property
    def is_mixed_down(self) -> bool:
        """Whether a side is heard in the sum of the channels, and not on one of them."""
        return self in (Layout.MIXED, Layout.GIVEN)


@dataclass(frozen=True)
class Side:
    """All the turns of one voice in one call."""

    spans: Ints  # (turn, 2): first frame and end frame
    voiceprint: Floats | None  # None where the voice said too little
    track: int = 0  # which of the call's distinct channels it is on
    confidences: Floats | None = None  # (turn,): the probability that each is this voice's; None if that is sure
    fingerprint: bytes = b""

    @property
    def frames(self) -> int:
        return int((self.spans[:, 1] - self.spans[:, 0]).sum())

    @property
    def seconds(self) -> Seconds:
        return self.frames / FRAME_RATE

    def shared_frames(self, other: Side) -> int:
        starts, ends = (
            np.maximum.outer(self.spans[:, 0], other.spans[:, 0]),
            np.minimum.outer(self.spans[:, 1], other.spans[:, 1]),
        )
        return int((ends - starts).clip(0).sum())

    def longest_turns(self, count: int) -> tuple[tuple[Seconds, Seconds], ...]:
        """The start and end of its `count` longest turns, in order of time."""
        longest = np.sort(np.argsort(self.spans[:, 0] - self.spans[:, 1], kind="stable")[:count])
        return tuple((start, end) for start, end in (self.spans[longest] / FRAME_RATE).tolist())

    def turns(self, speaker: str) -> list[Turn]:
        return [Turn(*row) for row in self.rows(speaker)]

    def rows(self, speaker: str) -> Iterator[tuple[Seconds, Seconds, str, float]]:
        sure = np.ones(len(self.spans)) if self.confidences is None else self.confidences.astype(float).round(3)
        starts, ends = (self.spans.T / FRAME_RATE).tolist()
        return zip(starts, ends, repeat(speaker), sure.tolist())


@dataclass(frozen=True)
class Analysis:
    seconds: Seconds = 0
    layout: Layout | None = None
    sides: tuple[Side, ...] = ()
    confidence: float | None = None  # the probability that under 1% of the speech has the wrong speaker
    reason: str = ""  # why there are no sides, or else the weakest point of the split
    measures: dict[str, float] = field(default_factory=dict)
    segments: tuple[Side, ...] = ()  # single turns with voiceprints of their own, kept when the split is unsure
    readable: bool = True  # False after any failure, so that the next run tries the call again
    traceback: str = ""  # if the failure was a bug in earmark, and no fault of the file
    forgotten: Side | None = None  # when the people who were forgotten spoke
    music: Seconds | None = None  # of music or ringing, while nobody speaks

    def status(self, doubtful_below: float) -> Status:
        if not self.readable:
            return Status.INTERNAL_ERROR if self.traceback else Status.UNREADABLE
        if self.confidence is None or not self.sides:
            return Status.NO_SPEECH
        return Status.DOUBTFUL if self.confidence < doubtful_below else Status.OK

    def heard_alone(self) -> Mask:
        """(side, frame): where each side speaks and no other is near, up to the end of the last turn."""
        voices = [*self.sides, *filter(None, [self.forgotten])]
        frames = max(int(side.spans.max()) for side in voices)
        return clear_of_others(np.array([mask_from_runs(side.spans, frames) for side in voices]))[: len(self.sides)]

    def sides_by_label(self) -> dict[str, Side]:
        """The voice heard first is "A". After "Z" comes "A1"."""
        return {f"{chr(ord('A') + number % 26)}{number // 26 or ''}": side for number, side in enumerate(self.sides)}

    def turns(self) -> list[Turn]:
        return sorted(turn for label, side in self.sides_by_label().items() for turn in side.turns(label))


def matching_sides(sides: Sequence[Side], earlier: Sequence[Side]) -> list[int | None]:
    """For each side of a new diarization, the index of the earlier side that it overlaps most, one to one."""
    matches: list[int | None] = [None] * len(sides)
    shared = [
        (side.shared_frames(other), new, old) for new, side in enumerate(sides) for old, other in enumerate(earlier)
    ]
    for frames, new, old in sorted(shared, reverse=True):
        if frames and matches[new] is None and old not in matches:
            matches[new] = old
    return matches
