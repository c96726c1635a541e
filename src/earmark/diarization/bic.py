"""The partitioning paper's baseline: cut at BIC change points, then merge segments until two are left."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from earmark.core.arrays import Floats, Ints, Mask

STEP, REACH = 10, 10  # frames between candidate changes; steps compared on each side of one
MAX_SEGMENTS = 400
PENALTY = 1.0
PRIOR_FRAMES = 10  # covariances are smoothed with this many frames of the call's, so that none is singular


def bic_clustering(features: Floats, pauses: Ints) -> Mask:
    """Whether each frame is the second speaker's. `pauses` are the frames that follow a silence."""
    # With a constant first column, one matrix holds a segment's count, sums and products.
    whitened = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    terms = np.column_stack([np.ones(len(features)), whitened])
    starts = np.union1d(pauses, _change_points(terms))
    starts = starts[np.diff(starts, append=len(features)) >= 3 * STEP]
    starts = np.union1d([0], starts[:: len(starts) // MAX_SEGMENTS + 1]).astype(int)
    clusters = agglomerate(np.array([part.T @ part for part in np.split(terms, starts[1:])]), 2)
    labels: Mask = np.repeat(clusters != clusters[0], np.diff(starts, append=len(features)))
    return labels


def delta_bic(first: Floats, second: Floats) -> Floats:
    """How much better two full-covariance Gaussians explain two segments than one does."""
    size = first.shape[-1] - 1
    both = first + second
    penalty = PENALTY * size * (size + 3) / 4 * np.log(both[..., 0, 0])
    difference: Floats = _misfit(both) - _misfit(first) - _misfit(second) - penalty
    return difference


def agglomerate(moments: Floats, count: int) -> Ints:
    """Merge the pair with the lowest BIC difference until `count` clusters remain."""
    moments, clusters = moments.copy(), np.arange(len(moments))
    costs = np.full((len(moments),) * 2, np.inf)
    for row in range(1, len(moments)):
        costs[row, :row] = costs[:row, row] = delta_bic(moments[row], moments[:row])
    for _ in range(len(moments) - count):
        kept, gone = divmod(int(costs.argmin()), len(costs))
        moments[kept] += moments[gone]
        clusters[clusters == gone] = kept
        costs[gone] = costs[:, gone] = np.inf
        others = np.setdiff1d(clusters, [kept])
        costs[kept, others] = costs[others, kept] = delta_bic(moments[kept], moments[others])
    return clusters


def _change_points(terms: Floats) -> Ints:
    steps = terms[: len(terms) // STEP * STEP].reshape(-1, STEP, terms.shape[1])
    if len(steps) <= 2 * REACH:
        return np.zeros(0, int)
    running = (steps.transpose(0, 2, 1) @ steps).cumsum(axis=0)
    windows = running[REACH:] - running[:-REACH]
    scores = delta_bic(windows[:-REACH], windows[REACH:])
    return (np.flatnonzero(scores == maximum_filter1d(scores, REACH + 1)) + REACH + 1) * STEP


def _misfit(moments: Floats) -> Floats:
    """The negative log-likelihood under a Gaussian, less a constant: frames times half the log-determinant."""
    counts, sums = moments[..., :1, :1], moments[..., :1, 1:]
    scatter = moments[..., 1:, 1:] - sums.swapaxes(-1, -2) * sums / counts
    covariance = (scatter + PRIOR_FRAMES * np.eye(scatter.shape[-1])) / (counts + PRIOR_FRAMES)
    misfit: Floats = counts[..., 0, 0] * np.linalg.slogdet(covariance)[1] / 2
    return misfit
