"""Sharing speakers among train, dev and test, so that a missed link seldom puts one person in two of them."""

from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import components, renumbered

MAY_BE_ONE = 0.1  # the probability of a link from which two speakers stay together
SHUFFLE = 0.5  # the deviation of the logarithm of the random factor on each group's risk
SLACK = 0.05  # of its share, by which a part may miss it


def share_out(
    speakers: Ints, seconds: Floats, pairs: Ints, chances: Floats, shares: Sequence[float], rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Each side's part, and its group: the speakers who may be one person. The first part takes what is left.

    `pairs` are sides of different speakers, and `chances` the probabilities that they are one person all the same.
    """
    speakers = renumbered(speakers)
    groups = components(speakers[pairs[chances >= MAY_BE_ONE]], speakers.max() + 1)[speakers]
    hours, crossing = np.bincount(groups, seconds), groups[pairs[:, 0]] != groups[pairs[:, 1]]
    risks = np.bincount(groups[pairs[crossing]].ravel(), chances[crossing].repeat(2), len(hours))
    # The small parts get the groups that are least likely to be someone else too, since a leak spoils them most.
    order = np.argsort(np.log(risks + 1e-6) + rng.normal(0, SHUFFLE, len(hours)))
    parts, order = np.zeros(len(hours), int), order[(hours[order] > 0) & (order != hours.argmax())]
    for part in reversed(np.flatnonzero(shares)[1:]):
        wanted, taken = shares[part] / sum(shares) * hours.sum(), 0.0
        free = order[parts[order] == 0]
        spare = len(free) - np.count_nonzero(shares[1:part])  # a group is left for each part that is still to fill
        for group in free.tolist():
            if spare > 0 and taken < (1 - SLACK) * wanted and taken + hours[group] <= (1 + SLACK) * wanted:
                parts[group], taken, spare = part, taken + hours[group], spare - 1
        if spare > 0:  # with few speakers, the nearest fit is taken
            free = free[parts[free] == 0]
            nearest = free[np.abs(taken + hours[free] - wanted).argmin()]
            parts[nearest] = part * (not taken or abs(taken + hours[nearest] - wanted) < wanted - taken)
    return parts[groups], groups
