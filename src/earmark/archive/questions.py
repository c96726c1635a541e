"""The review page's questions: what is most likely wrong, and random links from which to estimate the error rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from earmark.archive.corrections import Kind, StoredCorrection, load_corrections
from earmark.archive.index import Index
from earmark.archive.links import constraints_of
from earmark.archive.records import NO_LINK
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.options import Status
from earmark.link.clustering import Speakers
from earmark.link.constraints import first_of_each, renumbered
from earmark.link.neighbours import nearest
from earmark.link.prior import Prior
from earmark.link.probability import probability

LEAST_DOUBT = 0.02  # the chance of an error under which nothing is asked
MAX_SOUGHT = 1000  # speakers whose near-misses are looked for, the most talkative first
NEAREST = 4
ONE_VOICE_SHARE = 0.1  # of the bad splits, those that cut one person in two
Z_95 = 1.959964


class QuestionKind(StrEnum):
    CALL = "doubtful-call"
    LINK = "weak-link"
    MIXED = "mixed-speaker"
    MISS = "near-miss"
    SPOT = "spot-check"


@dataclass(frozen=True)
class Question:
    """Are these two sides, given as rows of the side table, one person?"""

    doubt: QuestionKind
    first: int
    second: int
    probability: float | None = None  # that they are, if the scores give one


@dataclass(frozen=True)
class ErrorEstimate:
    judged: int
    wrong: int
    low: float  # Wilson's 95% interval for the share of wrong links
    high: float


def queue(store: Store, table: SideTable, calls: Mask, most: int) -> tuple[list[Question], int]:
    """The `most` questions whose answers should put the most sides right, and how many are open in all."""
    people = _People(table, load_corrections(store), calls)
    parts = [*people.links(), people.doubtful_calls(), people.near_misses(Index(store, table))]
    kinds = np.repeat(np.arange(len(parts)), [len(part.gains) for part in parts])
    pairs, chances, gains = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("pairs", "chances", "gains")
    )
    questions = []
    for n in np.argsort(-gains, kind="stable")[:most]:
        (first, second), chance = pairs[n].tolist(), None if np.isnan(chances[n]) else round(float(chances[n]), 2)
        questions.append(Question(parts[kinds[n]].kind, first, second, chance))
    return questions, len(gains)


def random_links(
    store: Store, table: SideTable, calls: Mask, most: int, rng: np.random.Generator
) -> tuple[list[Question], int]:
    """Spot checks: random linked sides, each with a random other side of its speaker. No link is judged twice."""
    people = _People(table, load_corrections(store), calls)
    own, person = people.label, people.person
    open_sides = np.flatnonzero((np.bincount(own)[own] > np.bincount(person)[person]) & people.wanted)
    questions = [
        Question(
            QuestionKind.SPOT, side, int(rng.choice(np.flatnonzero((own == own[side]) & (person != person[side]))))
        )
        for side in rng.permutation(open_sides)[:most].tolist()
    ]
    return questions, len(np.unique(person[np.isin(own, own[open_sides])])) - len(np.unique(own[open_sides]))


def error_estimate(store: Store) -> ErrorEstimate:
    verdicts = store.column("SELECT kind FROM corrections WHERE spot_check")
    judged, wrong = len(verdicts), verdicts.count(Kind.DIFFERENT)
    centre, width = wrong + Z_95**2 / 2, Z_95 * math.sqrt(wrong * (judged - wrong) / max(judged, 1) + Z_95**2 / 4)
    low, high = (min(max((centre + own) / (judged + Z_95**2), 0), 1) for own in (-width, width))
    return ErrorEstimate(judged, wrong, low, high)


@dataclass(frozen=True)
class _Candidates:
    kind: QuestionKind
    pairs: Ints
    chances: Floats
    gains: Floats


class _People:
    """The sides, grouped by their name or speaker in `label`, and by what the user has confirmed in `person`."""

    def __init__(self, table: SideTable, facts: Sequence[StoredCorrection], calls: Mask) -> None:
        constraints, sides = constraints_of(table, facts), table.sides
        self._table, self._facts, self._calls, self._apart = table, facts, calls, constraints.cannot_link
        self.label, self.person, self.wanted = renumbered(table.labels()), constraints.must_link, calls[table.call_of]
        self._confirmed, self._sizes = np.bincount(self.person)[self.person], np.bincount(self.label)
        # Each speaker is heard by its most typical side.
        order = np.lexsort((sides["frames"], sides["link_probability"], self._confirmed))
        self._typical = np.zeros(len(self._sizes), int)
        self._typical[self.label[order]] = order

    def links(self) -> list[_Candidates]:
        """A speaker who has lost a side to a correction is asked about in full."""
        table, chances, lost = self._table, self._table.sides["link_probability"], np.zeros(len(self._sizes))
        for fact in (fact for fact in self._facts if fact.sides and fact.others):
            left, stayed = table.side_rows(np.array([fact.sides[0], fact.others[0]]))
            if fact.denied or fact.spare_id:
                lost[self.label[stayed]] += self.label[left] != self.label[stayed]
        typical, is_mixed = self._typical[self.label], lost[self.label] > 0
        doubts = np.maximum(np.where(chances == NO_LINK, 0, 1 - chances), (lost / (lost + self._sizes))[self.label])
        is_open = (
            self.wanted & (self.person != self.person[typical]) & (first_of_each(self.person) == np.arange(len(doubts)))
        )
        kinds = {
            QuestionKind.MIXED: is_open & is_mixed,
            QuestionKind.LINK: is_open & ~is_mixed & (doubts > LEAST_DOUBT + 1e-6),
        }
        return [
            _Candidates(
                kind,
                np.column_stack([np.flatnonzero(own), typical[own]]),
                1 - doubts[own],
                (doubts * self._confirmed)[own],
            )
            for kind, own in kinds.items()
        ]

    def doubtful_calls(self) -> _Candidates:
        table, frames = self._table, self._table.sides["frames"]
        answers = [(*fact.sides, *fact.others) for fact in self._facts if fact.kind is Kind.DIFFERENT]
        judged = table.call_of[
            table.side_rows(np.array([pair for pair in answers if len(pair) == 2], int).reshape(-1, 2))
        ]
        rows = np.flatnonzero((table.having(Status.DOUBTFUL) & self._calls)[table.call_of])
        rows = rows[np.lexsort((-frames[rows], table.call_of[rows]))]
        calls = table.call_of[rows]
        firsts = np.flatnonzero((np.diff(calls, prepend=-1) != 0)[:-1] & (np.diff(calls) == 0))
        firsts = firsts[~np.isin(calls[firsts], judged[judged[:, 0] == judged[:, 1], 0])]
        gains = ONE_VOICE_SHARE * (1 - table.calls["confidence"][calls[firsts]])
        return _Candidates(
            QuestionKind.CALL, np.column_stack([rows[firsts], rows[firsts + 1]]), np.full(len(gains), np.nan), gains
        )

    def near_misses(self, index: Index) -> _Candidates:
        sides, linked = self._table.sides, self._table.linked
        labels = np.unique(self.label[linked])
        if len(labels) < 2:
            return _Candidates(QuestionKind.MISS, np.empty((0, 2), int), np.empty(0), np.empty(0))
        speakers = Speakers.from_clusters(
            index.embeddings(linked).shifted(sides["archive_term"][linked]), self.label[linked]
        )
        talk, sizes = np.bincount(self.label, sides["frames"] * self.wanted)[labels], speakers.sizes
        sought = np.argsort(-talk, kind="stable")[: min(MAX_SOUGHT, (talk > 0).sum())]
        found, scores = nearest(speakers.embeddings[sought], speakers.embeddings, NEAREST)
        pairs = np.sort(np.column_stack([sought.repeat(found.shape[1]), found.ravel()]))
        chances = probability(scores.ravel() - Prior.from_sizes(sizes).threshold(*sizes[pairs].T))
        keys, apart = (
            own[:, 0] * len(self._sizes) + own[:, 1] for own in (labels[pairs], np.sort(self.label[self._apart]))
        )
        rows = self._typical[labels[pairs]]
        chosen = (chances > LEAST_DOUBT) & (np.ptp(pairs, axis=1) > 0) & ~np.isin(keys, apart)
        chosen &= (first_of_each(keys) == np.arange(len(keys))) & (sides["name"][rows].min(axis=1) == 0)
        return _Candidates(
            QuestionKind.MISS, rows[chosen], chances[chosen], (chances * sizes[pairs].min(axis=1))[chosen]
        )
