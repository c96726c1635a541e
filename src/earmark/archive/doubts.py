"""What most needs an ear, and random links from which to estimate how many are wrong."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice, zip_longest

import numpy as np

from earmark.archive.corrections import Kind, load_facts
from earmark.archive.index import Index
from earmark.archive.links import rules_of
from earmark.archive.roster import Roster
from earmark.archive.store import Store
from earmark.arrays import Ints, Mask
from earmark.linking.neighbours import nearest, own_scores, pool
from earmark.linking.rules import renumbered
from earmark.linking.stopping import Stopping
from earmark.options import Status
from earmark.voice.scorer import Points

MARGIN = 3.0  # from the bar, in log-likelihood ratio
MOST_SOUGHT = 1000  # speakers whose near-misses are looked for, the most talkative first
Z_95 = 1.959964


class Doubt(StrEnum):
    CALL = "doubtful-call"
    LINK = "weak-link"
    MISS = "near-miss"
    SPOT = "spot-check"


@dataclass(frozen=True)
class Question:
    """Are these two sides, given as rows of the roster, one person?"""

    doubt: Doubt
    first: int
    second: int


@dataclass(frozen=True)
class ErrorEstimate:
    judged: int
    wrong: int
    low: float  # Wilson's 95% interval for the share of wrong links
    high: float


def queue(store: Store, roster: Roster, calls: Mask, most: int) -> list[Question]:
    """The three kinds in turn, the most doubtful of each first. None has been answered."""
    facts, sides = load_facts(store), roster.linked
    rules, stopping = rules_of(roster, facts), Stopping.of(store.scorer())
    judged = np.isin(roster.sides["id"], [side for fact in facts if fact.joins for side in fact.sides])
    points, own = Index(store, roster).points(sides), renumbered(roster.sides["speaker"][sides])
    points = Points(points.shared, points.own, points.shortness, points.calibration, roster.sides["handicap"][sides])
    speakers, wanted = pool(points, own), calls[roster.call_of]
    kinds = (
        _doubtful_calls(roster, calls, judged),
        _weak_links(roster, points, speakers, own, stopping, wanted & ~judged),
        _near_misses(roster, speakers, own, stopping, rules.apart, wanted),
    )
    return list(islice(filter(None, chain.from_iterable(zip_longest(*kinds))), most))


def random_links(roster: Roster, calls: Mask, count: int, rng: np.random.Generator) -> list[Question]:
    """A linked side at random, and at random another of its speaker's."""
    speakers = roster.sides["speaker"]
    linked = np.flatnonzero((np.bincount(speakers)[speakers] > 1) & (speakers > 0) & calls[roster.call_of])
    return [
        Question(Doubt.SPOT, side, int(rng.choice(np.setdiff1d(np.flatnonzero(speakers == speakers[side]), side))))
        for side in rng.permutation(linked)[:count].tolist()
    ]


def error_estimate(store: Store) -> ErrorEstimate:
    verdicts = store.column("SELECT kind FROM corrections WHERE spot_check")
    judged, wrong = len(verdicts), verdicts.count(Kind.DIFFERENT)
    centre, width = wrong + Z_95**2 / 2, Z_95 * math.sqrt(wrong * (judged - wrong) / max(judged, 1) + Z_95**2 / 4)
    low, high = (min(max((centre + own) / (judged + Z_95**2), 0), 1) for own in (-width, width))
    return ErrorEstimate(judged, wrong, low, high)


def _doubtful_calls(roster: Roster, calls: Mask, judged: Mask) -> Iterator[Question]:
    rows = np.flatnonzero(roster.having(Status.DOUBTFUL) & calls)
    for row in rows[np.argsort(roster.calls["confidence"][rows], kind="stable")]:
        sides = np.arange(*roster.call_of.searchsorted([row, row + 1]))
        if len(sides) > 1 and not judged[sides].any():
            yield Question(Doubt.CALL, *sides[np.argsort(-roster.sides["frames"][sides])[:2]].tolist())


def _weak_links(
    roster: Roster, points: Points, speakers: Points, own: Ints, stopping: Stopping, wanted: Mask
) -> Iterator[Question]:
    sizes, frames = np.bincount(own), roster.sides["frames"][roster.linked]
    rows = np.flatnonzero((sizes[own] > 1) & wanted[roster.linked])
    margins = own_scores(points, rows, speakers, own, sizes) - stopping.bar(len(sizes), sizes[own[rows]] - 1)
    asked = set()
    for row in rows[np.argsort(margins, kind="stable")[: (margins < MARGIN).sum()]]:
        if own[row] not in asked:  # an answer may settle the speaker's other links
            asked.add(own[row])
            fellows = np.setdiff1d(np.flatnonzero(own == own[row]), row)
            yield Question(Doubt.LINK, *roster.linked[[row, fellows[frames[fellows].argmax()]]].tolist())


def _near_misses(
    roster: Roster, speakers: Points, own: Ints, stopping: Stopping, apart: Ints, wanted: Mask
) -> Iterator[Question]:
    sizes, frames, speaker = np.bincount(own), roster.sides["frames"][roster.linked], roster.sides["speaker"]
    longest = np.zeros(len(sizes), int)
    longest[own[np.argsort(frames, kind="stable")]] = roster.linked[np.argsort(frames, kind="stable")]
    talk = np.bincount(own, frames * wanted[roster.linked])
    sought = np.argsort(-talk, kind="stable")[: min(MOST_SOUGHT, (talk > 0).sum())]
    found, scores = nearest(speakers[sought], speakers, 3)
    margins, labels, asked = (
        scores - stopping.bar(len(sizes), sizes[sought, None] * sizes[found]),
        roster.labels(),
        set(),
    )
    for place in np.argsort(-margins, axis=None, kind="stable")[: (margins > -MARGIN).sum()]:
        first, second = longest[sought[place // found.shape[1]]], longest[found.flat[place]]
        pair = frozenset(speaker[[first, second]].tolist())
        if labels[first] != labels[second] and pair not in asked and max(labels[[first, second]]) > 0:
            asked.add(pair)
            ends = speaker[apart]
            if not (np.isin(ends, list(pair)).all(axis=1) & (ends[:, 0] != ends[:, 1])).any():
                yield Question(Doubt.MISS, int(first), int(second))
