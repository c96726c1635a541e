"""Agglomerative clustering of sides into speakers."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from earmark.arrays import Floats, Ints
from earmark.options import Linkage
from earmark.voice.scorer import Points

BLOCK = 1024
FORBIDDEN = 1e15  # so far apart that no mean over two clusters can come near a threshold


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
    """A cluster number for each side."""
    clusters = np.arange(len(points))
    # No merge above the threshold crosses two groups, so each can be clustered on its own.
    groups = _connected_groups(points, threshold)
    order = np.argsort(groups, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        clusters[members] = members[
            cut(merge_tree(points[members], calls[members], linkage), threshold)[: len(members)]
        ]
    return clusters


def cut(tree: Floats, threshold: float) -> Ints:
    """For each leaf, the first leaf of its cluster after the merges that score above `threshold`."""
    leaves = len(tree) + 1
    root = np.arange(2 * leaves - 1)
    for step in np.flatnonzero(tree[:, 2] > threshold)[::-1]:
        root[tree[step, :2].astype(int)] = root[leaves + step]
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
