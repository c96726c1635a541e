"""The prior over partitions: how likely a side is to belong to a given speaker, before any score is seen."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints

MARGIN = 0.7  # the posterior log odds that a link needs. It is above 0, since a false link is worse than a missed one
MIN_THRESHOLD = 1.5  # a floor on the threshold, however likely the prior makes a link
UNSEEN_RIVALS = 3  # a pseudo-count of large speakers, added to those that the archive has
CHANCE_REPEATS = {6: 1, 12: 2}  # repeat sides put down to chance, interpolated by the number of sides
UNSEEN_REPEATS = 0.1  # a pseudo-count, so that the repeat share is never 0


@dataclass(frozen=True)
class Prior:
    """As in a Chinese restaurant process, a speaker draws new sides in proportion to those that they have."""

    sizes: Ints  # of the speakers, in rising order
    repeat_share: float = 1  # the share of sides that belong to someone who was heard before

    @classmethod
    def from_sizes(cls, sizes: Ints) -> Prior:
        """Estimate the repeat share from a clustering. A few repeats are discounted, as they may be false links."""
        sizes, sides = np.sort(sizes[sizes > 0]), int(sizes.sum())
        chance = float(np.interp(sides, list(CHANCE_REPEATS), list(CHANCE_REPEATS.values())))
        repeats = max(sides - len(sizes) - chance, 0) + UNSEEN_REPEATS
        return cls(sizes, min(repeats / max(sides - 2, 1), 1))  # the first call holds no repeat

    def threshold(self, sizes: Ints | Floats, others: Ints | Floats | int = 1) -> Floats:
        """The score that is needed to join two speakers with so many sides."""
        smaller, larger = np.minimum(sizes, others), np.maximum(sizes, others)
        odds = self.repeat_share * larger / max(len(self.sizes), 1)
        # Those odds grow without limit, and would join two busy people just for being busy. So the threshold has a
        # floor. It rises with the sides that a false link would misplace, up to the number of speakers who are that
        # large.
        rivals = len(self.sizes) - self.sizes.searchsorted(smaller) + UNSEEN_RIVALS
        threshold: Floats = np.maximum(MARGIN - np.log(odds), MIN_THRESHOLD + np.log(np.minimum(smaller, rivals)))
        return threshold
