"""Agglomerative clustering of sides into speakers."""

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.core.options import Linkage
from earmark.link.constraints import Constraints, components, first_of_each
from earmark.link.graph import graph_tree
from earmark.link.tree import Tree
from earmark.voice.scorer import ProjectedEmbeddings

BLOCK = 1024
EXACT_UP_TO = 3000  # sides
FORBIDDEN = 1e15  # so far apart that no mean over two clusters can come near a threshold
CERTAIN = 1e6


def merge_tree(embeddings: ProjectedEmbeddings, constraints: Constraints, linkage: Linkage) -> Floats:
    """The whole tree, from all pairs: a SciPy linkage matrix whose third column holds each merge's score.

    In average linkage, merges that break a constraint come after all others. Single linkage is the partitioning
    paper's, and ignores the constraints.
    """
    count = len(embeddings)
    if count < 2:
        return np.empty((0, 4))
    distances, filled = np.empty(count * (count - 1) // 2), 0
    for start in range(0, count, BLOCK):
        scores = embeddings[start : start + BLOCK].scores(embeddings[start:]).astype(float)
        if linkage is Linkage.AVERAGE:
            scores[constraints.must_link[start : start + BLOCK, None] == constraints.must_link[start:]] = CERTAIN
        above_diagonal = scores[np.triu(np.ones(scores.shape, bool), 1)]
        distances[filled : filled + len(above_diagonal)] = -above_diagonal
        filled += len(above_diagonal)
    if linkage is Linkage.AVERAGE:
        low, high = np.sort(
            constraints.cannot_link[
                constraints.must_link[constraints.cannot_link[:, 0]]
                != constraints.must_link[constraints.cannot_link[:, 1]]
            ]
        ).T
        distances[count * low - low * (low + 1) // 2 + high - low - 1] = FORBIDDEN
    tree: Floats = scipy.cluster.hierarchy.linkage(distances, linkage.value)
    tree[:, 2] *= -1
    return tree


def average_tree(embeddings: ProjectedEmbeddings, constraints: Constraints, floor: float) -> Tree:
    """An average-linkage tree that holds at least the merges that score above `floor`."""
    if len(embeddings) > EXACT_UP_TO:
        return graph_tree(embeddings, constraints, floor)
    merges = merge_tree(embeddings, constraints, Linkage.AVERAGE)
    children = merges[:, :2].astype(int)
    sizes = np.append(np.ones(len(embeddings)), merges[:, 3])[children]
    return Tree(np.arange(len(embeddings)), children, merges[:, 2], sizes)


def link(embeddings: ProjectedEmbeddings, constraints: Constraints, linkage: Linkage, threshold: float) -> Ints:
    """Cluster at one fixed threshold, and give each side the first side of its cluster.

    This serves single linkage and the chunks of a long call. An archive's default is `clustering.link_speakers`.
    """
    if linkage is Linkage.AVERAGE:
        return average_tree(embeddings, constraints, threshold).cut(threshold)
    groups: Ints = np.arange(len(embeddings))
    for start in range(0, len(embeddings), BLOCK):
        pairs = np.argwhere(embeddings[start : start + BLOCK].scores(embeddings[start:]) > threshold)
        groups = components(groups[start + pairs], len(embeddings))[groups]
    return first_of_each(groups)
