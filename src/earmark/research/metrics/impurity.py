"""How well clusters of sides match true speakers, counted in sides."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats


@dataclass(frozen=True)
class EqualImpurity:
    impurity: float
    clusters: int


def impurities(speakers: Sequence[Hashable], clusters: Sequence[Hashable]) -> tuple[float, float]:
    """Cluster impurity (people mixed together) and speaker impurity (people split apart)."""
    largest_in_cluster: Counter[Hashable] = Counter()
    largest_of_speaker: Counter[Hashable] = Counter()
    for (speaker, cluster), count in Counter(zip(speakers, clusters, strict=True)).items():
        largest_in_cluster[cluster] = max(largest_in_cluster[cluster], count)
        largest_of_speaker[speaker] = max(largest_of_speaker[speaker], count)
    return 1 - largest_in_cluster.total() / len(speakers), 1 - largest_of_speaker.total() / len(speakers)


def impurity_curve(merges: Floats, sides: Sequence[tuple[str, int | None]]) -> Floats:
    """Rows of (cluster impurity, speaker impurity, clusters), before any merge and after each.

    `merges` is a SciPy linkage. Each side is a true speaker and its leaf there, or None if it has none.
    """
    members: dict[int, Counter[str]] = {}
    for number, (speaker, leaf) in enumerate(sides):
        members.setdefault(-1 - number if leaf is None else leaf, Counter())[speaker] += 1
    largest: Counter[str] = Counter()
    for cluster in members.values():
        largest |= cluster
    pure, together = sum(max(cluster.values()) for cluster in members.values()), largest.total()
    curve = [(pure, together, len(members))]
    for parent, pair in enumerate(merges[:, :2].astype(int).tolist(), len(merges) + 1):
        parts = [members.pop(child) for child in pair if child in members]
        if parts:
            members[parent] = merged = sum(parts, Counter[str]())
            pure += max(merged.values()) - sum(max(part.values()) for part in parts)
            for speaker, count in merged.items():
                together += max(count - largest[speaker], 0)
                largest[speaker] = max(largest[speaker], count)
        curve.append((pure, together, len(members)))
    counts = np.array(curve, float)
    return np.column_stack([1 - counts[:, :2] / len(sides), counts[:, 2]])


def equal_impurity(curve: Floats) -> EqualImpurity:
    """Where the two impurities cross, interpolated between the merges on either side."""
    gap = curve[:, 0] - curve[:, 1]
    return EqualImpurity(float(np.interp(0, gap, curve[:, 0])), round(np.interp(0, gap, curve[:, 2])))
