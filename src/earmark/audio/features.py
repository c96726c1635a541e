"""Features made from log mel energies: MFCCs, deltas and feature warping."""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from earmark.core.arrays import Floats


def cepstra(mel: Floats, count: int) -> Floats:
    """The first `count` MFCCs, C0 included, of log mel energies."""
    return mel @ fft.dct(np.eye(mel.shape[1], dtype=np.float32), norm="ortho")[:, :count]


def with_deltas(features: Floats) -> Floats:
    """Append each feature's least-squares slope over five frames."""
    padded = np.pad(features, ((2, 2), (0, 0)), "edge")
    slope = (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10
    return np.hstack([features, slope])


def warp(features: Floats, window: int = 300) -> Floats:
    """Map each value's rank among its `window` neighbours to a standard normal quantile.

    Pelecanos and Sridharan (2001). Near either end the window stops sliding.
    """
    window = min(window, len(features))
    half, positions = window // 2, len(features) - window + 1
    rank = np.zeros(features.shape, np.uint16)
    for shift in range(window):
        rank[half : half + positions] += features[shift : shift + positions] < features[half : half + positions]
        rank[:half] += features[shift] < features[:half]
        rank[half + positions :] += features[positions - 1 + shift] < features[half + positions :]
    warped: Floats = ndtri((np.arange(window) + 0.5) / window).astype(np.float32)[rank]
    return warped
