"""The partitioning paper's resegmentations, on per-call mixtures of MFCCs. `second` labels speech frames."""

import numpy as np
from scipy.special import softmax

from earmark.core.arrays import Floats, Ints, Mask
from earmark.numerics import hmm
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.gmm import Gmm, fit_gmm

COMPONENTS = 32
FITTING_FRAMES = 4000
FRAME_WEIGHT = 0.1  # frames overlap, so each is worth much less than an independent observation
SWITCH_COST, PAUSE_SWITCH_COST = 8.0, 1.5
RELEVANCE = 16.0
LONGEST_SEGMENT = 200


def switch_costs(frames: Ints) -> Floats:
    """The HMM's transition cost at each speech frame. Speakers change far more often across a pause."""
    return np.where(np.diff(frames, prepend=-2) > 1, PAUSE_SWITCH_COST, SWITCH_COST)


def fit_to_call(features: Floats, size: int = COMPONENTS) -> Gmm:
    """A mixture of `size`, or a smaller one if there are too few frames to fit it."""
    return fit_gmm(features[:: max(1, len(features) // FITTING_FRAMES)], min(size, len(features) // 20))


def viterbi_resegment(features: Floats, second: Mask, costs: Floats, rounds: int = 2) -> Mask:
    for _ in range(rounds):
        if second.all() or not second.any():
            break
        first_score, second_score = (fit_to_call(features[own]).log_likelihoods(features) for own in (~second, second))
        second = hmm.viterbi(FRAME_WEIGHT * (second_score - first_score).clip(-10, 10), costs)
    return second


def soft_cluster(features: Floats, second: Mask, costs: Floats, rounds: int = 5) -> Mask:
    """Soft clustering (Kenny, Reynolds and Castaldo, 2010): fixed segments get posteriors for the two speakers."""
    cuts = np.flatnonzero(np.diff(second, prepend=~second[0]) | (costs < SWITCH_COST))
    starts = cut_evenly(cuts, len(second), LONGEST_SEGMENT)
    shared = fit_to_call(features)
    statistics = BaumWelchStatistics.from_segments(shared, np.split(features, starts[1:]))
    counts, sums = statistics.counts.repeat(features.shape[1], axis=1), statistics.stacked_sums
    belief: Floats = np.column_stack([~second[starts], second[starts]]).astype(np.float32)
    for _ in range(rounds):
        shifts = belief.T @ sums / (belief.T @ counts + RELEVANCE)  # MAP means, less the shared ones
        # A GMM that is fitted to one call gives each voice components of its own, so the weights are adapted too.
        weights = belief.T @ statistics.counts + RELEVANCE * len(shared.weights) * shared.weights
        scores = sums @ shifts.T - counts @ (shifts**2).T / 2
        scores += statistics.counts @ np.log(weights / weights.sum(axis=1, keepdims=True)).T
        belief = softmax(FRAME_WEIGHT * scores + np.log(belief.mean(axis=0) + 1e-9), axis=1)
    labels: Mask = np.repeat(belief[:, 1] > 0.5, np.diff(starts, append=len(second)))
    return labels


def cut_evenly(starts: Ints, end: int, longest: int) -> Ints:
    """More starts, so that no segment is longer than `longest`."""
    spans = zip(starts, [*starts[1:], end], strict=True)
    return np.concatenate([np.linspace(a, b, -((a - b) // longest), endpoint=False, dtype=int) for a, b in spans])
