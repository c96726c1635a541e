"""The review page's questions: what is most likely wrong, and random links from which to estimate the error rate."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice, zip_longest

import numpy as np

from earmark.archive.corrections import Kind, load_corrections
from earmark.archive.index import Index
from earmark.archive.links import constraints_of
from earmark.archive.records import NO_LINK
from earmark.archive.side_table import SideTable
from earmark.archive.store import Store
from earmark.core.arrays import Ints, Mask
from earmark.core.options import Status
from earmark.link.clustering import Speakers
from earmark.link.constraints import renumbered
from earmark.link.neighbours import nearest
from earmark.link.prior import Prior
from earmark.link.probability import probability

# The probabilities of one person under which a link is weak, and over which a miss is near.
WEAK_BELOW, NEAR_ABOVE = 0.98, 0.2
MAX_SOUGHT = 1000  # speakers whose near-misses are looked for, the most talkative first
Z_95 = 1.959964


class QuestionKind(StrEnum):
    CALL = "doubtful-call"
    LINK = "weak-link"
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


def queue(store: Store, table: SideTable, calls: Mask, most: int) -> list[Question]:
    """Unanswered weak links, doubtful calls and near misses, in turn.

    Within a kind, the likeliest errors come first.
    """
    facts, sides, wanted = load_corrections(store), table.linked, calls[table.call_of]
    judged = np.isin(table.sides["id"], [side for fact in facts if fact.joins for side in fact.sides])
    embeddings = Index(store, table).embeddings(sides).shifted(table.sides["archive_term"][sides])
    own = renumbered(table.sides["speaker"][sides])
    kinds = (
        _weak_links(table, wanted & ~judged),
        _doubtful_calls(table, calls, judged),
        _near_misses(
            table, Speakers.from_clusters(embeddings, own), own, constraints_of(table, facts).cannot_link, wanted
        ),
    )
    return list(islice(filter(None, chain.from_iterable(zip_longest(*kinds))), most))


def random_links(table: SideTable, calls: Mask, count: int, rng: np.random.Generator) -> list[Question]:
    """Spot checks: random linked sides, each paired with a random other side of its speaker."""
    speakers = table.sides["speaker"]
    linked = np.flatnonzero((np.bincount(speakers)[speakers] > 1) & (speakers > 0) & calls[table.call_of])
    return [
        Question(
            QuestionKind.SPOT, side, int(rng.choice(np.setdiff1d(np.flatnonzero(speakers == speakers[side]), side)))
        )
        for side in rng.permutation(linked)[:count].tolist()
    ]


def error_estimate(store: Store) -> ErrorEstimate:
    verdicts = store.column("SELECT kind FROM corrections WHERE spot_check")
    judged, wrong = len(verdicts), verdicts.count(Kind.DIFFERENT)
    centre, width = wrong + Z_95**2 / 2, Z_95 * math.sqrt(wrong * (judged - wrong) / max(judged, 1) + Z_95**2 / 4)
    low, high = (min(max((centre + own) / (judged + Z_95**2), 0), 1) for own in (-width, width))
    return ErrorEstimate(judged, wrong, low, high)


def _doubtful_calls(table: SideTable, calls: Mask, judged: Mask) -> Iterator[Question]:
    rows = np.flatnonzero(table.having(Status.DOUBTFUL) & calls)
    for row in rows[np.argsort(table.calls["confidence"][rows], kind="stable")]:
        sides = np.arange(*table.call_of.searchsorted([row, row + 1]))
        if len(sides) > 1 and not judged[sides].any():
            yield Question(QuestionKind.CALL, *sides[np.argsort(-table.sides["frames"][sides])[:2]].tolist())


def _weak_links(table: SideTable, wanted: Mask) -> Iterator[Question]:
    chances, frames, own = (table.sides[name] for name in ("link_probability", "frames", "speaker"))
    rows, asked = (
        np.flatnonzero((chances != NO_LINK) & (chances < WEAK_BELOW) & (np.bincount(own)[own] > 1) & wanted),
        set(),
    )
    for row in rows[np.argsort(chances[rows], kind="stable")].tolist():
        if own[row] not in asked:  # an answer may settle the speaker's other links
            asked.add(own[row])
            fellows = np.setdiff1d(np.flatnonzero(own == own[row]), row)
            yield Question(QuestionKind.LINK, row, int(fellows[frames[fellows].argmax()]), float(chances[row]))


def _near_misses(table: SideTable, speakers: Speakers, own: Ints, apart: Ints, wanted: Mask) -> Iterator[Question]:
    sizes, frames, speaker = speakers.sizes, table.sides["frames"][table.linked], table.sides["speaker"]
    longest = np.zeros(len(sizes), int)
    longest[own[np.argsort(frames, kind="stable")]] = table.linked[np.argsort(frames, kind="stable")]
    talk = np.bincount(own, frames * wanted[table.linked])
    sought = np.argsort(-talk, kind="stable")[: min(MAX_SOUGHT, (talk > 0).sum())]
    found, scores = nearest(speakers.embeddings[sought], speakers.embeddings, 3)
    chances = probability(scores - Prior.from_sizes(sizes).threshold(sizes[sought, None], sizes[found]))
    labels, asked = table.labels(), set()
    for place in np.argsort(-chances, axis=None, kind="stable")[: (chances > NEAR_ABOVE).sum()]:
        first, second = longest[sought[place // found.shape[1]]], longest[found.flat[place]]
        pair = frozenset(speaker[[first, second]].tolist())
        if labels[first] != labels[second] and pair not in asked and max(labels[[first, second]]) > 0:
            asked.add(pair)
            ends = speaker[apart]
            if not (np.isin(ends, list(pair)).all(axis=1) & (ends[:, 0] != ends[:, 1])).any():
                yield Question(QuestionKind.MISS, int(first), int(second), round(float(chances.flat[place]), 2))
