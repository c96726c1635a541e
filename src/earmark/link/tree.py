"""The merges of an agglomerative clustering, and cutting them into clusters."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.link.constraints import first_of_each


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered as SciPy does: the leaves, then each merge in turn."""

    leaf_of: Ints  # (side,)
    children: Ints  # (merge, 2)
    scores: Floats
    sizes: Floats  # (merge, 2): the children's numbers of sides

    def cut(self, thresholds: Floats | float) -> Ints:
        """For each side, the first side of its cluster. A merge that passes its threshold brings its whole subtree."""
        leaves = int(self.leaf_of.max(initial=-1)) + 1
        nodes = np.arange(leaves + len(self.children))
        above = nodes.copy()
        above[self.children] = nodes[leaves:, None]
        # Pointer jumping finds each leaf's highest passing ancestor. Later merges have higher numbers.
        highest = np.where(np.append(np.ones(leaves, bool), self.scores > thresholds), nodes, -1)
        for _ in range(len(nodes).bit_length()):
            highest, above = np.maximum(highest, highest[above]), above[above]
        return first_of_each(highest[self.leaf_of])
