"""From two voiceprints to a calibrated log-likelihood ratio that they are one person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Floats, Ints, Mask
from earmark.numerics.plda import Projection, likelihood_ratio_terms, unit
from earmark.results import Side

LEAST_GAP = 0.05  # no two recordings of a person come nearer than this share of the way to a stranger
CAUTION, RARITY = 1.5, 2.5  # the most that any model is given


@dataclass(frozen=True)
class Calibration:
    """From a raw score and the two voiceprints' shortness to a log-likelihood ratio.

    Strangers become rare very quickly as two voiceprints draw near, so the ratio follows the logarithm
    of their distance, not the score itself. Little speech lowers a person's own scores (`lift` allows
    for that) and proves less either way (`damping`).
    """

    stranger: float  # the typical raw score of two people
    identical: float  # and of a voiceprint with itself
    scale: float = 1
    offset: float = 0
    lift: float = 0
    damping: float = 0

    def __call__(self, raw: Floats, shortness: Floats) -> Floats:
        closeness = -np.log(np.maximum((self.identical - raw) / (self.identical - self.stranger), LEAST_GAP))
        ratios: Floats = (self.scale * closeness + self.offset + self.lift * shortness) / (1 + self.damping * shortness)
        return ratios


@dataclass(frozen=True)
class Points:
    """Voiceprints made ready, so that the raw score of a and b is shared[a] . shared[b] + own[a] + own[b]."""

    shared: Floats
    own: Floats
    shortness: Floats  # one over the seconds of speech
    calibration: Calibration | None = None
    handicap: Floats | None = None  # taken off each one's calibrated scores

    @classmethod
    def stacked(cls, parts: Sequence["Points"]) -> "Points":
        shared, own, shortness = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("shared", "own", "shortness")
        )
        return cls(shared, own, shortness, parts[0].calibration)

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, which: Ints | Mask | slice) -> "Points":
        handicap = None if self.handicap is None else self.handicap[which]
        return Points(self.shared[which], self.own[which], self.shortness[which], self.calibration, handicap)

    def __setitem__(self, which: Ints, points: "Points") -> None:
        self.shared[which], self.own[which], self.shortness[which] = points.shared, points.own, points.shortness
        if self.handicap is not None:
            self.handicap[which] = points.handicap

    def pooled(self) -> "Points":
        """One point for a voice, whose raw score is the mean of these voiceprints', the short ones counting less."""
        weights = 1 / (1 + 5 * self.shortness[None])
        weights /= weights.sum()
        return Points(weights @ self.shared, weights @ self.own, weights @ self.shortness, self.calibration)

    def raw_scores(self, others: "Points") -> Floats:
        return self.shared @ others.shared.T + self.own[:, None] + others.own

    def scores(self, others: "Points") -> Floats:
        scores = self.raw_scores(others)
        if self.calibration:
            scores = self.calibration(scores, self.shortness[:, None] + others.shortness)
        if self.handicap is not None and others.handicap is not None:
            scores -= self.handicap[:, None] + others.handicap
        return scores

    def paired_scores(self, others: "Points") -> Floats:
        """The diagonal of `scores`."""
        scores: Floats = np.vecdot(self.shared, others.shared) + self.own + others.own
        if self.calibration:
            scores = self.calibration(scores, self.shortness + others.shortness)
        if self.handicap is not None and others.handicap is not None:
            scores -= self.handicap + others.handicap
        return scores


@dataclass(frozen=True)
class Scorer:
    """Whitening, length normalisation, PLDA and calibration."""

    whitening: Projection
    plda: Projection
    spreads: Floats
    calibration: Calibration | None = None
    stretch_scale: float = 1  # these two calibrate a call's score from its stretches
    stretch_offset: float = 0
    threshold: float = 0  # the least mean score at which clusters ever join
    single_threshold: float = 0  # the same for their best score, which needs a higher bar
    caution: float = CAUTION  # how much more two lone sides need, in a large archive
    rarity: float = RARITY  # one stranger in n scores log(n) less this

    @classmethod
    def from_whitening(cls, whitening: Projection) -> "Scorer":
        """On unit vectors, PLDA with one spread for every axis is an affine function of the cosine."""
        size = whitening.matrix.shape[1]
        return cls(whitening, Projection(np.zeros(size), np.eye(size)), np.ones(size))

    def points_of(self, sides: Sequence[Side]) -> Points:
        """Every one of `sides` must have a voiceprint."""
        return self.points(np.array([side.voiceprint for side in sides]), [side.seconds for side in sides])

    def points(self, voiceprints: Sequence[Floats] | Floats, seconds: Sequence[float] | Floats) -> Points:
        # Double precision, so that a voiceprint's point does not depend on its place among the others.
        vectors = np.array(voiceprints, float).reshape(-1, len(self.whitening.mean))
        shared, own = likelihood_ratio_terms(self.plda(unit(self.whitening(vectors))), self.spreads.astype(float))
        parts = shared, own, 1 / np.maximum(seconds, 1)
        shared, own, shortness = (part.astype(np.float32) for part in parts)
        return Points(shared, own, shortness, self.calibration)
