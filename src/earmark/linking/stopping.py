"""Where linking and searching stop, at any size of archive."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.voice.scorer import CAUTION, RARITY, Scorer

if TYPE_CHECKING:  # a search has no need of SciPy
    from earmark.linking.tree import Bar, Tree

NEIGHBOURS = np.arange(3, 9)  # by rank; the nearest two may be the same person
CROWDING_WEIGHT = 1.5


@dataclass(frozen=True)
class Stopping:
    floor: float
    caution: float = CAUTION
    rarity: float = RARITY

    @classmethod
    def of(cls, scorer: Scorer) -> "Stopping":
        return cls(scorer.threshold, scorer.caution, scorer.rarity)

    def bar(self, speakers: int, pairs: Ints | Floats) -> Floats:
        """The mean log-likelihood ratio that two clusters need, where `pairs` is the product of their sizes.

        Among many speakers, two given sides are unlikely to be the same one, so the bar rises with the logarithm of
        their number. That holds the share of false links level as an archive grows. Someone who has called often is
        likely to call again, so it falls with the clusters' sizes, down to the floor.
        """
        bar: Floats = np.maximum(self.floor, np.log(self.caution * max(speakers, 1) / np.maximum(pairs, 1)))
        return bar

    def bar_for(self, tree: "Tree", others: int, unlinked: int = 0) -> "Bar":
        """The bar depends on the number of speakers, and that on the bar.

        Outside the tree there are `others`, and `unlinked` sides that bring new speakers as often as its own do.
        """
        sides, bar = len(tree.leaf_of), partial(self.bar, 1 + others)
        for _ in range(2):
            found = int((tree.cut(bar) == np.arange(sides)).sum())
            bar = partial(self.bar, found + others + unlinked * (found + 1) // (sides + 1))
        return bar

    def crowding(self, scores: Floats, speakers: int) -> Floats:
        """What to take off each voice's scores, from its scores against the nearest, or all, of so many speakers.

        People who share a language, a script or a kind of phone sound more alike than the calibration expects. It
        shows in how many of them score highly: they cannot all be the same person.
        """
        ranks = NEIGHBOURS[speakers >= 2 * NEIGHBOURS]
        if not len(ranks):
            return np.zeros(len(scores))
        nearest = -np.sort(np.partition(-scores, ranks[-1] - 1, axis=1)[:, : ranks[-1]], axis=1)[:, ranks - 1]
        excess: Floats = CROWDING_WEIGHT * (nearest - np.log(speakers / ranks) + self.rarity).mean(axis=1).clip(0)
        return excess
