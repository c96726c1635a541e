"""Choosing the turns to export, and counting the speakers that each choice loses."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from earmark.archive.records import Call
from earmark.archive.selection import choose_calls
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.archive.voices import sides_of
from earmark.core.arrays import Ints
from earmark.core.progress import Notify
from earmark.core.timeline import FRAME_RATE, Seconds, Turn, runs, to_frames
from earmark.formats.annotations import Annotation

SHORTEST_UTTERANCE = 0.3  # seconds


@dataclass(frozen=True)
class ExportedCall:
    """What is exported of one call."""

    call: Call
    turns: list[tuple[int, Turn]]  # each with its side, in order of time
    utterances: list[tuple[int, Turn]]  # the same without overlapped speech

    @property
    def has_everyone(self) -> bool:
        return not self.call.analysis.forgotten and len({side for side, _ in self.utterances}) == len(self.call.members)

    def annotation(self) -> Annotation:
        call, roles = self.call, tuple(member.role.word for member in self.call.members)
        about = call.recording.source.path, call.analysis.seconds, call.status, call.analysis.confidence, call.log
        return Annotation(call.id, *about, call.speakers, roles, self.turns, call.recording.is_checked)


@dataclass
class Filters:
    min_confidence: float
    min_seconds: Seconds
    max_seconds: Seconds
    skip_repeats: bool
    left: dict[str, int] = field(default_factory=dict)  # the number of speakers at first, and after each filter

    def apply(self, store: Store, where: list[str], speakers: list[str], notify: Notify) -> list[ExportedCall]:
        """The calls and turns that pass.

        The filters by log and by speaker come first, so that other calls are not loaded.
        """
        table = SideTable.load(store)
        logged = choose_calls(store, table, where, notify)[table.call_of]
        wanted = np.isin(table.sides["id"], [side for label in speakers for side in sides_of(store, label)])
        chosen = logged & (wanted | (not speakers))
        for name, sides in {"all": logged | True, "where": logged, "speaker": chosen}.items():
            self.left[name] = len(np.unique(table.labels()[sides]))
        ids, heard = set(table.sides["id"][chosen].tolist()), defaultdict[str, set[str]](set)
        calls = store.each_call(table.calls["number"][np.unique(table.call_of[chosen])])
        kept = [own for call in calls if (own := self._keep(call, ids, heard)).turns]
        self.left |= {name: len(labels) for name, labels in heard.items()}
        return kept

    def losses(self, *, overlap: bool) -> tuple[int, dict[str, int]]:
        """The speakers that are left, and how many each filter took of those that the ones before it left."""
        left = [(name, count) for name, count in self.left.items() if overlap or name != "overlap"]
        return left[-1][1], {name: before - after for (_, before), (name, after) in pairwise(left) if before > after}

    def _keep(self, call: Call, ids: set[int], heard: dict[str, set[str]]) -> ExportedCall:
        sides = [(n, side) for n, side in enumerate(call.analysis.sides) if call.members[n].side_id in ids]
        turns = [(n, turn) for n, side in sides for turn in side.turns(call.speakers[n])]
        tests: dict[str, Callable[[int, Turn], bool]] = {
            "repeats": lambda n, turn: not (self.skip_repeats and (call.duplicate_of or call.members[n].recorded)),
            "confidence": lambda n, turn: (
                min(call.analysis.confidence or 0, turn.confidence or 0) >= self.min_confidence
            ),
            "length": lambda n, turn: self._fits(turn),
        }
        for name, passes in tests.items():
            turns = [(n, turn) for n, turn in turns if passes(n, turn)]
            heard[name].update(turn.speaker for _, turn in turns)
        turns.sort(key=lambda own: own[1].start)
        utterances = [(n, part) for n, part in _without_overlap(call, turns) if self._fits(part, SHORTEST_UTTERANCE)]
        heard["overlap"].update(turn.speaker for _, turn in utterances)
        return ExportedCall(call, turns, utterances)

    def _fits(self, turn: Turn, shortest: Seconds = 0) -> bool:
        return max(shortest, self.min_seconds) <= round(turn.end - turn.start, 3) <= self.max_seconds


def _without_overlap(call: Call, turns: list[tuple[int, Turn]]) -> list[tuple[int, Turn]]:
    if not turns:
        return []
    clear, parts = call.analysis.heard_alone(), []
    for side, turn in turns:
        spans: Ints = to_frames(turn.start) + runs(clear[side, to_frames(turn.start) : to_frames(turn.end)])
        parts += [(side, Turn(a, b, turn.speaker, turn.confidence)) for a, b in (spans / FRAME_RATE).tolist()]
    return parts
