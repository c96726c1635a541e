"""The two-wire paper's diarizer: a self-organising map for each voice, competing for the frames."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Mask
from earmark.diarization.paper_resegmentation import FRAME_WEIGHT
from earmark.diarization.speaker_factors import principal_split
from earmark.numerics import hmm

GRID = 6, 10
RADII = (3.0, 2.0, 1.4, 1.0, 0.7, 0.5, 0.5)  # of the neighbourhood, epoch by epoch
FITTING_FRAMES = 4000
FIRST_SPLIT_FRAMES = 150
MAX_ROUNDS = 6


def som_clustering(features: Floats, costs: Floats) -> Mask:
    """Train a map on each voice's frames and give each frame to the map that distorts it less, until stable."""
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    second = principal_split(uniform_filter1d(features, FIRST_SPLIT_FRAMES, axis=0))
    for _ in range(MAX_ROUNDS):
        if min(second.sum(), (~second).sum()) < 2:
            break
        first_error, second_error = (
            _distances(features, fit_map(features[own])).min(axis=1) for own in (~second, second)
        )
        previous, second = second, hmm.viterbi(FRAME_WEIGHT * (first_error - second_error).clip(-10, 10), costs)
        if np.array_equal(previous, second):
            break
    return second


def fit_map(features: Floats) -> Floats:
    """The (cell, feature) codebook, by Kohonen's batch rule. It starts as a grid along the two principal directions."""
    features = features[:: max(1, len(features) // FITTING_FRAMES)]
    cells = np.indices(GRID).reshape(2, -1).T
    variances, directions = np.linalg.eigh(np.cov(features.T))
    sheet = (cells - cells.mean(axis=0)) / cells.std(axis=0) * np.sqrt(variances[-2:].clip(0))
    codebook: Floats = (features.mean(axis=0) + sheet @ directions[:, -2:].T).astype(np.float32)
    for radius in RADII:
        neighbourhood = (
            np.exp(-((cells[:, None] - cells) ** 2).sum(axis=2) / (2 * radius**2)).clip(1e-12).astype(np.float32)
        )
        pull = neighbourhood[_distances(features, codebook).argmin(axis=1)]
        codebook = pull.T @ features / pull.sum(axis=0)[:, None]
    return codebook


def _distances(features: Floats, codebook: Floats) -> Floats:
    """Squared distances to the cells, without the frame's own squared length, which is the same for all of them."""
    distances: Floats = (codebook**2).sum(axis=1) - 2 * features @ codebook.T
    return distances
