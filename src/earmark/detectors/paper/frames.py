"""GMM-UBM scoring of a session's frames, plain and weighted (the two-wire paper's section 4).

The ratios compare means alone. A speaker's weights say as much about the line and the words as about the voice,
so they serve only to tell whose frame it is.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.numerics.adaptation import AdaptedGmms, Alignment

TOP_SHARE = 0.3


@dataclass(frozen=True)
class FrameScores:
    """Several targets against one session. Each score has a value for each target."""

    targets: AdaptedGmms
    session: Alignment

    def plain(self) -> Floats:
        mean: Floats = self.ratios.mean(axis=0)
        return mean

    def top(self) -> Floats:
        return _weighted(self.ratios, self.best_frames)

    def expected(self) -> Floats:
        """Each frame counts by the probability that the target, and not the other person, spoke it."""
        return _weighted(*self._by_best_component)

    def discriminative(self) -> Floats:
        ratios, probabilities = self._by_best_component
        return _weighted(ratios, (2 * probabilities - 1).clip(0))

    @cached_property
    def ratios(self) -> Floats:
        """(frame, target) log-likelihood ratios."""
        ratios: Floats = np.log(np.einsum("rft,fr->ft", self._gains, self.session.shares))
        return ratios

    @cached_property
    def best_frames(self) -> Mask:
        """(frame, target): top-F selection."""
        rank = int((1 - TOP_SHARE) * len(self.ratios))
        best: Mask = self.ratios >= np.partition(self.ratios.T.copy(), rank)[:, rank]
        return best

    @cached_property
    def _gains(self) -> Floats:
        """(rank, frame, target): each top component's density over the UBM's."""
        ratios = self.targets.component_ratios(self.session)
        gains: Floats = np.exp(ratios.clip(-30, 30, out=ratios), out=ratios)
        return gains

    @cached_property
    def _by_best_component(self) -> tuple[Floats, Floats]:
        """Equation 3, and the probability that the frame is the target's, from the target's likeliest component."""
        odds = (self.targets.weights / self.targets.prior).T.copy()[self.session.top.T]
        densities = self._gains * odds * self.session.shares.T[..., None]
        best = densities == densities.max(axis=0)
        gains, odds = (
            np.einsum("rft,rft->ft", best, values) / best.sum(axis=0, dtype=np.uint8) for values in (self._gains, odds)
        )
        return np.log(gains), odds / (1 + odds)


def _weighted(ratios: Floats, weights: Floats | Mask) -> Floats:
    """Equation 4."""
    mean: Floats = (ratios * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-6)
    return mean
