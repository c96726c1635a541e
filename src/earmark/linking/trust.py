"""The default linking: trusted sides first, so that a badly split call cannot join two speakers."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.linking.crowding import CANDIDATES, handicaps
from earmark.linking.linkage import average_tree
from earmark.linking.neighbours import nearest, pool
from earmark.linking.rules import Rules, first_of_each
from earmark.linking.stopping import Stopping
from earmark.linking.tree import Bar
from earmark.voice.scorer import Points

REGULAR_SIDES = 8  # a speaker with so many has a bar low enough to be reached from beyond the nearest few


def link_with_care(points: Points, rules: Rules, trusted: Mask, stopping: Stopping) -> Ints:
    """For each side, one side of its cluster."""
    return link_trusted_first(replace(points, handicap=handicaps(points, rules, stopping)), rules, trusted, stopping)


def link_trusted_first(points: Points, rules: Rules, trusted: Mask, stopping: Stopping, others: int = 0) -> Ints:
    """A doubtful side joins a trusted speaker, other doubtful sides, or nobody. `others` counts speakers elsewhere."""
    group = first_of_each(rules.together)
    trusted = trusted | (np.bincount(group)[group] > 1)
    clusters, sure, doubtful = np.arange(len(points)), np.flatnonzero(trusted), np.flatnonzero(~trusted)
    tree = average_tree(points[sure] if len(doubtful) else points, rules[sure], stopping.floor)
    bar = stopping.bar_for(tree, others, len(doubtful))
    clusters[sure] = sure[tree.cut(bar)]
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
