"""Whole calls with some people silenced.

A word that is missed is the worse error, so in their calls only what is surely someone else is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.archive import voices
from earmark.archive.index import Index
from earmark.archive.records import Call
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.options import Status
from earmark.core.results import Side
from earmark.core.timeline import Turn, Word, mask_from_runs, runs, to_frames, widen
from earmark.voice.scorer import Voiceprinted

MARGIN = 30  # frames around their turns
SURE_TURN = 0.95
WORD_SLACK = 0.15  # seconds: half of that margin
# The scores of a side that is not linked to them. It is silenced if it is more like them than like a stranger.
SILENCED_FROM, LISTED_FROM = 0.0, -1.0


@dataclass(frozen=True)
class Redaction:
    sides: set[int]  # the ids of the people's sides
    alike: dict[int, float]  # the scores of other sides that sound like them

    @classmethod
    def of(cls, store: Store, table: SideTable, people: Sequence[str]) -> Redaction:
        sides, scorer = {side for label in people for side in voices.sides_of(store, label)}, store.scorer()
        found = filter(None, (voices.find_voice(store, label) for label in people))
        # Each of their sides and samples is tried, since a call on one line may resemble only one of them.
        parts: list[Voiceprinted] = []
        for voice in found:
            parts += [*voice.samples, *(side for *_, side in voice.sides)]
        if not (parts := [part for part in parts if part.voiceprint is not None]) or not len(table.indexed):
            return cls(sides, {})
        known, index, scores = scorer.project_all(parts), Index(store, table), []
        for rows in np.array_split(table.indexed, len(table.indexed) // 4096 + 1):
            scores.append(known.scores(index.embeddings(rows)).max(axis=0))
        pairs = zip(table.sides["id"][table.indexed].tolist(), np.concatenate(scores).tolist(), strict=True)
        return cls(sides, {side: score for side, score in pairs if score > LISTED_FROM and side not in sides})

    def silences(self, side: int) -> bool:
        return side in self.sides or self.alike.get(side, -np.inf) >= SILENCED_FROM

    def kept(self, call: Call) -> list[Turn] | None:
        """The spans that stay, or None if all of the call does."""
        sides = list(zip(call.analysis.sides, map(self.silences, call.side_ids), strict=True))
        if not (gone := [side for side, silenced in sides if silenced] + list(filter(None, [call.analysis.forgotten]))):
            return None
        frames = to_frames(call.analysis.seconds)
        turns = [turn for side, silenced in sides if not silenced for turn in side.turns("")]
        sure = [(to_frames(t.start), to_frames(t.end)) for t in turns if (t.confidence or 0) >= SURE_TURN]
        theirs = widen(mask_from_runs(np.concatenate([side.spans for side in gone]), frames), MARGIN)
        return Side(runs(mask_from_runs(sure, frames) & ~theirs), None).turns("")

    def doubt(self, call: Call) -> str:
        """Why someone should listen to the redacted call, if they should."""
        if scores := [self.alike[side] for side in call.side_ids if side in self.alike]:
            score = max(scores)
            done = "was silenced too" if score >= SILENCED_FROM else "was left"
            return f"a side that is not linked to them sounds like them (score {score:.1f}), and {done}"
        if call.status is Status.DOUBTFUL:
            return f"its turns are doubtful: {call.reason}"
        if not (call.comparable and all(side.voiceprint is not None for side in call.analysis.sides)):
            return "a voice in it could not be compared with theirs"
        return ""


def is_heard(word: Word, kept: Sequence[Turn]) -> bool:
    """Whether nearly all of it lies in one span that stays. A recogniser's times run a little past a turn."""
    return any(turn.start - WORD_SLACK <= word.start and word.end <= turn.end + WORD_SLACK for turn in kept)
