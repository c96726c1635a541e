"""Agglomerative clustering of sides into speakers."""

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.core.options import Linkage
from earmark.link.constraints import Rules, components, first_of_each
from earmark.link.graph import graph_tree
from earmark.link.tree import Tree
from earmark.voice.scorer import Points

BLOCK = 1024
EXACT_UP_TO = 3000  # sides
FORBIDDEN = 1e15  # so far apart that no mean over two clusters can come near a threshold
CERTAIN = 1e6


def merge_tree(points: Points, rules: Rules, linkage: Linkage) -> Floats:
    """From all pairs: a SciPy linkage whose third column holds each merge's score, falling.

    Average linkage breaks the rules only after every other merge. Single linkage is the partitioning paper's,
    which has no rules.
    """
    count = len(points)
    if count < 2:
        return np.empty((0, 4))
    distances, filled = np.empty(count * (count - 1) // 2), 0
    for start in range(0, count, BLOCK):
        scores = points[start : start + BLOCK].scores(points[start:]).astype(float)
        if linkage is Linkage.AVERAGE:
            scores[rules.together[start : start + BLOCK, None] == rules.together[start:]] = CERTAIN
        above_diagonal = scores[np.triu(np.ones(scores.shape, bool), 1)]
        distances[filled : filled + len(above_diagonal)] = -above_diagonal
        filled += len(above_diagonal)
    if linkage is Linkage.AVERAGE:
        low, high = np.sort(rules.apart[rules.together[rules.apart[:, 0]] != rules.together[rules.apart[:, 1]]]).T
        distances[count * low - low * (low + 1) // 2 + high - low - 1] = FORBIDDEN
    tree: Floats = scipy.cluster.hierarchy.linkage(distances, linkage.value)
    tree[:, 2] *= -1
    return tree


def average_tree(points: Points, rules: Rules, floor: float) -> Tree:
    """It holds at least the merges that score above `floor`."""
    if len(points) > EXACT_UP_TO:
        return graph_tree(points, rules, floor)
    merges = merge_tree(points, rules, Linkage.AVERAGE)
    children = merges[:, :2].astype(int)
    sizes = np.append(np.ones(len(points)), merges[:, 3])[children]
    return Tree(np.arange(len(points)), children, merges[:, 2], sizes)


def link(points: Points, rules: Rules, linkage: Linkage, threshold: float) -> Ints:
    """For each side, the first side of its cluster."""
    if linkage is Linkage.AVERAGE:
        return average_tree(points, rules, threshold).cut(threshold)
    groups: Ints = np.arange(len(points))
    for start in range(0, len(points), BLOCK):
        pairs = np.argwhere(points[start : start + BLOCK].scores(points[start:]) > threshold)
        groups = components(groups[start + pairs], len(points))[groups]
    return first_of_each(groups)
