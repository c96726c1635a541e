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
    """Each side's part, and its group: the speakers who may be one person. The first share takes what is left.

    `pairs` are sides of different speakers, and `chances` the probabilities that they are one person all the same.
    """
    speakers = renumbered(speakers)
    groups = components(speakers[pairs[chances >= MAY_BE_ONE]], speakers.max() + 1)[speakers]
    hours, crossing = np.bincount(groups, seconds), groups[pairs[:, 0]] != groups[pairs[:, 1]]
    risks = np.bincount(groups[pairs[crossing]].ravel(), chances[crossing].repeat(2), len(hours))
    # The small parts get the groups that are least likely to be someone else too, since a leak spoils them most.
    order = np.argsort(np.log(risks + 1e-6) + rng.normal(0, SHUFFLE, len(hours)))
    parts = np.zeros(len(hours), int)
    for part in reversed(range(1, len(shares))):
        wanted = shares[part] / sum(shares) * hours.sum()
        free, taken = order[(parts[order] == 0) & (hours[order] > 0)], 0.0
        free = free[: -np.count_nonzero(shares[:part])]  # one is left for each part that is still to fill
        for group in free.tolist():
            if taken >= (1 - SLACK) * wanted:
                break
            if taken + hours[group] <= (1 + SLACK) * wanted:
                parts[group], taken = part, taken + hours[group]
        if len(free := free[parts[free] == 0]) and wanted:  # with few speakers, the nearest fit is taken
            nearest = free[np.abs(taken + hours[free] - wanted).argmin()]
            parts[nearest] = part * (not taken or abs(taken + hours[nearest] - wanted) < wanted - taken)
    return parts[groups], groups
