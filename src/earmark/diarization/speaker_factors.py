"""The partitioning paper's diarizer (section 2.1): a stream of speaker factors, split in two."""

from dataclasses import dataclass

import numpy as np

from earmark.audio.features import cepstra, with_deltas
from earmark.core.arrays import Floats, Mask
from earmark.core.track import Track
from earmark.numerics import hmm
from earmark.numerics.factors import FactorModel
from earmark.numerics.plda import Projection, shrunk

CEPSTRA = 19
HOP, WINDOW_HOPS = 10, 10  # a one-second window, ten times a second
STEP_WEIGHT, SWITCH_COST = 0.3, 2.0
SHRINKAGE = 0.9  # of the covariances, which is strong because a call has only one independent window a second
MAX_ROUNDS = 10


def factor_features(mel: Floats) -> Floats:
    """19 MFCCs with C0, and deltas. They are not normalised, since within a call the line tells the sides apart too."""
    return with_deltas(cepstra(mel, CEPSTRA))


@dataclass(frozen=True)
class SpeakerSpace:
    """Eigenvoices, and the LDA and WCCN that follow them."""

    model: FactorModel
    projection: Projection

    def stream(self, track: Track, speech: Mask) -> Floats:
        """(step, factor): a vector for every HOP frames of speech."""

        def compute() -> Floats:
            return self.projection(
                self.model.sliding_factors(factor_features(track.speech_mel(speech)), HOP, WINDOW_HOPS)
            )

        return track.remember((id(self), np.packbits(speech).tobytes()), compute)


def principal_split(stream: Floats, axis: int = 0) -> Mask:
    """A split along the first principal direction, or a later one, refined by k-means."""
    centred = stream - stream.mean(axis=0)
    second: Mask = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1 - axis] > 0
    for _ in range(MAX_ROUNDS):
        if second.all() or not second.any():
            break
        first_mean, second_mean = centred[~second].mean(axis=0), centred[second].mean(axis=0)
        second = (centred - (first_mean + second_mean) / 2) @ (second_mean - first_mean) > 0
    return second


def core_segmentation(stream: Floats, second: Mask) -> Mask:
    """Fit a Gaussian to each speaker and decode by Viterbi, until nothing changes."""
    for _ in range(MAX_ROUNDS):
        if min(second.sum(), (~second).sum()) < 2:
            break
        evidence = _log_densities(stream, stream[second]) - _log_densities(stream, stream[~second])
        previous, second = second, hmm.viterbi(STEP_WEIGHT * evidence, SWITCH_COST)
        if np.array_equal(previous, second):
            break
    return second


def _log_densities(points: Floats, examples: Floats) -> Floats:
    root = np.linalg.cholesky(shrunk(np.cov(examples.T), SHRINKAGE) + 1e-6 * np.eye(points.shape[1]))
    whitened = (points - examples.mean(axis=0)) @ np.linalg.inv(root).T
    densities: Floats = -(whitened**2).sum(axis=1) / 2 - np.log(np.diag(root)).sum()
    return densities
