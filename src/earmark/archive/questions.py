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
from earmark.link.constraints import first_of_each, renumbered
from earmark.link.neighbours import nearest, pool
from earmark.link.prior import Prior
from earmark.link.probability import probability

LEAST_DOUBT = 0.02  # the chance of an error under which nothing is asked
# Near-misses are looked for between so many speakers and so many others, the most talkative first.
MAX_SOUGHT, MAX_COMPARED = 1000, 20_000
MAX_POOLED = 100_000  # about so many sides stand for those speakers
NEAREST = 4
ONE_VOICE_SHARE = 0.1  # of the bad splits, those that cut one person in two
# A second voice is missed in about this share of calls. Where few calls have one voice, that is most of them.
MISSED_VOICE_SHARE, LIKELIEST_MISSED = 0.02, 0.5
Z_95 = 1.959964


class QuestionKind(StrEnum):
    CALL = "doubtful-call"
    ONE_VOICE = "one-voice"
    LINK = "weak-link"
    MIXED = "mixed-speaker"
    MISS = "near-miss"
    SPOT = "spot-check"


@dataclass(frozen=True)
class Question:
    """Are these two sides, given as rows of the side table, one person? With one side twice: is all of it?"""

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
    parts = [
        *people.links(),
        people.doubtful_calls(),
        people.one_voice_calls(),
        people.near_misses(Index(store, table)),
    ]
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
        # Each speaker is heard by its most typical side: the best confirmed, then the best linked, then the longest.
        merit = self._confirmed + (sides["link_probability"] + 1) / 4 + 1e-3 * (1 - 1 / (sides["frames"] + 1))
        best, self._typical = np.zeros(len(self._sizes)), np.zeros(len(self._sizes), int)
        np.maximum.at(best, self.label, merit)
        rows = np.flatnonzero(merit == best[self.label])
        self._typical[self.label[rows]] = rows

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

    def one_voice_calls(self) -> _Candidates:
        """Two similar people may be in one side, which no question about a pair of sides would mend."""
        table, voices = self._table, np.bincount(self._table.call_of)
        rows = np.flatnonzero((voices == 1)[table.call_of])
        missed = min(MISSED_VOICE_SHARE * (voices > 1).sum() / max(len(rows), 1), LIKELIEST_MISSED)
        sure = table.calls["confidence"][table.call_of[rows]]
        doubts = np.maximum(1 - sure, missed)
        chosen = self.wanted[rows] & (sure < 1) & (doubts > LEAST_DOUBT) & ~table.sides["recorded"][rows]
        pairs = np.column_stack([rows, rows])[chosen]
        return _Candidates(QuestionKind.ONE_VOICE, pairs, np.full(len(pairs), np.nan), doubts[chosen])

    def near_misses(self, index: Index) -> _Candidates:
        sides, linked = self._table.sides, self._table.linked
        own, talk = self.label[linked], np.bincount(self.label, sides["frames"] * self.wanted)
        sizes = np.bincount(own, minlength=len(talk))
        labels, prior = np.flatnonzero(sizes), Prior.from_sizes(sizes)
        if len(labels) < 2:
            return _Candidates(QuestionKind.MISS, np.empty((0, 2), int), np.empty(0), np.empty(0))
        labels = np.sort(labels[np.argsort(-talk[labels], kind="stable")[:MAX_COMPARED]])
        pooled = linked[_thinned(own, labels, sizes)]
        embeddings = index.embeddings(pooled).shifted(sides["archive_term"][pooled])
        speakers, talk, sizes = pool(embeddings, renumbered(self.label[pooled])), talk[labels], sizes[labels]
        sought = np.argsort(-talk, kind="stable")[: min(MAX_SOUGHT, (talk > 0).sum())]
        found, scores = nearest(speakers[sought], speakers, NEAREST)
        pairs = np.sort(np.column_stack([sought.repeat(found.shape[1]), found.ravel()]))
        chances = probability(scores.ravel() - prior.threshold(*sizes[pairs].T))
        apart = self.label[self._apart]
        apart = np.sort(apart[np.isin(apart[:, 0], labels) & np.isin(apart[:, 1], labels)])
        keys, apart = (own[:, 0] * len(self._sizes) + own[:, 1] for own in (labels[pairs], apart))
        rows = self._typical[labels[pairs]]
        chosen = (chances > LEAST_DOUBT) & (np.ptp(pairs, axis=1) > 0) & ~np.isin(keys, apart)
        chosen &= (first_of_each(keys) == np.arange(len(keys))) & (sides["name"][rows].min(axis=1) == 0)
        return _Candidates(
            QuestionKind.MISS, rows[chosen], chances[chosen], (chances * sizes[pairs].min(axis=1))[chosen]
        )


def _thinned(own: Ints, labels: Ints, sizes: Ints) -> Ints:
    """The places in `own` of these labels. If there are too many, the largest speakers keep only some."""
    places = np.flatnonzero(np.isin(own, labels))
    if len(places) <= MAX_POOLED:
        return places
    is_first = first_of_each(own[places]) == np.arange(len(places))
    drawn = np.random.default_rng(0).random(len(places)) * sizes[own[places]] < MAX_POOLED / len(labels)
    kept: Ints = places[is_first | drawn]
    return kept
