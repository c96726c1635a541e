"""The default linking: trusted sides first, so that a badly split call cannot join two speakers."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.linking.linkage import average_tree
from earmark.linking.neighbours import nearest, pool
from earmark.linking.rules import Rules, first_of_each, renumbered
from earmark.linking.stopping import NEIGHBOURS, Stopping
from earmark.linking.tree import Bar
from earmark.voice.scorer import Points

SURE_MARGIN = 2.0
CANDIDATES = int(NEIGHBOURS[-1])
REGULAR_SIDES = 8  # a speaker with so many has a bar low enough to be reached from beyond the nearest few


def link_with_care(points: Points, rules: Rules, trusted: Mask, stopping: Stopping) -> Ints:
    """For each side, one side of its cluster."""
    return link_trusted_first(with_crowding(points, rules, stopping), rules, trusted, stopping)


def with_crowding(points: Points, rules: Rules, stopping: Stopping) -> Points:
    """Each side bears half of its `crowding`, since a pair has two."""
    cautious = replace(points, handicap=np.full(len(points), SURE_MARGIN / 2, np.float32))
    own = renumbered(_link_all(cautious, rules, stopping, 0)[0])
    speakers = pool(replace(points, handicap=None), own)
    found, scores = nearest(points, speakers, CANDIDATES + 1)
    scores[found == own[:, None]] = -np.inf
    return replace(points, handicap=(stopping.crowding(scores, len(speakers)) / 2).astype(np.float32))


def link_trusted_first(points: Points, rules: Rules, trusted: Mask, stopping: Stopping, others: int = 0) -> Ints:
    """A doubtful side joins a trusted speaker, other doubtful sides, or nobody. `others` counts speakers elsewhere."""
    group = first_of_each(rules.together)
    trusted = trusted | (np.bincount(group)[group] > 1)
    clusters, sure, doubtful = np.arange(len(points)), np.flatnonzero(trusted), np.flatnonzero(~trusted)
    found, bar = _link_all(points[sure] if len(doubtful) else points, rules[sure], stopping, others + len(doubtful))
    clusters[sure] = sure[found]
    if len(sure) and len(doubtful):
        _attach(points, rules, trusted, clusters, bar)
    rest = doubtful[clusters[doubtful] == doubtful]
    clusters[rest] = rest[average_tree(points[rest], rules[rest], stopping.floor).cut(bar)]
    return clusters


def candidates(sides: Points, speakers: Points, sizes: Ints) -> tuple[Ints, Floats]:
    """(side, candidate): the speakers that each side might join and its scores, the nearest of all coming first."""
    regulars = np.flatnonzero(sizes >= REGULAR_SIDES)
    (anyone, scores), (regular, more) = nearest(sides, speakers, CANDIDATES), nearest(sides, speakers[regulars], 2)
    return np.hstack([anyone, regulars[regular]]), np.hstack([scores, more])


def _link_all(points: Points, rules: Rules, stopping: Stopping, others: int) -> tuple[Ints, Bar]:
    tree, bar = average_tree(points, rules, stopping.floor), partial(stopping.bar, 1 + others)
    for _ in range(2):  # the bar depends on the number of speakers, and that on the bar
        bar = partial(stopping.bar, int((tree.cut(bar) == np.arange(len(points))).sum()) + others)
    return tree.cut(bar), bar


def _attach(points: Points, rules: Rules, trusted: Mask, clusters: Ints, bar: Bar) -> None:
    labels, doubtful = np.full(len(points), -1), np.flatnonzero(~trusted)
    speakers, labels[trusted], sizes = np.unique(clusters[trusted], return_inverse=True, return_counts=True)
    found, scores = candidates(points[doubtful], pool(points, labels), sizes)
    margins = scores - bar(sizes[found].astype(float))
    best, rivals = speakers[found[np.arange(len(found)), margins.argmax(axis=1)]], defaultdict(list)
    for one, other in rules.apart[~trusted[rules.apart].all(axis=1)].tolist():
        rivals[one].append(other)
        rivals[other].append(one)
    margins = margins.max(axis=1)
    for row in np.argsort(-margins, kind="stable")[: (margins > 0).sum()]:
        if best[row] not in clusters[rivals[doubtful[row]]]:
            clusters[doubtful[row]] = best[row]
