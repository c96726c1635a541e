"""Three of the partitioning paper's confidence measures (section 2.2). `PaperDiarizer` adds the fourth, PLDA."""

import numpy as np

from earmark.audio.features import cepstra
from earmark.core.arrays import Floats, Mask
from earmark.diarization.paper_resegmentation import COMPONENTS, fit_to_call
from earmark.diarization.speaker_factors import HOP
from earmark.numerics.plda import unit

PAPER_MEASURES = ("bic", "plda", "cosine", "spread_ratio")
BIC_CEPSTRA = 12


def paper_measures(mel: Floats, stream: Floats, second: Mask) -> dict[str, float]:
    """`mel` and `second` cover the speech frames, and `stream` is their speaker factors."""
    steps = second[::HOP]
    if min(steps.sum(), (~steps).sum()) < 2:
        return {}
    sides = stream[~steps], stream[steps]
    first_mean, second_mean = (unit(side.mean(axis=0)) for side in sides)
    return {
        "bic": bic_gain(cepstra(mel, BIC_CEPSTRA), second),
        "cosine": float(first_mean @ second_mean),
        "spread_ratio": log_spread(stream) - sum(map(log_spread, sides)),
    }


def bic_gain(features: Floats, second: Mask) -> float:
    """Delta BIC per frame: a GMM for each side against one of twice the size for both, so that the penalties cancel."""
    apart = sum(fit_to_call(features[own]).log_likelihoods(features[own]).sum() for own in (~second, second))
    together = fit_to_call(features, 2 * COMPONENTS).log_likelihoods(features).sum()
    return float(apart - together) / len(features)


def log_spread(points: Floats) -> float:
    """The largest eigenvalue of the covariance over the median one; the smallest is too unstable."""
    eigenvalues = np.linalg.eigvalsh(np.cov(points.T))
    return float(np.log((eigenvalues[-1] + 1e-6) / (np.median(eigenvalues) + 0.01 * eigenvalues[-1] + 1e-6)))
