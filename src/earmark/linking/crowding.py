"""Handicaps for the sides that sound like many different people."""

from dataclasses import replace

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.linking.linkage import average_tree
from earmark.linking.neighbours import nearest, own_scores, pool
from earmark.linking.rules import Rules, renumbered
from earmark.linking.stopping import NEIGHBOURS, Stopping
from earmark.linking.tree import Bar
from earmark.voice.scorer import Points

CANDIDATES = int(NEIGHBOURS[-1])
MARGIN = 2.0  # within this of the bar, a link could go either way
ONE_VOICE, CROWD = 0.3, 0.6  # marginal sides for each that a cluster has
MISSED_BY_LUCK = 8  # marginal sides, which a small cluster is charged with anyway


def handicaps(
    points: Points, rules: Rules, stopping: Stopping, known: Floats | None = None, others: Points | None = None
) -> Floats:
    """Each side bears half of its `crowding`, since a pair has two.

    Only those are measured whose `known` handicap is NaN. `others` are the speakers in the rest of the archive.
    """
    others = points[:0] if others is None else others
    tree = average_tree(points, rules, stopping.floor)
    cautious, bar = replace(tree, scores=tree.scores - MARGIN), stopping.bar_for(tree, len(others))
    linked, sure = tree.cut(bar), cautious.cut(stopping.bar_for(cautious, len(others)))
    blur = _blur(points, renumbered(linked), others, bar)
    own = renumbered(np.where(blur == 0, linked, sure))
    speakers = Points.stacked([pool(points, own), others])
    result = np.full(len(points), np.nan, np.float32) if known is None else known.copy()
    result[blur == 0] = 0
    wanted = np.flatnonzero(np.isnan(result))
    found, scores = nearest(points[wanted], speakers, CANDIDATES + 1)
    scores[found == own[wanted, None]] = -np.inf
    result[wanted] = blur[wanted] * stopping.crowding(scores, len(speakers)) / 2
    return result


def _blur(points: Points, own: Ints, others: Points, bar: Bar) -> Floats:
    """For each side, 0 if it is in a large cluster with a sharp edge, rising to 1 if not.

    A busy agent's stray sides would pass for a crowd. But the bar cuts through the thick of a real crowd, and leaves
    many just above and just below it.
    """
    sizes = np.bincount(own)
    is_large = sizes * CROWD > MISSED_BY_LUCK
    large, members = np.flatnonzero(is_large), np.flatnonzero(is_large[own])
    speakers, needed = Points.stacked([pool(points, own), others]), bar(sizes.astype(float))
    inside = own[members][own_scores(points, members, speakers, own, sizes) < needed[own[members]] + MARGIN]
    found, scores = nearest(speakers, speakers[large], 3)
    found = large[found]
    outside = found[(scores > needed[found] - MARGIN) & (found != np.arange(len(speakers))[:, None])]
    marginal = np.bincount(np.append(inside, outside), minlength=len(sizes)) + MISSED_BY_LUCK
    return np.interp(marginal / sizes, [ONE_VOICE, CROWD], [0, 1])[own]
