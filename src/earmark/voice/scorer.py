"""From two voiceprints to a calibrated log-likelihood ratio that they are one person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.timeline import Seconds
from earmark.numerics.plda import Projection, unit

MIN_MATCH = 3.0  # the score from which two voices are said to sound like one person
MIN_DISTANCE = 0.05  # a floor on the cosine distance, since two separate recordings of a person are never nearer
SESSION_NOISE = 0.1  # the noise of another line and day, in the units of `inverse_duration`
COHORT_NEIGHBOURS = 5
RATIO_EXPONENT = 0.5  # likelihood ratios are averaged at this power, or the mean would be that of the highest alone
BLOCK = 2048


class Voiceprinted(Protocol):
    """A side, a segment or a sample."""

    @property
    def voiceprint(self) -> Floats | None: ...

    @property
    def seconds(self) -> Seconds: ...


@dataclass(frozen=True)
class Calibration:
    """The weights of a logistic regression on a pair's cosine, its duration and its similarity to the cohort."""

    scale: float
    offset: float
    duration_weight: float = 0
    cohort_weight: float = 0
    cohort_floor: float = 0  # a floor on that similarity, so that a voice gains nothing from being unlike any known one
    # The mean of strangers' likelihood ratios at RATIO_EXPONENT. It is 1 for a useless model.
    stranger_density: float = 0.25

    def __call__(self, cosines: Floats, inverse_duration: Floats) -> Floats:
        """The log-likelihood ratio before normalisation. `cohort_offsets` gives that term for each voiceprint."""
        ratios: Floats = (
            self.scale * negative_log_distance(cosines)
            + self.duration_weight * duration_term(inverse_duration)
            + self.offset
        )
        return ratios

    def cohort_offsets(self, similarity: Floats) -> Floats:
        return -self.cohort_weight * np.maximum(similarity, self.cohort_floor)


def negative_log_distance(cosines: Floats) -> Floats:
    """The calibration's main term. Strangers become rare very quickly as the distance shrinks, so it is a logarithm."""
    return -np.log(np.maximum(1 - cosines, MIN_DISTANCE))


def duration_term(inverse_duration: Floats) -> Floats:
    """The calibration's duration term.

    Short segments of one person have lower cosines, so a given cosine means more.
    """
    noise: Floats = np.log(SESSION_NOISE + inverse_duration)
    return noise


@dataclass(frozen=True)
class ProjectedEmbeddings:
    """Voiceprints that are ready to score.

    The score of a and b is calibration(vectors[a] . vectors[b]) + offsets[a] + offsets[b].
    """

    vectors: Floats  # (embedding, dimension)
    offsets: Floats  # what score normalisation adds to every score of each
    inverse_duration: Floats  # one over the seconds of speech
    calibration: Calibration | None = None

    @classmethod
    def stacked(cls, parts: Sequence[ProjectedEmbeddings]) -> ProjectedEmbeddings:
        vectors, offsets, inverse_duration = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("vectors", "offsets", "inverse_duration")
        )
        return cls(vectors, offsets, inverse_duration, parts[0].calibration)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, which: Ints | Mask | slice) -> ProjectedEmbeddings:
        return ProjectedEmbeddings(
            self.vectors[which], self.offsets[which], self.inverse_duration[which], self.calibration
        )

    def __setitem__(self, which: Ints, embeddings: ProjectedEmbeddings) -> None:
        self.vectors[which], self.offsets[which], self.inverse_duration[which] = (
            embeddings.vectors,
            embeddings.offsets,
            embeddings.inverse_duration,
        )

    def shifted(self, offsets: Floats) -> ProjectedEmbeddings:
        """A copy with `offsets` added to every score of each embedding."""
        return replace(self, offsets=self.offsets + offsets)

    def pooled(self) -> ProjectedEmbeddings:
        """One embedding for a voice: a mean of these, in which the short ones count less."""
        weights = 1 / (1 + 5 * self.inverse_duration[None])
        weights /= weights.sum()
        return ProjectedEmbeddings(
            weights @ self.vectors, weights @ self.offsets, weights @ self.inverse_duration, self.calibration
        )

    def scores(self, others: ProjectedEmbeddings) -> Floats:
        products: Floats = self.vectors @ others.vectors.T
        if self.calibration:
            products = self.calibration(products, self.inverse_duration[:, None] + others.inverse_duration)
        return products + self.offsets[:, None] + others.offsets

    def paired_scores(self, others: ProjectedEmbeddings) -> Floats:
        """The diagonal of `scores`."""
        products: Floats = np.vecdot(self.vectors, others.vectors)
        if self.calibration:
            products = self.calibration(products, self.inverse_duration + others.inverse_duration)
        return products + self.offsets + others.offsets


@dataclass(frozen=True)
class Scorer:
    """Projection, length normalisation, adaptive normalisation against a cohort, and calibration."""

    projection: Projection
    cohort: Floats  # (voice, dimension): other people's voiceprints, projected. It may be empty
    calibration: Calibration
    segment_scale: float = 1  # this and the offset calibrate a call's score from its segments
    segment_offset: float = 0
    single_threshold: float = MIN_MATCH  # the score at which single linkage joins two sides

    def project_all(self, sides: Sequence[Voiceprinted]) -> ProjectedEmbeddings:
        """Every one of `sides` must have a voiceprint."""
        return self.project(np.array([side.voiceprint for side in sides]), [side.seconds for side in sides])

    def project(self, voiceprints: Sequence[Floats] | Floats, seconds: Sequence[float] | Floats) -> ProjectedEmbeddings:
        # Double precision, so that the rounding of a voiceprint does not depend on its place in the batch.
        vectors = unit(self.projection(np.array(voiceprints, float).reshape(-1, len(self.projection.mean))))
        parts = vectors, self.calibration.cohort_offsets(self.top_cohort_mean(vectors)), 1 / np.maximum(seconds, 1)
        vectors, offsets, inverse_duration = (part.astype(np.float32) for part in parts)
        return ProjectedEmbeddings(vectors, offsets, inverse_duration, self.calibration)

    def top_cohort_mean(self, vectors: Floats) -> Floats:
        """Each unit vector's mean cosine to its nearest in the cohort, as in adaptive S-norm."""
        similarity, cohort = np.zeros(len(vectors)), self._unit_cohort
        nearest = min(COHORT_NEIGHBOURS, len(cohort))
        for start in range(0, len(vectors) if nearest else 0, BLOCK):
            cosines = np.partition(vectors[start : start + BLOCK] @ cohort.T, -nearest, axis=1)
            similarity[start : start + BLOCK] = cosines[:, -nearest:].mean(axis=1)
        return similarity

    @cached_property
    def _unit_cohort(self) -> Floats:
        return unit(self.cohort.astype(float))
