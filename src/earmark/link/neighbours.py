"""Nearest-neighbour search among embeddings, without scoring every pair, and the mean embeddings of clusters."""

from typing import Any

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.voice.scorer import ProjectedEmbeddings

BLOCK = 65_536
PAIRS_AT_ONCE = 2048  # their vectors stay in the processor's cache
ALL_PAIRS_UP_TO = 4_000_000
MIN_TO_INDEX, MIN_QUERIES_TO_INDEX = 16_000, 4000  # under either, building an index costs more than it saves
LIST_SIZE, LISTS_SEARCHED, TRAINING_PER_LIST = 1000, 16, 40


def pool(embeddings: ProjectedEmbeddings, labels: Ints, weights: Floats | None = None) -> ProjectedEmbeddings:
    """The mean embedding of each label. Its cosines are the means of its members'. A negative label is left out."""
    members = np.flatnonzero(labels >= 0)
    own, count = labels[members], labels.max(initial=-1) + 1
    share = np.ones(len(members)) if weights is None else weights[members]
    share = (share / np.bincount(own, share)[own]).astype(np.float32)
    mean = scipy.sparse.csr_array((share, (own, members)), (count, len(labels)))
    return ProjectedEmbeddings(
        mean @ embeddings.vectors, mean @ embeddings.offsets, mean @ embeddings.inverse_duration, embeddings.calibration
    )


def pair_scores(first: ProjectedEmbeddings, rows: Ints, second: ProjectedEmbeddings, columns: Ints) -> Floats:
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), PAIRS_AT_ONCE):
        block = slice(start, start + PAIRS_AT_ONCE)
        scores[block] = first[rows[block]].paired_scores(second[columns[block]])
    return scores


def own_scores(
    embeddings: ProjectedEmbeddings, rows: Ints, speakers: ProjectedEmbeddings, own: Ints, sizes: Ints
) -> Floats:
    """For each of `rows`, its score against the mean of the other sides of its speaker, who must have some."""
    scores = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), PAIRS_AT_ONCE):
        block = rows[start : start + PAIRS_AT_ONCE]
        sides, rest, others = embeddings[block], speakers[own[block]], sizes[own[block]].astype(np.float32) - 1
        for name in ("vectors", "offsets", "inverse_duration"):
            getattr(rest, name).T[:] += (getattr(rest, name) - getattr(sides, name)).T / others
        scores[start : start + PAIRS_AT_ONCE] = sides.paired_scores(rest)
    return scores


def nearest(queries: ProjectedEmbeddings, targets: ProjectedEmbeddings, count: int) -> tuple[Ints, Floats]:
    """Each query's `count` best targets, or all if there are fewer, and their scores. Both are (query, rank)."""
    count = min(count, len(targets))
    found, scores = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
    small = len(queries) * len(targets) <= ALL_PAIRS_UP_TO
    index = None if small else _index(targets, exact=len(queries) < MIN_QUERIES_TO_INDEX)
    for start in range(0, len(queries), BLOCK):
        block = queries[start : start + BLOCK]
        if index is None:
            table = block.scores(targets)
            offered = np.broadcast_to(np.arange(len(targets)), table.shape)
        else:
            # The index ranks by approximate cosine only, so twice as many are fetched and then scored exactly.
            offered = index.search(_padded(block.vectors), 2 * count)[1]
            table = pair_scores(block, np.arange(len(block)).repeat(2 * count), targets, offered.ravel())
            table = np.where(offered < 0, -np.inf, table.reshape(offered.shape))
        best = np.argsort(-table, axis=1, kind="stable")[:, :count]
        found[start : start + BLOCK], scores[start : start + BLOCK] = (
            np.take_along_axis(values, best, axis=1) for values in (offered, table)
        )
    return found, scores


def _index(targets: ProjectedEmbeddings, *, exact: bool) -> Any:
    import faiss  # slow to import, and a small archive has no need of it

    size = _padded(targets.vectors[:1]).shape[1]
    if exact or len(targets) < MIN_TO_INDEX:
        index: Any = faiss.IndexFlatIP(size)
    else:
        lists = len(targets) // LIST_SIZE
        index = faiss.index_factory(size, f"IVF{lists},PQ{size // 2}x4fs", faiss.METRIC_INNER_PRODUCT)
        index.nprobe, index.cp.niter, index.pq.cp.niter = LISTS_SEARCHED, 6, 8
        chosen = np.linspace(0, len(targets) - 1, TRAINING_PER_LIST * lists).astype(int)
        index.train(_padded(targets.vectors[chosen]))
    for start in range(0, len(targets), BLOCK):
        index.add(_padded(targets.vectors[start : start + BLOCK]))
    return index


def _padded(vectors: Floats) -> Floats:
    """With zeros up to a multiple of four values, as the index's codes need."""
    return np.pad(vectors.astype(np.float32, copy=False), [(0, 0), (0, -vectors.shape[1] % 4)])
