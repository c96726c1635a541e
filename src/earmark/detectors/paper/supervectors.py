"""Supervector scoring, with and without inter-session modelling (the two-wire paper's 2.2 and 5.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats
from earmark.numerics.adaptation import AdaptedGmms
from earmark.numerics.plda import unit

type Weighting = Callable[[AdaptedGmms], Floats]
"""For each (target, component), its weight in the score over its weight in the UBM."""


def unweighted(targets: AdaptedGmms) -> Floats:
    return np.ones_like(targets.weights)


def by_ratio(targets: AdaptedGmms) -> Floats:
    """Table 4's first weighting."""
    return _relative((targets.weights - targets.prior) / (targets.weights + targets.prior), targets.prior)


def by_difference(targets: AdaptedGmms) -> Floats:
    """Table 4's second weighting."""
    return _relative(targets.weights - targets.prior, targets.prior)


def _relative(weights: Floats, prior: Floats) -> Floats:
    clipped = weights.clip(0) + 1e-9 * prior  # the UBM's own weights, if none is positive
    relative: Floats = clipped / clipped.sum(axis=1, keepdims=True) / prior
    return relative


@dataclass(frozen=True)
class SessionCovariance:
    """How one speaker's supervectors vary between sessions: much along a few directions, and evenly elsewhere."""

    centre: Floats  # (dimension,): the mean of all these speakers
    directions: Floats  # (rank, dimension), orthonormal
    excess: Floats  # (rank,): the variance along each, over that elsewhere

    def even(self) -> SessionCovariance:
        """The same, with no session directions: an isotropic covariance."""
        return SessionCovariance(self.centre, self.directions[:0], self.excess[:0])

    def projected(self, supervectors: Floats) -> Floats:
        """Nuisance attribute projection (NAP): without those directions at all, and of unit length."""
        centred = supervectors - self.centre
        return unit(centred - centred @ self.directions.T @ self.directions)


class Distances:
    """Equation 5 for several targets, each under the covariance of the gender that it is nearest to."""

    def __init__(self, targets: AdaptedGmms, covariances: Sequence[SessionCovariance], weighting: Weighting) -> None:
        supervectors, weights = targets.supervectors, weighting(targets)
        genders = np.argmin([np.linalg.norm(supervectors - c.centre, axis=1) for c in covariances], axis=0)
        groups = [(np.flatnonzero(genders == n), covariance) for n, covariance in enumerate(covariances)]
        self._groups = [(own, _Gaussians(supervectors[own], weights[own], c)) for own, c in groups if len(own)]
        self._order = np.argsort(np.concatenate([own for own, _ in self._groups]))

    def scores(self, sessions: AdaptedGmms) -> Floats:
        """Each target's score. `sessions` holds one test session for all of them or, after top-F, one for each."""
        vectors = sessions.supervectors
        parts = [group.scores(vectors if len(vectors) == 1 else vectors[own]) for own, group in self._groups]
        return np.concatenate(parts)[self._order]


class _Gaussians:
    """A Gaussian around each target, whose weights scale each component's precision outside the session directions.

    Both vectors are first scaled to unit length in that metric. MAP leaves a component with no frames at the UBM's
    mean, so without that a session would come nearer to every target just by saying less.
    """

    def __init__(self, supervectors: Floats, weights: Floats, covariance: SessionCovariance) -> None:
        self._centre, self._weights = covariance.centre, weights
        shape = len(covariance.excess), weights.shape[1], len(covariance.centre) // weights.shape[1]
        loadings = covariance.directions * np.sqrt(covariance.excess - 1)[:, None]
        self._loadings = loadings.reshape(shape).transpose(1, 2, 0).copy()  # (component, feature, rank)
        # By Woodbury's identity, only a matrix of the directions' rank needs inverting.
        products = np.tensordot(weights, self._loadings.transpose(0, 2, 1) @ self._loadings, 1)
        self._inverses = np.linalg.inv(np.eye(shape[0], dtype=np.float32) + products)
        blocks, along, lengths = self._terms(supervectors)
        self._weighted = (blocks * weights[..., None]).reshape(len(blocks), -1) / lengths[:, None]
        self._explained = np.einsum("tab,tb->ta", self._inverses, along) / lengths[:, None]

    def scores(self, supervectors: Floats) -> Floats:
        """Minus half the squared distance."""
        blocks, along, lengths = self._terms(supervectors)
        products = np.vecdot(self._weighted, blocks.reshape(len(blocks), -1)) - np.vecdot(self._explained, along)
        scores: Floats = products / lengths - 1
        return scores

    def _terms(self, supervectors: Floats) -> tuple[Floats, Floats, Floats]:
        blocks = (supervectors - self._centre).reshape(len(supervectors), *self._loadings.shape[:2])
        by_component = (blocks.transpose(1, 0, 2) @ self._loadings).transpose(1, 0, 2)
        along = (self._weights[:, None] @ by_component)[:, 0]
        squares = np.vecdot(self._weights, np.vecdot(blocks, blocks))
        return blocks, along, np.sqrt(squares - np.einsum("ta,tab,tb->t", along, self._inverses, along))
