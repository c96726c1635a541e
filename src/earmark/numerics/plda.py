"""Linear models of how vectors vary within and between speakers: LDA, WCCN and PLDA."""

from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats


@dataclass(frozen=True)
class ClassStatistics:
    """All that the models need of labelled vectors. Those of different speakers add up."""

    counts: Floats  # (speaker,)
    means: Floats  # (speaker, dimension)
    within: Floats  # (dimension, dimension): scatter about the speakers' own means

    @classmethod
    def from_vectors(cls, vectors: Floats, labels: np.ndarray) -> ClassStatistics:
        _, speaker, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.zeros((len(counts), vectors.shape[1]))
        np.add.at(sums, speaker, vectors)
        means = sums / counts[:, None]
        residuals = vectors - means[speaker]
        return cls(counts.astype(float), means, residuals.T @ residuals)

    def __add__(self, other: ClassStatistics) -> ClassStatistics:
        return ClassStatistics(
            np.concatenate([self.counts, other.counts]),
            np.concatenate([self.means, other.means]),
            self.within + other.within,
        )

    @property
    def mean(self) -> Floats:
        mean: Floats = self.means.mean(axis=0)
        return mean

    @property
    def within_covariance(self) -> Floats:
        covariance: Floats = self.within / (self.counts.sum() - len(self.counts))
        return covariance

    @property
    def between_covariance(self) -> Floats:
        centred = self.means - self.mean
        return centred.T @ centred / len(centred)


@dataclass(frozen=True)
class Projection:
    mean: Floats
    matrix: Floats  # (dimension, output dimension)

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.mean) @ self.matrix


def unit(vectors: Floats) -> Floats:
    """Length normalisation along the last axis."""
    normalised: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return normalised


def shrunk(covariance: Floats, amount: float) -> Floats:
    """Shrink a covariance towards a multiple of the identity, since an estimate from few speakers overfits."""
    sphere: Floats = np.eye(len(covariance)) * np.trace(covariance) / len(covariance)
    return (1 - amount) * covariance + amount * sphere


def fit_wccn(statistics: ClassStatistics, shrinkage: float = 0) -> Projection:
    """Make the within-speaker covariance the identity."""
    return Projection(statistics.mean, whitener(shrunk(statistics.within_covariance, shrinkage)))


def fit_lda(statistics: ClassStatistics, rank: int, shrinkage: float = 0) -> Projection:
    """LDA followed by WCCN: the directions that best tell speakers apart, each of unit spread within one."""
    _, matrix = _diagonalise(statistics.between_covariance, shrunk(statistics.within_covariance, shrinkage))
    return Projection(statistics.mean, matrix[:, :rank])


@dataclass(frozen=True)
class Plda:
    """v = mean + voices y + e, with y standard normal and shared by a speaker, and e ~ N(0, noise)."""

    mean: Floats
    voices: Floats  # (dimension, rank)
    noise: Floats  # (dimension, dimension)

    @classmethod
    def from_scatter(cls, statistics: ClassStatistics, rank: int) -> Plda:
        within = statistics.within_covariance
        spreads, matrix = _diagonalise(statistics.between_covariance, within)
        return cls(statistics.mean, within @ matrix[:, :rank] * np.sqrt(spreads[:rank].clip(1e-9)), within)

    def improved(self, statistics: ClassStatistics) -> Plda:
        """One step of EM."""
        counts, means = statistics.counts[:, None], statistics.means - self.mean
        weighted = np.linalg.solve(self.noise, self.voices)
        # In this basis every speaker's posterior covariance is diagonal.
        gains, basis = np.linalg.eigh(self.voices.T @ weighted)
        variances = 1 / (1 + counts * gains)
        factors = counts * means @ weighted @ basis * variances
        cross = (counts * means).T @ factors
        second = (counts * factors).T @ factors + np.diag((counts * variances).sum(axis=0))
        voices = np.linalg.solve(second, cross.T).T
        noise = (statistics.within + (counts * means).T @ means - voices @ cross.T) / counts.sum()
        return Plda(self.mean, voices, (noise + noise.T) / 2)

    def diagonalised(self) -> tuple[Projection, Floats]:
        """The space in which the noise is white, and the speakers' variance along each of its axes."""
        spreads, matrix = _diagonalise(self.voices @ self.voices.T, self.noise)
        rank = self.voices.shape[1]
        return Projection(self.mean, matrix[:, :rank]), spreads[:rank].clip(0)


def fit_plda(statistics: ClassStatistics, rank: int, iterations: int = 10) -> Plda:
    plda = Plda.from_scatter(statistics, rank)
    for _ in range(iterations):
        plda = plda.improved(statistics)
    return plda


def likelihood_ratio_terms(points: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """Split PLDA's log-likelihood ratio so that score(a, b) = vectors[a] . vectors[b] + offsets[a] + offsets[b].

    `points` and `spreads` are in the space of `Plda.diagonalised`.
    """
    constant = (np.log1p(spreads) - np.log1p(2 * spreads) / 2).sum()
    offsets = constant / 2 - points**2 @ (spreads**2 / (2 * (1 + spreads) * (1 + 2 * spreads)))
    return points * np.sqrt(spreads / (1 + 2 * spreads)), offsets


def whitener(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _diagonalise(between: Floats, within: Floats) -> tuple[Floats, Floats]:
    whitening = whitener(within)
    spreads, directions = np.linalg.eigh(whitening.T @ between @ whitening)
    return spreads[::-1], whitening @ directions[:, ::-1]
