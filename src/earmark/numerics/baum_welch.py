"""Baum-Welch statistics: all that MAP adaptation and factor analysis need to know of a segment's frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats
from earmark.numerics.gmm import Gmm


@dataclass(frozen=True)
class BaumWelchStatistics:
    """The zeroth- and first-order statistics of several segments under one UBM."""

    counts: Floats  # (segment, component)
    sums: Floats  # (segment, component, feature): centred on the UBM's means, and in units of its deviations

    @classmethod
    def from_segments(cls, ubm: Gmm, segments: Sequence[Floats]) -> BaumWelchStatistics:
        """Each segment is (frame, feature)."""
        counts, sums = zip(*map(ubm.counts_and_sums, segments), strict=True)
        return cls.from_raw(ubm, np.array(counts), np.array(sums))

    @classmethod
    def from_raw(cls, ubm: Gmm, counts: Floats, sums: Floats) -> BaumWelchStatistics:
        """From sums that are not yet centred or scaled."""
        return cls(counts, (sums - counts[..., None] * ubm.means) / np.sqrt(ubm.variances))

    @classmethod
    def joined(cls, parts: Sequence[BaumWelchStatistics]) -> BaumWelchStatistics:
        return cls(np.concatenate([part.counts for part in parts]), np.concatenate([part.sums for part in parts]))

    @property
    def stacked_sums(self) -> Floats:
        """(segment, component * feature)."""
        return self.sums.reshape(len(self.sums), -1)

    def pooled(self) -> BaumWelchStatistics:
        """Those of all the segments, taken as one."""
        return BaumWelchStatistics(self.counts.sum(axis=0, keepdims=True), self.sums.sum(axis=0, keepdims=True))
