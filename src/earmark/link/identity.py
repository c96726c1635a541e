"""Keeping speakers' ids when an archive is linked again."""

import numpy as np

from earmark.core.arrays import Ints
from earmark.link.constraints import first_of_each


def carry_ids(clusters: Ints, previous: Ints, first_free: int) -> Ints:
    """A speaker id for each side, where `previous` is 0 for a side that had none.

    An old id goes to the cluster that holds most of its sides, and the older id wins a tie.
    The other clusters take new ids from `first_free` on, in order of appearance.
    """
    clusters, id_of, taken = first_of_each(clusters), [0] * len(clusters), set()
    for old, cluster in zip(*_by_overlap(previous, clusters), strict=True):
        if not id_of[cluster] and old not in taken:
            id_of[cluster] = old
            taken.add(old)
    ids = np.array(id_of, int)
    unnamed = (ids == 0) & (clusters == np.arange(len(clusters)))
    ids[unnamed] = first_free + np.arange(unnamed.sum())
    return ids[clusters]


def successors(previous: Ints, ids: Ints) -> dict[int, int]:
    """For each id that fell out of use, the one that most of its sides now have."""
    gone = ~np.isin(previous, ids)
    old, new = _by_overlap(previous[gone], ids[gone])
    return dict(zip(old[::-1], new[::-1], strict=True))


def _by_overlap(previous: Ints, labels: Ints) -> tuple[list[int], list[int]]:
    """The pairs of an old id and a label, those with the most sides first."""
    width = int(labels.max(initial=0)) + 1
    keys, counts = np.unique((previous.astype(int) * width + labels)[previous > 0], return_counts=True)
    old, label = np.divmod(keys[np.argsort(-counts, kind="stable")], width)
    return old.tolist(), label.tolist()
