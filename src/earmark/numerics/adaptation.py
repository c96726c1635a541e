"""Speaker mixtures adapted from a universal background model (UBM), scored on its top Gaussians.

Means are kept as shifts from the UBM's, in units of its deviations.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints, Mask
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.gmm import Gmm

TOP_GAUSSIANS = 5


@dataclass(frozen=True)
class Alignment:
    """A session's frames, each with the few components that explain it."""

    ubm: Gmm
    features: Floats  # (frame, feature)
    top: Ints  # (frame, rank)
    shares: Floats  # (frame, rank): posteriors among those components

    @classmethod
    def of(cls, ubm: Gmm, features: Floats) -> Alignment:
        return cls(ubm, features, *ubm.top_posteriors(features, TOP_GAUSSIANS))

    @cached_property
    def statistics(self) -> BaumWelchStatistics:
        frames, ranks = self.top.shape
        shares = scipy.sparse.csc_array(
            (self.shares.ravel(), self.top.ravel(), np.arange(frames + 1) * ranks), (len(self.ubm.weights), frames)
        )
        return BaumWelchStatistics.from_raw(self.ubm, shares.sum(axis=1)[None], (shares @ self.features)[None])

    def statistics_of_each(self, chosen: Mask) -> BaumWelchStatistics:
        """The statistics of each column of a (frame, selection) mask."""
        counts = np.zeros((chosen.shape[1], len(self.ubm.weights)), np.float32)
        sums = np.zeros((*counts.shape, self.features.shape[1]), np.float32)
        for component, frames, ranks, offsets in self.by_component:
            shares = chosen[frames] * self.shares[frames, ranks, None]
            counts[:, component], sums[:, component] = shares.sum(axis=0), shares.T @ offsets
        return BaumWelchStatistics(counts, sums)

    @cached_property
    def by_component(self) -> list[tuple[int, Ints, Ints, Floats]]:
        """For each component in use: its frames, its rank in each, and their offsets from its mean."""
        order = np.argsort(self.top, axis=None, kind="stable")
        (frames, ranks), components = np.divmod(order, self.top.shape[1]), self.top.ravel()[order]
        offsets = (self.features[frames] - self.ubm.means[components]) / np.sqrt(self.ubm.variances)[components]
        edges = np.flatnonzero(np.diff(components, prepend=-1, append=-1)).tolist()
        return [(components[a], frames[a:b], ranks[a:b], offsets[a:b]) for a, b in pairwise(edges)]


@dataclass(frozen=True)
class AdaptedGmms:
    """The MAP mixtures of several speakers or sessions."""

    prior: Floats  # (component,): the UBM's weights
    weights: Floats  # (speaker, component)
    shifts: Floats  # (speaker, component, feature)

    @classmethod
    def from_statistics(
        cls, ubm: Gmm, statistics: BaumWelchStatistics, relevance: float, weight_relevance: float
    ) -> AdaptedGmms:
        """MAP adaptation of means and weights: a component moves further from the UBM's the more frames it has."""
        counts = statistics.counts
        trust = counts / (counts + weight_relevance)
        weights = trust * counts / counts.sum(axis=1, keepdims=True) + (1 - trust) * ubm.weights
        shifts = statistics.sums / (counts[..., None] + np.float32(relevance))
        return cls(ubm.weights, weights / weights.sum(axis=1, keepdims=True), shifts)

    def __getitem__(self, which: Ints | slice) -> AdaptedGmms:
        return AdaptedGmms(self.prior, self.weights[which], self.shifts[which])

    @property
    def supervectors(self) -> Floats:
        """(speaker, component * feature): the two-wire paper's equation 1, less the UBM's own supervector."""
        scaled: Floats = self.shifts * np.sqrt(self.prior)[:, None]
        return scaled.reshape(len(scaled), -1)

    def mixed(self, other: AdaptedGmms, dominance: Floats) -> AdaptedGmms:
        """Equation 6: the mixtures of calls in which these speak a share `dominance` of the time."""
        own, rest = dominance[:, None] * self.weights, (1 - dominance[:, None]) * other.weights
        shifts = (own[..., None] * self.shifts + rest[..., None] * other.shifts) / (own + rest)[..., None]
        return AdaptedGmms(self.prior, own + rest, shifts)

    def component_ratios(self, session: Alignment) -> Floats:
        """(rank, frame, speaker): the log ratio of each top component's density to the UBM's."""
        slopes, levels = self._terms
        ratios = np.empty((*session.top.T.shape, len(self.weights)), np.float32)
        for component, frames, ranks, offsets in session.by_component:
            ratios[ranks, frames] = offsets @ slopes[component] + levels[component]
        return ratios

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        levels = -(self.shifts**2).sum(axis=2) / 2
        return self.shifts.transpose(1, 2, 0).copy(), levels.T.copy()
