"""From two voiceprints to a calibrated log-likelihood ratio that they are one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import Seconds
from earmark.numerics.plda import Projection, unit

LEAST_MATCH = 3.0  # the score from which two voices are said to sound like one person
LEAST_DISTANCE = 0.05  # no two recordings of a person have a smaller cosine distance
SESSION_SHORTNESS = 0.1  # another line and day add as much noise as this shortness does
COHORT_NEIGHBOURS = 5
TEMPER = 0.5  # the power of a likelihood ratio in a mean, which would otherwise follow the highest alone
BLOCK = 2048


class Voiceprinted(Protocol):
    """A side, a segment or a sample."""

    @property
    def voiceprint(self) -> Floats | None: ...

    @property
    def seconds(self) -> Seconds: ...


@dataclass(frozen=True)
class Calibration:
    """The weights of a logistic regression on a pair's cosine, its lack of speech and its likeness to the cohort."""

    scale: float
    offset: float
    lift: float = 0
    cohort_weight: float = 0
    cohort_floor: float = 0  # a voice that is unlike all of the cohort is unfamiliar, not rare, and gains no more
    stranger_density: float = 0.25  # the mean tempered likelihood ratio of strangers: 1 for a model that knows nothing

    def __call__(self, cosines: Floats, shortness: Floats) -> Floats:
        """Without the cohort's term, which `cohort_offsets` gives for each voiceprint."""
        ratios: Floats = self.scale * closeness(cosines) + self.lift * noisiness(shortness) + self.offset
        return ratios

    def cohort_offsets(self, likeness: Floats) -> Floats:
        return -self.cohort_weight * np.maximum(likeness, self.cohort_floor)


def closeness(cosines: Floats) -> Floats:
    """Strangers become rare very quickly as two voiceprints draw near, so the ratio follows the log distance."""
    return -np.log(np.maximum(1 - cosines, LEAST_DISTANCE))


def noisiness(shortness: Floats) -> Floats:
    """Little speech lowers a person's own cosines, so the same cosine then says more."""
    noise: Floats = np.log(SESSION_SHORTNESS + shortness)
    return noise


@dataclass(frozen=True)
class Points:
    """Projected voiceprints. The score of a and b is calibration(shared[a] . shared[b]) + own[a] + own[b]."""

    shared: Floats
    own: Floats
    shortness: Floats  # one over the seconds of speech
    calibration: Calibration | None = None

    @classmethod
    def stacked(cls, parts: Sequence["Points"]) -> "Points":
        shared, own, shortness = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("shared", "own", "shortness")
        )
        return cls(shared, own, shortness, parts[0].calibration)

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, which: Ints | Mask | slice) -> "Points":
        return Points(self.shared[which], self.own[which], self.shortness[which], self.calibration)

    def __setitem__(self, which: Ints, points: "Points") -> None:
        self.shared[which], self.own[which], self.shortness[which] = points.shared, points.own, points.shortness

    def shifted(self, offsets: Floats) -> "Points":
        """With `offsets` added to every score of each point."""
        return replace(self, own=self.own + offsets)

    def pooled(self) -> "Points":
        """One point for a voice, whose cosine is the mean of these voiceprints', the short ones counting less."""
        weights = 1 / (1 + 5 * self.shortness[None])
        weights /= weights.sum()
        return Points(weights @ self.shared, weights @ self.own, weights @ self.shortness, self.calibration)

    def scores(self, others: "Points") -> Floats:
        products: Floats = self.shared @ others.shared.T
        if self.calibration:
            products = self.calibration(products, self.shortness[:, None] + others.shortness)
        return products + self.own[:, None] + others.own

    def paired_scores(self, others: "Points") -> Floats:
        """The diagonal of `scores`."""
        products: Floats = np.vecdot(self.shared, others.shared)
        if self.calibration:
            products = self.calibration(products, self.shortness + others.shortness)
        return products + self.own + others.own


@dataclass(frozen=True)
class Scorer:
    """Projection, length normalisation, adaptive normalisation against a cohort, and calibration."""

    projection: Projection
    cohort: Floats  # (voice, dimension): other people's voiceprints, projected. It may be empty
    calibration: Calibration
    stretch_scale: float = 1  # these two calibrate a call's score from its stretches
    stretch_offset: float = 0
    single_threshold: float = LEAST_MATCH  # the score at which single linkage joins two sides

    def points_of(self, sides: Sequence[Voiceprinted]) -> Points:
        """Every one of `sides` must have a voiceprint."""
        return self.points(np.array([side.voiceprint for side in sides]), [side.seconds for side in sides])

    def points(self, voiceprints: Sequence[Floats] | Floats, seconds: Sequence[float] | Floats) -> Points:
        # Double precision, so that a voiceprint's point does not depend on its place among the others.
        vectors = unit(self.projection(np.array(voiceprints, float).reshape(-1, len(self.projection.mean))))
        parts = vectors, self.calibration.cohort_offsets(self.cohort_likeness(vectors)), 1 / np.maximum(seconds, 1)
        shared, own, shortness = (part.astype(np.float32) for part in parts)
        return Points(shared, own, shortness, self.calibration)

    def cohort_likeness(self, vectors: Floats) -> Floats:
        """Each unit vector's mean cosine to its nearest in the cohort: strangers score high where voices are dense."""
        likeness, cohort = np.zeros(len(vectors)), self._unit_cohort
        nearest = min(COHORT_NEIGHBOURS, len(cohort))
        for start in range(0, len(vectors) if nearest else 0, BLOCK):
            cosines = np.partition(vectors[start : start + BLOCK] @ cohort.T, -nearest, axis=1)
            likeness[start : start + BLOCK] = cosines[:, -nearest:].mean(axis=1)
        return likeness

    @cached_property
    def _unit_cohort(self) -> Floats:
        return unit(self.cohort.astype(float))
