"""From two voiceprints to a calibrated log-likelihood ratio that they are one person."""

from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Ints
from earmark.numerics.plda import Projection, likelihood_ratio_terms, unit


@dataclass(frozen=True)
class Points:
    """Voiceprints made ready, so that score(a, b) = shared[a] . shared[b] + own[a] + own[b]."""

    shared: Floats
    own: Floats

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, which: Ints | slice) -> "Points":
        return Points(self.shared[which], self.own[which])

    def scores(self, others: "Points") -> Floats:
        return self.shared @ others.shared.T + self.own[:, None] + others.own


@dataclass(frozen=True)
class Scorer:
    """Whitening, length normalisation, PLDA, and an affine calibration."""

    whitening: Projection
    plda: Projection
    spreads: Floats
    scale: float = 1
    offset: float = 0
    threshold: float = 0  # clusters join while their mean score is above this
    single_threshold: float = 0  # the same for their best score, which needs a higher bar

    def points(self, voiceprints: Floats) -> Points:
        shared, own = likelihood_ratio_terms(self.plda(unit(self.whitening(voiceprints))), self.spreads)
        return Points(shared * np.sqrt(self.scale), own * self.scale + self.offset / 2)

    def score(self, first: Floats, second: Floats) -> float:
        points = self.points(np.array([first, second]))
        return float(points.scores(points)[0, 1])
