"""The prior over partitions: how likely a voice is to be a given speaker's, before it is heard."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints

MARGIN = 0.7  # the log odds that a link needs, since a false one is worse than a missed one
MIN_THRESHOLD = 1.5  # however busy a speaker is, a voice must sound like them
UNSEEN_RIVALS = 3  # large speakers, added to those that the archive has
CHANCE_REPEATS = {6: 1, 12: 2}  # by the number of sides, and no fewer or more outside them
UNSEEN_REPEATS = 0.1  # what is assumed of an archive in which nobody seems to call twice


@dataclass(frozen=True)
class Prior:
    """As in a Chinese restaurant process, a speaker draws new sides in proportion to those that they have."""

    sizes: Ints  # of the speakers, in rising order
    repeat_share: float = 1  # of sides, whose person has another

    @classmethod
    def from_sizes(cls, sizes: Ints) -> "Prior":
        """A few repeats are put down to chance, so that similar strangers are not their own reason to expect links."""
        sizes, sides = np.sort(sizes[sizes > 0]), int(sizes.sum())
        chance = float(np.interp(sides, list(CHANCE_REPEATS), list(CHANCE_REPEATS.values())))
        repeats = max(sides - len(sizes) - chance, 0) + UNSEEN_REPEATS
        return cls(sizes, min(repeats / max(sides - 2, 1), 1))  # the first call holds no repeat

    def threshold(self, sizes: Ints | Floats, others: Ints | Floats | int = 1) -> Floats:
        """The score that is needed to join two speakers with so many sides."""
        smaller, larger = np.minimum(sizes, others), np.maximum(sizes, others)
        odds = self.repeat_share * larger / max(len(self.sizes), 1)
        # Those odds grow without end, but two busy people are not one for being busy. The least threshold rises with
        # the sides that a false link would misplace, up to the number of speakers that large, any of whom could match.
        rivals = len(self.sizes) - self.sizes.searchsorted(smaller) + UNSEEN_RIVALS
        threshold: Floats = np.maximum(MARGIN - np.log(odds), MIN_THRESHOLD + np.log(np.minimum(smaller, rivals)))
        return threshold
