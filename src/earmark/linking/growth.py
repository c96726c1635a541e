"""Adding sides to a large archive: only the speakers whom they could change are linked again."""

from dataclasses import replace

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.linking.crowding import CANDIDATES, handicaps
from earmark.linking.neighbours import nearest, own_scores, pool
from earmark.linking.rules import Rules, joined
from earmark.linking.stopping import Stopping
from earmark.linking.trust import REGULAR_SIDES, candidates, link_trusted_first
from earmark.voice.scorer import Points

SETTLED_SIDES = 16  # a smaller speaker that is touched is always taken apart
REDONE_FOR_EACH = 4  # old sides, for each new one
REACH = (CANDIDATES // 2) ** 2  # the bar falls by so much if a side and its candidates join up in two halves


def link_fresh(
    points: Points, rules: Rules, trusted: Mask, stopping: Stopping, earlier: Ints, fresh: Mask
) -> tuple[Ints, Floats]:
    """A cluster and a handicap for each side. `earlier` and the points' handicaps hold for those that are not fresh."""
    assert points.handicap is not None
    labels, handicap = np.full(len(points), -1), points.handicap.copy()
    _, labels[~fresh], sizes = np.unique(earlier[~fresh], return_inverse=True, return_counts=True)
    plain = replace(points, handicap=None)
    speakers, touched = pool(points, labels), np.zeros(len(sizes) + 1, bool)
    touched[_within_reach(plain[fresh], speakers, sizes, stopping)] = True
    touched[_overtaken(points, speakers, labels, sizes, stopping)] = True
    touched[labels[np.isin(rules.together, rules.together[fresh])]] = True
    sides, clusters = np.flatnonzero(touched[labels]), np.where(fresh, 0, len(points) + labels)

    own, local, others = labels[sides], rules[sides], replace(speakers, handicap=None)[~touched[:-1]]
    settled = (own >= 0) & (sizes[own] >= _too_large(sizes[touched[:-1]], int(fresh.sum())))
    local = replace(local, together=joined(local.together, np.where(settled, own, len(sizes) + sides)))
    chosen = plain[sides]
    handicap[sides] = handicaps(chosen, local, stopping, np.where(settled, handicap[sides], np.nan), others)
    chosen = replace(chosen, handicap=handicap[sides])
    clusters[sides] = sides[link_trusted_first(chosen, local, trusted[sides], stopping, len(others))]
    return clusters, handicap


def _too_large(sizes: Ints, added: int) -> int:
    """The size from which a speaker may gain sides, but is not taken apart. It keeps the work in step with `added`."""
    sizes = np.sort(sizes)
    return int(sizes[sizes.cumsum() > REDONE_FOR_EACH * added].min(initial=sizes.sum() + 1).clip(SETTLED_SIDES))


def _within_reach(new: Points, speakers: Points, sizes: Ints, stopping: Stopping) -> Ints:
    """The speakers near a new side. A regular's bar falls as they grow, so those near such a one follow."""
    speakers = replace(speakers, handicap=None)
    found, scores = candidates(new, speakers, sizes)
    near, gains = np.unique(found[scores > stopping.bar(len(sizes), sizes[found] * REACH)], return_counts=True)
    grown = sizes[near] + gains
    regulars, needed = near[grown >= REGULAR_SIDES], stopping.bar(len(sizes), grown[grown >= REGULAR_SIDES])
    found, scores = nearest(speakers, speakers[regulars], 1)
    return np.append(near, np.flatnonzero((scores > needed[found]).any(axis=1)))


def _overtaken(points: Points, speakers: Points, labels: Ints, sizes: Ints, stopping: Stopping) -> Ints:
    """The speakers with a link that passed the bar, but may not once the archive has grown."""
    rows = np.flatnonzero((labels >= 0) & (sizes[labels] > 1) & (sizes[labels] < SETTLED_SIDES))
    scores, pairs = own_scores(points, rows, speakers, labels, sizes), sizes[labels[rows]] - 1
    before, after = (stopping.bar(count, pairs) for count in (len(sizes), len(sizes) * len(labels) // sizes.sum()))
    return labels[rows[(scores > before) & (scores <= after)]]
