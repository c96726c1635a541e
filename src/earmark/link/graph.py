"""Average linkage on a graph of nearest neighbours, for more sides than a matrix of all pairs could hold.

A cluster is represented by its mean embedding. Each round merges all reciprocal nearest neighbours at once, which gives
the same tree as one merge at a time. A large cluster also takes in, in one round, all the small ones whose nearest
neighbour it is; otherwise a busy agent would need a round for each call. Only edges above a score level, which falls
step by step, are merged, and that keeps the merges roughly in order.
"""

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.link.constraints import Constraints, renumbered
from earmark.link.neighbours import nearest, pair_scores, pool
from earmark.link.tree import Tree
from earmark.voice.scorer import ProjectedEmbeddings

NEIGHBOURS = 10
LEVEL_STEP = 0.5
LARGE_RATIO = 8
# The calibration is convex, so the mean of many scores lies above the score of their mean embedding. The gap is this
# share of the calibration's scale for each large cluster, as fitted to exact linkage on generated voiceprints.
CURVATURE = 0.009
SEARCH_AGAIN_EVERY = 4  # levels
EDGE = np.dtype([("ends", "<i4", 2), ("score", "<f4")])


def graph_tree(embeddings: ProjectedEmbeddings, constraints: Constraints, floor: float) -> Tree:
    """The merges that score above `floor`."""
    leaf_of = renumbered(constraints.must_link)
    clusters = _Clusters(
        pool(embeddings, leaf_of), np.bincount(leaf_of).astype(float), leaf_of[constraints.cannot_link]
    )
    waiting = clusters.edges_among(np.arange(len(clusters.sizes)), floor)
    levels = np.arange(floor, waiting["score"].max(initial=floor), LEVEL_STEP)
    for step in range(len(levels) - 1, -1, -1):
        if step % SEARCH_AGAIN_EVERY == 0:
            # Large clusters are searched again, since all the neighbours that their sides had may now be inside them.
            waiting = np.append(waiting, clusters.edges_among(np.flatnonzero(clusters.sizes > NEIGHBOURS // 2), floor))
        # An edge is scored again only once the level falls to its old score, since merging never raises a mean score.
        due = waiting["score"] > levels[step]
        edges, later = waiting[due], [waiting[~due]]
        while len(edges := clusters.renewed(edges)):
            due = edges["score"] > levels[step]
            later.append(edges[~due & (edges["score"] > floor)])
            edges = edges[due]
            clusters.merge_along(edges)
        waiting = np.concatenate(later)
    return Tree(leaf_of, *map(np.concatenate, zip(*clusters.merges, strict=True)))


class _Clusters:
    """The clusters so far. Each is stored in the slot of one of its leaves, and an emptied slot has a size of 0."""

    def __init__(self, embeddings: ProjectedEmbeddings, sizes: Floats, apart: Ints) -> None:
        self.embeddings, self.sizes, self._apart = embeddings, sizes, apart
        self._place_of, self._node = np.arange(len(sizes)), np.arange(len(sizes))
        self._nodes = len(sizes)
        self.merges: list[tuple[Ints, Floats, Floats]] = [(np.empty((0, 2), int), np.empty(0), np.empty((0, 2)))]

    def edges_among(self, places: Ints, floor: float) -> np.ndarray:
        chosen = self.embeddings if len(places) == len(self.sizes) else self.embeddings[places]
        found, scores = nearest(chosen, chosen, NEIGHBOURS + 1)
        rows, ranks = np.nonzero((scores > floor) & (found != np.arange(len(places))[:, None]))
        return _edges(places[rows], places[found[rows, ranks]], scores[rows, ranks])

    def renewed(self, edges: np.ndarray) -> np.ndarray:
        """The edges mapped to the present clusters and scored again, without duplicates or cannot-link pairs."""
        count, ends = len(self.sizes), self._place_of[edges["ends"]]
        involved = np.zeros(count, bool)
        involved[ends] = True
        forbidden = self._apart[involved[self._apart[:, 0]] & involved[self._apart[:, 1]]]
        keys, barred = (np.minimum(*pairs.T) * count + np.maximum(*pairs.T) for pairs in (ends, forbidden))
        keys = np.sort(keys[ends[:, 0] != ends[:, 1]])
        keys, barred = keys[np.diff(keys, prepend=-1) != 0], np.append(np.sort(barred), count**2)
        first, second = np.divmod(keys[barred[barred.searchsorted(keys)] != keys], count)
        scores = pair_scores(self.embeddings, first, self.embeddings, second)
        if calibration := self.embeddings.calibration:
            scores += calibration.scale * CURVATURE * (2 - 1 / self.sizes[first] - 1 / self.sizes[second])
        return _edges(first, second, scores)

    def merge_along(self, edges: np.ndarray) -> None:
        """One round of merges. In each, a guest cluster moves into the slot of its host."""
        edges = edges[np.argsort(-edges["score"], kind="stable")]
        ends = edges["ends"].ravel()
        best = np.full(len(self.sizes), len(ends))
        np.minimum.at(best, ends, np.arange(len(ends)))
        ranks = np.sort(best[best < len(ends)])
        guests, hosts = ends[ranks], ends[ranks ^ 1]
        mutual = (best[hosts] == ranks ^ 1) & (guests > hosts)
        wanted = mutual | (self.sizes[hosts] >= LARGE_RATIO * self.sizes[guests]) & (best[hosts] != ranks ^ 1)
        moving = np.zeros(len(self.sizes), bool)
        moving[guests[wanted]] = True
        wanted &= ~moving[hosts]
        wanted[wanted] = ~self._blocked(guests[wanted], hosts[wanted], best)
        if wanted.any():
            order = np.flatnonzero(wanted)[np.argsort(hosts[wanted], kind="stable")]
            self._merge(guests[order], hosts[order], edges["score"][ranks[order] // 2])

    def _blocked(self, guests: Ints, hosts: Ints, rank: Ints) -> Mask:
        """Which guests must wait. If two cannot-link clusters chose one host, the one with the worse edge does."""
        target, waits = np.arange(len(self.sizes)), np.zeros(len(self.sizes), bool)
        target[guests] = hosts
        first, second = self._apart[target[self._apart[:, 0]] == target[self._apart[:, 1]]].T
        waits[np.where(rank[first] > rank[second], first, second)[first != second]] = True
        return waits[guests]

    def _merge(self, guests: Ints, hosts: Ints, scores: Floats) -> None:
        """Merge the guests into their hosts one after another. They must be sorted by host."""
        places, first, host_of = np.unique(hosts, return_index=True, return_inverse=True)
        nodes = self._nodes + np.arange(len(guests))
        earlier, before = nodes - 1, self.sizes[guests].cumsum() - self.sizes[guests]
        earlier[first] = self._node[places]
        sizes = np.column_stack([self.sizes[hosts] + before - before[first][host_of], self.sizes[guests]])
        self.merges.append((np.column_stack([earlier, self._node[guests]]), scores, sizes))
        self._node[places], self._nodes = nodes[np.append(first[1:], len(guests)) - 1], self._nodes + len(guests)

        members, labels = np.append(places, guests), np.append(np.arange(len(places)), host_of)
        self.embeddings[places] = pool(self.embeddings[members], labels, self.sizes[members])
        self.sizes[places], self.sizes[guests] = np.bincount(labels, self.sizes[members]), 0
        target = np.arange(len(self.sizes))
        target[guests] = hosts
        self._place_of, self._apart = target[self._place_of], target[self._apart]


def _edges(first: Ints, second: Ints, scores: Floats) -> np.ndarray:
    edges = np.empty(len(first), EDGE)
    edges["ends"][:, 0], edges["ends"][:, 1], edges["score"] = first, second, scores
    return edges
