"""Names for the array types that pass between stages, and a few operations that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`counts[0]` integers from `starts[0]` up, then `counts[1]` from `starts[1]`, and so on."""
    joined: Ints = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
    return joined


def distinct_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """In order. No value may be negative."""
    bits = int(second.max(initial=0)).bit_length()
    keys = np.sort(first.astype(np.int64) << bits | second)
    keys = np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
    return keys >> bits, keys & ((1 << bits) - 1)


def distinct_edges(first: Ints, second: Ints) -> Ints:
    """(2, edge): as `distinct_pairs`, for pairs of two different values in either order. The lower comes first."""
    lower, higher = distinct_pairs(np.minimum(first, second), np.maximum(first, second))
    return np.array([lower, higher]).compress(lower != higher, axis=1)


def column_quantiles(values: Floats, share: float) -> Floats:
    """As `np.quantile` along the first axis. Sorting contiguous rows is vectorised, and several times as quick."""
    ordered, place = np.sort(np.ascontiguousarray(values.T)), share * (len(values) - 1)
    low, high = ordered[:, int(place)], ordered[:, int(np.ceil(place))]
    return low + (high - low) * (place % 1)
