"""Keeping speakers' ids when an archive is linked again."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

import numpy as np

from earmark.arrays import Ints
from earmark.timeline import mask_from_runs


def carry_ids(clusters: Sequence[int], previous: Sequence[int | None], first_free: int) -> list[int]:
    """A speaker id for each side.

    An old id goes to the cluster that holds most of its sides, and the older id wins a tie.
    The other clusters take new ids from `first_free` on, in order of appearance.
    """
    shared = Counter((old, cluster) for cluster, old in zip(clusters, previous, strict=True) if old is not None)
    id_of: dict[int, int] = {}
    taken = set()
    for old, cluster in sorted(shared, key=lambda pair: (-shared[pair], pair)):
        if cluster not in id_of and old not in taken:
            id_of[cluster] = old
            taken.add(old)
    id_of.update(zip([cluster for cluster in dict.fromkeys(clusters) if cluster not in id_of], count(first_free)))
    return [id_of[cluster] for cluster in clusters]


def matching_sides(sides: Sequence[Ints], earlier: Sequence[Ints]) -> list[int | None]:
    """For each side of a call that was split again, the earlier side that it covers. Both are lists of spans."""
    matches: list[int | None] = [None] * len(sides)
    if sides and earlier:
        from scipy.optimize import linear_sum_assignment  # slow to import, and a search has no need of it

        frames = max(int(spans.max()) for spans in [*sides, *earlier])
        masks = np.array([mask_from_runs(spans, frames) for spans in [*sides, *earlier]], np.float32)
        shared = masks[: len(sides)] @ masks[len(sides) :].T
        for new, old in zip(*linear_sum_assignment(shared, maximize=True), strict=True):
            matches[new] = int(old) if shared[new, old] else None
    return matches
