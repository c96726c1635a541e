"""Choosing the turns to export, and counting the speakers that each choice loses."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import batched, pairwise

import numpy as np

from earmark.archive.corpus.splits import is_beyond_doubt, is_sure
from earmark.archive.corpus.utterances import Utterance, with_words, without_overlap
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.archive.transcripts import load_words, place_words
from earmark.core.arrays import Mask
from earmark.core.timeline import Seconds, Turn, Word
from earmark.formats.annotations import Annotation

SHORTEST_UTTERANCE = 0.3  # seconds
BATCH = 200  # calls


@dataclass(frozen=True)
class ExportedCall:
    """What is exported of one call."""

    call: Call
    turns: list[tuple[int, Turn]]  # each with its side, in order of time
    utterances: list[Utterance]
    words: list[tuple[int, int, Word]]  # of those turns, each with its side and the place of its turn in `turns`

    @property
    def has_everyone(self) -> bool:
        return not self.call.analysis.forgotten and len({own.side for own in self.utterances}) == len(self.call.members)

    def annotation(self, safe_id: str) -> Annotation:
        call, roles = self.call, tuple(member.role.word for member in self.call.members)
        about = call.recording.source.path, call.analysis.seconds, call.status, call.analysis.confidence, call.log
        return Annotation(
            call.id, *about, call.speakers, roles, self.turns, call.recording.is_checked, self.words, safe_id
        )


@dataclass
class Filters:
    min_confidence: float
    min_seconds: Seconds
    max_seconds: Seconds
    skip_repeats: bool
    for_split: bool = False
    guarded: Collection[int] = ()  # the ids of the train sides whose calls hold a voice of another part
    _counts: dict[str, int] = field(default_factory=dict)  # of the speakers that each choice of sides has left
    _heard: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # and those that each filter has

    def apply(self, store: Store, table: SideTable, choices: dict[str, Mask]) -> Iterator[list[ExportedCall]]:
        """Batches of the calls and turns that pass. `choices` are sides to keep, so that other calls are not loaded."""
        chosen = np.ones(len(table.sides), bool)
        for name, sides in {"all": chosen, **choices}.items():
            chosen = chosen & sides
            self._counts[name] = len(np.unique(table.labels()[chosen]))
        is_chosen = np.zeros(table.sides["id"].max(initial=0) + 1, bool)
        is_chosen[table.sides["id"][chosen]] = True
        for numbers in batched(table.calls["number"][np.unique(table.call_of[chosen])], BATCH, strict=False):
            calls = store.calls(numbers)
            words = load_words(store, (call.id for call in calls))
            yield [
                own
                for call in calls
                if (own := self._keep(call, is_chosen, words.get(call.id, []))).turns or own.utterances
            ]

    def losses(self, *, utterances: bool) -> tuple[int, dict[str, int]]:
        """The speakers that are left, and how many each filter took of those that the ones before it left."""
        counts = self._counts | {name: len(labels) for name, labels in self._heard.items()}
        left = [(name, count) for name, count in counts.items() if utterances or name != "overlap"]
        return left[-1][1], {name: before - after for (_, before), (name, after) in pairwise(left) if before > after}

    def _keep(self, call: Call, is_chosen: Mask, words: list[Word]) -> ExportedCall:
        sides = [(n, side) for n, side in enumerate(call.analysis.sides) if is_chosen[call.members[n].side_id]]
        turns = [(n, place, turn) for n, side in sides for place, turn in enumerate(side.turns(call.speakers[n]))]

        def is_safe(side: int, turn: Turn) -> bool:
            return call.side_ids[side] not in self.guarded or is_beyond_doubt(turn)

        tests: dict[str, Callable[[int, Turn], bool]] = {
            "repeats": lambda n, turn: not (self.skip_repeats and (call.duplicate_of or call.members[n].recorded)),
            "confidence": lambda n, turn: (
                min(call.analysis.confidence or 0, turn.confidence or 0) >= self.min_confidence
            ),
            "split's confidence": lambda n, turn: not self.for_split or (is_sure(call, turn) and is_safe(n, turn)),
        }
        for name, passes in tests.items():
            turns = [(n, place, turn) for n, place, turn in turns if passes(n, turn)]
            self._heard[name].update(turn.speaker for *_, turn in turns)
        turns.sort(key=lambda own: own[2].start)
        fitting, placed = (
            [own for own in turns if self._fits(own[2])],
            list(zip(place_words(call.analysis.sides, words), words, strict=False)),
        )
        if words:  # a turn that is too long can then be cut
            parts = with_words(
                call.analysis, [(n, t) for n, _, t in turns], [(n, word) for (n, _), word in placed], self.max_seconds
            )
        else:
            parts = without_overlap(call.analysis, [(n, turn) for n, _, turn in fitting])
        utterances = [own for own in parts if self._fits(own.turn, SHORTEST_UTTERANCE) and is_safe(own.side, own.turn)]
        self._heard["length"].update((turn.speaker for *_, turn in fitting), (own.turn.speaker for own in utterances))
        self._heard["overlap"].update(own.turn.speaker for own in utterances)
        order = {(n, place): number for number, (n, place, _) in enumerate(fitting)}
        spoken = [(place[0], order[place], word) for place, word in placed if place in order]
        return ExportedCall(call, [(n, turn) for n, _, turn in fitting], utterances, spoken)

    def _fits(self, turn: Turn, shortest: Seconds = 0) -> bool:
        return max(shortest, self.min_seconds) <= round(turn.end - turn.start, 3) <= self.max_seconds
