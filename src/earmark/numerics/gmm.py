"""Gaussian mixtures with diagonal covariances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.core.arrays import Floats, Ints

BLOCK_FRAMES = 1024
VARIANCE_FLOOR = 0.01  # of the data's variance
TINY = 1e-6


@dataclass(frozen=True)
class Moments:
    """Posterior-weighted sums over frames. Those of disjoint frames add up."""

    counts: Floats  # (component,)
    sums: Floats  # (component, feature)
    squares: Floats  # (component, feature)
    log_likelihood: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.counts + other.counts,
            self.sums + other.sums,
            self.squares + other.squares,
            self.log_likelihood + other.log_likelihood,
        )


@dataclass(frozen=True)
class Gmm:
    weights: Floats  # (component,)
    means: Floats  # (component, feature)
    variances: Floats  # (component, feature)

    @classmethod
    def from_moments(cls, moments: Moments) -> Gmm:
        """The M step."""
        counts, total = moments.counts[:, None] + TINY, moments.counts.sum()
        overall = moments.squares.sum(axis=0) / total - (moments.sums.sum(axis=0) / total) ** 2
        means = moments.sums / counts
        variances = np.maximum(moments.squares / counts - means**2, VARIANCE_FLOOR * overall + TINY)
        return cls(*(part.astype(np.float32) for part in (counts[:, 0] / counts.sum(), means, variances)))

    def posteriors(self, features: Floats) -> tuple[Floats, Floats]:
        """(frame, component) responsibilities, and each frame's log-likelihood."""
        scores = self._log_densities(features)
        best = scores.max(axis=1, keepdims=True)
        scores -= best
        # Clipping keeps denormal numbers, which are slow, out of the products that follow.
        np.exp(np.maximum(scores, -30, out=scores), out=scores)
        total = scores.sum(axis=1, keepdims=True)
        scores /= total
        return scores, (best + np.log(total))[:, 0]

    def top_posteriors(self, features: Floats, count: int) -> tuple[Ints, Floats]:
        """Each frame's `count` likeliest components, best first, and their responsibilities among themselves."""
        top = np.empty((len(features), min(count, len(self.weights))), np.int32)
        best = np.empty(top.shape, np.float32)
        for block, components, densities in zip(_blocks(features), _blocks(top), _blocks(best), strict=True):
            scores, rows = self._log_densities(block), np.arange(len(block))
            for rank in range(top.shape[1]):  # for so few components, repeated argmax is quicker than a partition
                components[:, rank] = chosen = scores.argmax(axis=1)
                densities[:, rank], scores[rows, chosen] = scores[rows, chosen], -np.inf
        shares = np.exp(np.maximum(best - best[:, :1], -30))
        return top, shares / shares.sum(axis=1, keepdims=True)

    def log_likelihoods(self, features: Floats) -> Floats:
        return np.concatenate([self.posteriors(block)[1] for block in _blocks(features)])

    def counts_and_sums(self, features: Floats) -> tuple[Floats, Floats]:
        """The zeroth- and first-order statistics. Adapting only the means does not need the squares of `moments`."""
        counts, sums = np.zeros_like(self.weights), np.zeros_like(self.means)
        for block in _blocks(features):
            shares = self.posteriors(block)[0]
            counts += shares.sum(axis=0)
            sums += shares.T @ block
        return counts, sums

    def moments(self, features: Floats) -> Moments:
        """The E step."""
        total = Moments(np.zeros(self.weights.shape), np.zeros(self.means.shape), np.zeros(self.means.shape), 0)
        for block in _blocks(features):
            shares, scores = self.posteriors(block)
            total += Moments(shares.sum(axis=0), shares.T @ block, shares.T @ block**2, scores.sum(dtype=float))
        return total

    def refitted(self, features: Floats, iterations: int) -> Gmm:
        gmm = self
        for _ in range(iterations):
            gmm = Gmm.from_moments(gmm.moments(features))
        return gmm

    def split(self, size: int) -> Gmm:
        """Grow towards `size` by cutting the heaviest components along their widest feature."""
        chosen = np.argsort(-self.weights, kind="stable")[: size - len(self.weights)]
        widest = self.variances[chosen].argmax(axis=1)
        step = np.zeros_like(self.means)
        step[chosen, widest] = 0.7 * np.sqrt(self.variances[chosen, widest])
        weights = self.weights.copy()
        weights[chosen] /= 2
        return Gmm(
            np.concatenate([weights, weights[chosen]]),
            np.concatenate([self.means - step, (self.means + step)[chosen]]),
            np.concatenate([self.variances, self.variances[chosen]]),
        )

    def _log_densities(self, features: Floats) -> Floats:
        linear, offset = self._log_density_terms
        scores = np.hstack([features, features**2]) @ linear
        scores += offset
        return scores

    @cached_property
    def _log_density_terms(self) -> tuple[Floats, Floats]:
        precisions = 1 / self.variances
        offset = np.log(self.weights) - (np.log(2 * np.pi * self.variances) + self.means**2 * precisions).sum(1) / 2
        return np.hstack([self.means * precisions, -precisions / 2]).T.copy(), offset


def fit_gmm(features: Floats, size: int, iterations: int = 3) -> Gmm:
    """EM from one Gaussian, doubling up to `size`. No randomness is involved."""
    gmm = Gmm(np.ones(1, np.float32), features.mean(axis=0)[None], features.var(axis=0)[None] + TINY)
    while len(gmm.weights) < size:
        gmm = gmm.split(size).refitted(features, iterations)
    return gmm


def _blocks(features: np.ndarray) -> list[np.ndarray]:
    return np.split(features, range(BLOCK_FRAMES, len(features), BLOCK_FRAMES))
