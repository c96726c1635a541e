"""Choosing the turns to export, and counting the speakers that each choice loses."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from earmark.archive.records import Call
from earmark.arrays import Ints
from earmark.timeline import FRAME_RATE, Seconds, Turn, clear_of_others, mask_from_runs, runs, to_frames

SHORTEST_UTTERANCE = 0.3  # seconds


@dataclass(frozen=True)
class Kept:
    """What is exported of one call."""

    call: Call
    turns: list[tuple[int, Turn]]  # each with its side, in order of time
    utterances: list[tuple[int, Turn]]  # the same without overlapped speech


@dataclass
class Filters:
    calls: Collection[int] | None = None  # by number, like the sides by id
    sides: Collection[int] | None = None
    min_confidence: float = 0
    min_seconds: Seconds = 0
    max_seconds: Seconds = math.inf
    skip_repeats: bool = False
    _left: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def apply(self, call: Call) -> Kept:
        turns = [(n, turn) for n, side in enumerate(call.analysis.sides) for turn in side.turns(call.speakers[n])]
        sure = (call.analysis.confidence or 0) >= self.min_confidence
        tests: dict[str, Callable[[int, Turn], bool]] = {
            "": lambda n, turn: True,
            "where": lambda n, turn: self.calls is None or call.number in self.calls,
            "speaker": lambda n, turn: self.sides is None or call.members[n].side_id in self.sides,
            "repeats": lambda n, turn: not (self.skip_repeats and (call.duplicate_of or call.members[n].recorded)),
            "confidence": lambda n, turn: sure and (turn.confidence or 0) >= self.min_confidence,
            "length": lambda n, turn: self._fits(turn),
        }
        for name, passes in tests.items():
            turns = [(n, turn) for n, turn in turns if passes(n, turn)]
            self._left[name].update(turn.speaker for _, turn in turns)
        turns.sort(key=lambda own: own[1])
        utterances = [(n, part) for n, part in _without_overlap(call, turns) if self._fits(part, SHORTEST_UTTERANCE)]
        self._left["overlap"].update(turn.speaker for _, turn in utterances)
        return Kept(call, turns, utterances)

    def losses(self, *, overlap: bool) -> tuple[int, dict[str, int]]:
        """The speakers that are left, and how many each filter took of those that the ones before it left."""
        counts = {name: len(left) for name, left in self._left.items() if overlap or name != "overlap"}
        steps = zip(list(counts)[1:], -np.diff(list(counts.values())), strict=True)
        return min(counts.values(), default=0), {name: int(lost) for name, lost in steps if lost}

    def _fits(self, turn: Turn, shortest: Seconds = 0) -> bool:
        return max(shortest, self.min_seconds) <= round(turn.end - turn.start, 3) <= self.max_seconds


def _without_overlap(call: Call, turns: list[tuple[int, Turn]]) -> list[tuple[int, Turn]]:
    if not turns:
        return []
    frames = max(int(side.spans.max()) for side in call.analysis.sides)
    clear, parts = clear_of_others(np.array([mask_from_runs(s.spans, frames) for s in call.analysis.sides])), []
    for side, turn in turns:
        spans: Ints = to_frames(turn.start) + runs(clear[side, to_frames(turn.start) : to_frames(turn.end)])
        parts += [(side, Turn(a, b, turn.speaker, turn.confidence)) for a, b in (spans / FRAME_RATE).tolist()]
    return parts
