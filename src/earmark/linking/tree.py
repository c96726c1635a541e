"""The merges of an agglomerative clustering, and cutting them into clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.linking.rules import first_of_each

Bar: TypeAlias = Callable[[Floats], Floats]
"""The score that a merge needs, from the product of the two clusters' sizes."""


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered as SciPy does: the leaves, then each merge in turn."""

    leaf_of: Ints  # (side,)
    children: Ints  # (merge, 2)
    scores: Floats
    pairs: Floats  # the product of the children's numbers of sides

    def cut(self, bar: Bar) -> Ints:
        """For each side, the first side of its cluster. A merge that passes its bar keeps all those below it."""
        leaves = int(self.leaf_of.max(initial=-1)) + 1
        nodes = np.arange(leaves + len(self.children))
        above = nodes.copy()
        above[self.children] = nodes[leaves:, None]
        # Later merges have higher numbers, so the greatest passing ancestor is the one that decides.
        highest = np.where(np.append(np.ones(leaves, bool), self.scores > bar(self.pairs)), nodes, -1)
        for _ in range(len(nodes).bit_length()):
            highest, above = np.maximum(highest, highest[above]), above[above]
        return first_of_each(highest[self.leaf_of])
