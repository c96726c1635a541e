"""How alike a call's segments sound, and what that says about a clustering of them.

A segment is seen in two or three views: its speaker factors, its voice vector and perhaps a network's embedding. In
each view, a voice is a point near the call's mean, and its segments are Gaussian around it, with more noise the shorter
they are. Every quantity comes from the segments' inner products, so the views may have any dimension.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from earmark.core.arrays import Floats, Ints
from earmark.diarization.segments import Segments

HALF_WEIGHT_FRAMES = 50  # a segment of this length counts half as much as a very long one
MEAN_WEIGHT = 0.25  # that of the call's mean in the estimate of a voice
USUAL_NOISE, USUAL_NOISE_SEGMENTS = 0.2, 3  # a prior on the segments' variance, and its strength


@dataclass(frozen=True)
class SegmentGraph:
    segments: Segments
    views: Sequence[Floats]  # each is (segment, dimension): of unit length, or zero where it was not computed
    traits: Floats  # (segment, trait): its level and the like, which show whether a cluster is only noisy speech
    term_weights: Floats  # of `assignment_terms`

    @cached_property
    def cosines(self) -> Floats:
        """(view, segment, segment)."""
        return np.array([view @ view.T for view in self.views])

    @cached_property
    def precisions(self) -> Floats:
        """(view, segment): one over a segment's relative noise, or 0 where the view lacks it."""
        lengths, known = self.segments.lengths, np.array([view.any(axis=1) for view in self.views])
        return (known * lengths / (lengths + HALF_WEIGHT_FRAMES)).astype(np.float32)

    def cut(self, count: int) -> Ints:
        """Labels for at most `count` clusters, by Ward's linkage."""
        known = self.precisions[:, :, None] * self.precisions[:, None]
        similarity = (self.cosines * known).sum(axis=0) / known.sum(axis=0)
        tree = scipy.cluster.hierarchy.linkage(
            np.sqrt((1 - similarity[~np.tri(len(known[0]), dtype=bool)]).clip(0)), "ward"
        )
        return renumbered(scipy.cluster.hierarchy.fcluster(tree, count, "maxclust"))

    def principal_split(self) -> Ints:
        """Two clusters: the sides of the call's mean, along the direction in which the segments vary most."""
        weights = np.sqrt(self.precisions[0])
        axis = np.linalg.eigh(self._centred.sum(axis=0) * weights * weights[:, None])[1][:, -1]
        return (axis > 0).astype(int)

    def affinities(self, shares: Floats) -> Floats:
        """(segment, cluster): the log odds, up to a constant, that the segment belongs with the rest of the cluster.

        `shares` is (segment, cluster) too, and says how much of each segment is now in each cluster.
        """
        return self.assignment_terms(shares) @ self.term_weights

    def assignment_terms(self, shares: Floats) -> Floats:
        """(segment, cluster, term): each view's log-likelihood, the turns' votes, and the cluster's size."""
        precisions, lengths = self.precisions[..., None], self._centred.diagonal(axis1=1, axis2=2)[..., None]
        members = precisions * shares
        products = self._centred @ members
        # The segment is left out of the cluster, or it would always favour the one that it is in.
        mass = members.sum(axis=1, keepdims=True) - members + MEAN_WEIGHT
        squares = (members * products).sum(axis=1, keepdims=True) - 2 * members * products + members**2 * lengths
        distances = lengths - 2 * (products - members * lengths) / mass + squares / mass**2
        known, variances = precisions > 0, 1 / precisions.clip(1e-3) + 1 / mass
        errors = known * distances / variances
        noise = _noise((errors * shares).sum(axis=(1, 2)), known.sum(axis=(1, 2)))[:, None, None]
        votes = [related @ members[0] for related in self.segments.relations]
        return np.dstack(
            [
                *(-errors / noise - known * np.log(variances)),
                *(own / (own.sum(axis=1, keepdims=True) + 0.5) for own in votes),
                np.log(mass[0]),
            ]
        )

    def redundancy_features(self, labels: Ints) -> Floats:
        """(cluster, feature): each cluster but the first and largest, set against the nearest one that is larger."""
        shares, lengths = one_hot(labels), self.segments.lengths
        count, members = shares.shape[1], self.precisions[..., None] * shares
        products, mass = members.transpose(0, 2, 1) @ self.cosines @ members, members.sum(axis=1).clip(0.05)
        squares, own_squares = products.diagonal(axis1=1, axis2=2), (members**2).sum(axis=1)
        cosines = products / np.sqrt(squares[:, :, None] * squares[:, None]).clip(1e-9)
        own, nearness = np.arange(1, count), cosines.sum(axis=0)
        nearest = np.where(np.tri(count, k=-1, dtype=bool), nearness, -np.inf)[1:].argmax(axis=1)
        nearness[own, own] = nearness[own, nearest] = -np.inf

        # The mean cosine within a cluster. One of a single segment has none, and gets the call's mean.
        within, pairs = squares - own_squares, mass**2 - own_squares
        coherence = (within + 0.1 * (within.sum(axis=1) / (pairs.sum(axis=1) + 0.01))[:, None]) / (pairs + 0.1)
        between = products[:, own, nearest] / (mass[:, own] * mass[:, nearest])
        noise = _noise((members.sum(axis=1) - squares / mass).sum(axis=1), (self.precisions > 0).sum(axis=1) - count)
        distances = ((squares / mass**2)[:, [own, nearest]].sum(axis=1) - 2 * between).clip(1e-3) / noise[:, None]
        by_view = [
            cosines[:, own, nearest],
            cosines[:, own, nearness[1:].argmax(axis=1)] * (count > 2),
            between,
            between / np.sqrt((coherence[:, own] * coherence[:, nearest]).clip(0.01)),
            np.log(distances),
            np.log(distances / (1 / mass[:, own] + 1 / mass[:, nearest])),
            *(values[:, which] for values in (coherence, np.log(mass)) for which in (own, nearest)),
        ]

        frames = lengths @ shares
        mean = lengths * shares.T / frames[:, None]  # takes each cluster's mean of a value, by frames
        traits, margins = mean @ self.traits, self.margins(labels)
        same_voice, other_voice = (mean @ (related @ shares > 0) for related in self.segments.relations)
        general = [
            *np.log([frames[own], frames[own] / frames.sum(), (frames / shares.sum(axis=0))[own], own]),
            np.full(count - 1, np.log(count)),
            *traits[own].T,
            *np.abs(traits[own] - traits[nearest]).T,
            *(mean @ np.tanh(margins / 4))[[own, nearest],],
            np.arcsinh(margins @ shares)[own],
            same_voice[own, nearest],
            (same_voice.sum(axis=1) - same_voice.diagonal())[own],
            other_voice[own, nearest],
        ]
        return np.vstack([*by_view, general]).T

    def margins(self, labels: Ints) -> Floats:
        """Each segment's log odds for its own cluster against the best other one."""
        shares = one_hot(labels)
        affinities = self.affinities(shares)
        margins: Floats = (affinities * shares).sum(axis=1) - np.where(shares, -np.inf, affinities).max(axis=1)
        return margins

    @cached_property
    def _centred(self) -> Floats:
        """The inner products after the call's mean is removed."""
        pairs = zip(self.views, self.precisions, strict=True)
        views = [(view - own @ view / own.sum()) * (own > 0)[:, None] for view, own in pairs]
        return np.array([view @ view.T for view in views])


def one_hot(labels: Ints) -> Floats:
    return np.eye(labels.max() + 1, dtype=np.float32)[labels]


def renumbered(labels: Ints) -> Ints:
    return np.unique(labels, return_inverse=True)[1]


def _noise(squared_errors: Floats, count: Ints) -> Floats:
    noise: Floats = (squared_errors + USUAL_NOISE * USUAL_NOISE_SEGMENTS) / (count.clip(0) + USUAL_NOISE_SEGMENTS)
    return noise
