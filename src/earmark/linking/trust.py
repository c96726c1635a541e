"""The default linking: trusted sides first, so that a badly split call cannot join two speakers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from earmark.arrays import Floats, Ints, Mask
from earmark.linking.linkage import BLOCK, cut_forest, merge_forest
from earmark.linking.stopping import Stopping
from earmark.options import Linkage
from earmark.voice.scorer import Points

SURE_MARGIN = 2.0

Bar: TypeAlias = Callable[[Floats], Floats]


def link_with_care(points: Points, calls: Ints, trusted: Mask, stopping: Stopping) -> Ints:
    """For each side, one side of its cluster. The doubtful ones join a trusted speaker, each other, or nobody."""
    cautious, _ = _link_all(replace(points, handicap=np.full(len(points), SURE_MARGIN / 2)), calls, stopping)
    points = _with_crowding(points, cautious, stopping)
    clusters, sure, doubtful = np.arange(len(points)), np.flatnonzero(trusted), np.flatnonzero(~trusted)
    found, bar = _link_all(points[sure], calls[sure], stopping, others=len(doubtful))
    clusters[sure] = sure[found]
    if len(sure) and len(doubtful):
        _attach(points, calls, sure, doubtful, clusters, bar)
    rest = doubtful[clusters[doubtful] == doubtful]
    clusters[rest] = rest[cut_forest(merge_forest(points[rest], calls[rest], Linkage.AVERAGE, stopping.floor), bar)]
    return clusters


def _with_crowding(points: Points, clusters: Ints, stopping: Stopping) -> Points:
    """Each side bears half of its `crowding`, since a pair has two."""
    handicap, (_, own) = np.zeros(len(points)), np.unique(clusters, return_inverse=True)
    for block, scores in _mean_scores(points, np.arange(len(points)), np.arange(len(points)), own):
        scores[np.arange(len(block)), own[block]] = -np.inf
        handicap[block] = stopping.crowding(scores) / 2
    return replace(points, handicap=handicap)


def _link_all(points: Points, calls: Ints, stopping: Stopping, others: int = 0) -> tuple[Ints, Bar]:
    forest, bar = merge_forest(points, calls, Linkage.AVERAGE, stopping.floor), partial(stopping.bar, 1)
    for _ in range(2):  # the bar depends on the number of speakers, and that on the bar
        bar = partial(stopping.bar, len(set(cut_forest(forest, bar).tolist())) + others)
    return cut_forest(forest, bar), bar


def _mean_scores(points: Points, sides: Ints, members: Ints, member_of: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Blocks of `sides`, with their mean scores against each cluster of `members`."""
    if len(members):
        averaging = csr_array((1 / np.bincount(member_of)[member_of], (np.arange(len(members)), member_of)))
        for block in np.split(sides, range(BLOCK, len(sides), BLOCK)):
            yield block, points[block].scores(points[members]) @ averaging


def _attach(points: Points, calls: Ints, sure: Ints, doubtful: Ints, clusters: Ints, bar: Bar) -> None:
    speakers, member_of, sizes = np.unique(clusters[sure], return_inverse=True, return_counts=True)
    offers: list[tuple[float, int, int]] = []
    for block, scores in _mean_scores(points, doubtful, sure, member_of):
        margins = scores - bar(sizes.astype(float))
        offers += zip(
            margins.max(axis=1).tolist(), block.tolist(), speakers[margins.argmax(axis=1)].tolist(), strict=True
        )
    taken = set()
    for margin, side, speaker in sorted(offers, reverse=True):
        if margin > 0 and (calls[side], speaker) not in taken:
            clusters[side] = speaker
            taken.add((calls[side], speaker))
