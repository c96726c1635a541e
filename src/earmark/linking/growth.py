"""Adding sides to a large archive: only the speakers that they come near are linked again."""

from dataclasses import replace

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.linking.neighbours import pool
from earmark.linking.rules import Rules, joined
from earmark.linking.stopping import Stopping
from earmark.linking.trust import CANDIDATES, candidates, link_trusted_first
from earmark.voice.scorer import Points

SETTLED_SIDES = 16  # a speaker with so many may gain sides, but is not taken apart


def link_fresh(
    points: Points, rules: Rules, trusted: Mask, stopping: Stopping, earlier: Ints, fresh: Mask
) -> tuple[Ints, Floats]:
    """A cluster and a handicap for each side. `earlier` and the points' handicaps hold for those that are not fresh."""
    assert points.handicap is not None
    labels, handicap = np.full(len(points), -1), points.handicap.copy()
    _, labels[~fresh], sizes = np.unique(earlier[~fresh], return_inverse=True, return_counts=True)
    speakers = pool(points, labels)
    found, scores = candidates(points[fresh], replace(speakers, handicap=None), sizes)
    handicap[fresh] = stopping.crowding(scores[:, :CANDIDATES], len(sizes)) / 2
    assert speakers.handicap is not None
    near = found[scores - handicap[fresh, None] - speakers.handicap[found] > stopping.floor]
    tied = labels[np.isin(rules.together, rules.together[fresh])]
    touched = np.isin(labels, np.append(near, tied))
    sides, clusters = np.flatnonzero(touched), np.where(fresh, 0, len(points) + labels)

    own, local = labels[sides], rules[sides]
    settled = np.where((own >= 0) & (sizes[own] >= SETTLED_SIDES), own, len(sizes) + sides)
    local = replace(local, together=joined(local.together, settled))
    others = len(sizes) - len(np.unique(own[own >= 0]))
    chosen = replace(points, handicap=handicap)[sides]
    clusters[sides] = sides[link_trusted_first(chosen, local, trusted[sides], stopping, others)]
    return clusters, handicap
