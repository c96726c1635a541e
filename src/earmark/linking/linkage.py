"""Agglomerative clustering of sides into speakers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from earmark.arrays import Floats, Ints
from earmark.options import Linkage
from earmark.voice.scorer import Points

BLOCK = 1024
FORBIDDEN = 1e15  # so far apart that no mean over two clusters can come near a threshold

Forest: TypeAlias = list[tuple[Ints, Floats]]
"""Groups of sides, each with its merge tree."""


def merge_tree(points: Points, calls: Ints, linkage: Linkage) -> Floats:
    """A SciPy linkage whose third column holds each merge's score, falling.

    Average linkage joins the two sides of one call only after everything else. Single linkage
    is the partitioning paper's, which has no such rule.
    """
    if len(points) < 2:
        return np.empty((0, 4))
    distances = np.empty(len(points) * (len(points) - 1) // 2)
    filled = 0
    for start in range(0, len(points), BLOCK):
        scores = points[start : start + BLOCK].scores(points[start:]).astype(float)
        if linkage is Linkage.AVERAGE:
            scores[calls[start : start + BLOCK, None] == calls[start:]] = -FORBIDDEN
        above_diagonal = scores[np.triu(np.ones(scores.shape, bool), 1)]
        distances[filled : filled + len(above_diagonal)] = -above_diagonal
        filled += len(above_diagonal)
    tree: Floats = hierarchy.linkage(distances, linkage.value)
    tree[:, 2] *= -1
    return tree


def link(points: Points, calls: Ints, linkage: Linkage, threshold: float) -> Ints:
    """For each side, the first side of its cluster."""
    return cut_forest(merge_forest(points, calls, linkage, threshold), lambda pairs: np.full(len(pairs), threshold))


def merge_forest(points: Points, calls: Ints, linkage: Linkage, floor: float) -> Forest:
    """No merge above `floor` crosses two of these groups, so each can be clustered on its own."""
    groups = _connected_groups(points, floor)
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return [(members, merge_tree(points[members], calls[members], linkage)) for members in parts if len(members)]


def cut_forest(forest: Forest, bar: Callable[[Floats], Floats]) -> Ints:
    """`bar` gives the score that a merge needs, from the product of the two clusters' sizes."""
    clusters = np.arange(sum(len(members) for members, _ in forest))
    for members, tree in forest:
        if len(tree):
            clusters[members] = members[_cut(tree, bar)]
    return clusters


def _cut(tree: Floats, bar: Callable[[Floats], Floats]) -> Ints:
    """For each leaf, the first leaf of its cluster. A merge that passes its bar keeps all those below it."""
    leaves, children = len(tree) + 1, tree[:, :2].astype(int)
    passes = tree[:, 2] > bar(np.append(np.ones(leaves), tree[:, 3])[children].prod(axis=1))
    root = np.arange(2 * leaves - 1)
    for step in range(len(tree) - 1, -1, -1):
        if passes[step] or root[leaves + step] != leaves + step:
            root[children[step]] = root[leaves + step]
    _, first, inverse = np.unique(root[:leaves], return_index=True, return_inverse=True)
    return first[inverse]


def _connected_groups(points: Points, threshold: float) -> Ints:
    groups: Ints = np.arange(len(points))
    for start in range(0, len(points), BLOCK):
        rows, columns = np.nonzero(points[start : start + BLOCK].scores(points[start:]) > threshold)
        edges = coo_array(
            (np.ones(len(rows), bool), (groups[start + rows], groups[start + columns])), (len(points),) * 2
        )
        groups = connected_components(edges, directed=False)[1][groups]
    return groups
