"""Clustering a call's segments into voices, and so counting them.

It starts with too many clusters. A fitted model, the counter, then removes the one that is likeliest to be a larger
one's person again, until none is.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Ints
from earmark.core.options import MAX_VOICES
from earmark.diarization.graph import SegmentGraph, one_hot, renumbered

FIRST_CLUSTERS = MAX_VOICES + 2
REASSIGNMENTS = 2


@dataclass(frozen=True)
class Partition:
    labels: Ints  # of the segments, numbered from the largest cluster
    redundancy: float  # the log odds that the cluster `weakest` is no voice of its own
    weakest: int = 0

    @property
    def voices(self) -> int:
        return int(self.labels.max()) + 1


def eliminate(
    graph: SegmentGraph, counter: Callable[[Ints], Floats], labels: Ints | None = None
) -> Iterator[Partition]:
    """Partitions with ever fewer clusters, down to one. They start from `labels`, if those are given.

    `counter` gives the log odds of redundancy for each cluster but the largest.
    """
    labels = _reassigned(graph, graph.cut(FIRST_CLUSTERS) if labels is None else renumbered(labels))
    while labels.any():
        redundancy = counter(labels)
        removed, affinities = 1 + int(redundancy.argmax()), graph.affinities(one_hot(labels))
        yield Partition(labels, float(redundancy.max()), removed)
        affinities[:, removed] = -np.inf
        labels = _reassigned(graph, renumbered(np.where(labels == removed, affinities.argmax(axis=1), labels)))
    yield Partition(labels, -np.inf)


def _reassigned(graph: SegmentGraph, labels: Ints) -> Ints:
    """A few rounds of k-means. Only the counter may remove a cluster, so one that would be emptied stays as it is."""
    for _ in range(REASSIGNMENTS):
        moved = graph.affinities(one_hot(labels)).argmax(axis=1)
        while (emptied := np.bincount(moved, minlength=labels.max() + 1)[labels] == 0).any():
            moved[emptied] = labels[emptied]
        if np.array_equal(moved, labels):
            break
        labels = moved
    return np.argsort(np.argsort(-np.bincount(labels, graph.segments.lengths), kind="stable"))[labels]
