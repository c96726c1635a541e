"""PLDA on i-vectors. It is the partitioning paper's score, and it gives the projection for our own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats
from earmark.numerics.plda import Projection, likelihood_ratio_terms, unit
from earmark.voice.scorer import ProjectedEmbeddings

RANK = 240


@dataclass(frozen=True)
class PldaScorer:
    """Whitening, length normalisation and PLDA, with no calibration."""

    whitening: Projection
    plda: Projection
    spreads: Floats

    def project(self, voiceprints: Sequence[Floats] | Floats) -> ProjectedEmbeddings:
        vectors = np.array(voiceprints, float).reshape(-1, len(self.whitening.mean))
        vectors, offsets = likelihood_ratio_terms(self.plda(unit(self.whitening(vectors))), self.spreads.astype(float))
        return ProjectedEmbeddings(vectors, offsets, np.zeros(len(offsets)))

    def projection(self, mean: Floats) -> Projection:
        """The projection onto PLDA's first axes, each weighted by the between-speaker share of its variance."""
        gains = np.sqrt(self.spreads / (1 + self.spreads))
        return Projection(mean, self.whitening.matrix @ (self.plda.matrix * gains)[:, :RANK])
