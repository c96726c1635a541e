"""Factor analysis of a mixture's means: eigenvoices and i-vectors are both this model.

A segment of speech shifts component g's mean by deviation[g] * loadings[g] @ v, with v standard normal.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import scipy
from scipy.ndimage import uniform_filter1d

from earmark.core.arrays import Floats, Ints
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.gmm import Gmm

STEPS_AT_ONCE = 200


@dataclass(frozen=True)
class Expectations:
    """The E step's sums over segments. Symmetric matrices are kept as their upper triangles."""

    segments: int
    weighted_moments: Floats  # (component, triangle): counts times E[v v']
    cross: Floats  # (component * feature, rank): sums times E[v]'
    moments: Floats  # (triangle,): E[v v']
    objective: float  # the log-likelihood, less a constant

    def __add__(self, other: Expectations) -> Expectations:
        return Expectations(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass(frozen=True)
class FactorModel:
    ubm: Gmm
    loadings: Floats  # (component, feature, rank)

    @classmethod
    def from_random(cls, ubm: Gmm, rank: int, rng: np.random.Generator) -> FactorModel:
        return cls(ubm, rng.standard_normal((*ubm.means.shape, rank), np.float32) * np.float32(0.1 / rank**0.5))

    @property
    def rank(self) -> int:
        return int(self.loadings.shape[2])

    def factors(self, statistics: BaumWelchStatistics) -> Floats:
        """(segment, rank) posterior means."""
        return self._solve(statistics.counts, self._project(statistics.stacked_sums))

    def sliding_factors(self, features: Floats, hop: int, steps: int) -> Floats:
        """Factors for every `hop` frames, each from the `steps` hops around it."""
        counts, projected = [], []
        for chunk in np.split(features, range(hop * STEPS_AT_ONCE, len(features), hop * STEPS_AT_ONCE)):
            shares, frames = (
                np.pad(part, ((0, -len(chunk) % hop), (0, 0))).reshape(-1, hop, part.shape[1])
                for part in (self.ubm.posteriors(chunk)[0], chunk)
            )
            statistics = BaumWelchStatistics.from_raw(self.ubm, shares.sum(axis=1), shares.transpose(0, 2, 1) @ frames)
            counts.append(statistics.counts)
            projected.append(self._project(statistics.stacked_sums))
        return self._solve(*(_moving_sum(np.concatenate(part), steps) for part in (counts, projected)))

    def expectations(self, statistics: BaumWelchStatistics) -> Expectations:
        """The E step."""
        projected, moments = self._project(statistics.stacked_sums), self._precisions(statistics.counts)
        means, objective, (upper, square) = np.empty_like(projected), 0.0, _triangle(self.rank)
        for row, precision in enumerate(moments):
            root = scipy.linalg.lapack.spotrf(precision[square].T, lower=True, overwrite_a=True)[0]
            means[row] = scipy.linalg.lapack.spotrs(root, projected[row], lower=True)[0]
            objective += float(means[row] @ projected[row]) / 2 - float(np.log(np.diag(root)).sum())
            covariance = scipy.linalg.lapack.spotri(root, lower=True, overwrite_c=True)[0].T
            moments[row] = (covariance + np.outer(means[row], means[row])).take(upper)
        weighted = statistics.counts.T @ moments
        return Expectations(len(means), weighted, statistics.stacked_sums.T @ means, moments.sum(axis=0), objective)

    def improved(self, expected: Expectations) -> FactorModel:
        """The M step, followed by minimum-divergence re-estimation, which makes the factors standard normal again."""
        square, cross = _triangle(self.rank)[1], expected.cross.reshape(self.loadings.shape)
        ridge = 1e-3 * np.eye(self.rank)  # for components that no frame reaches
        loadings = [
            np.linalg.solve(m[square] + ridge, c.T).T for m, c in zip(expected.weighted_moments, cross, strict=True)
        ]
        spread = np.linalg.cholesky(expected.moments[square] / expected.segments)
        return FactorModel(self.ubm, np.array(loadings, np.float32) @ spread)

    def _project(self, sums: Floats) -> Floats:
        return sums @ self.loadings.reshape(-1, self.rank)

    def _precisions(self, counts: Floats) -> Floats:
        precisions = counts @ self._products
        precisions[:, np.diag(_triangle(self.rank)[1])] += 1
        return precisions

    def _solve(self, counts: Floats, projected: Floats) -> Floats:
        factors, square = np.empty_like(projected), _triangle(self.rank)[1]
        for start in range(0, len(counts), STEPS_AT_ONCE):
            for row, precision in enumerate(self._precisions(counts[start : start + STEPS_AT_ONCE]), start):
                factors[row] = scipy.linalg.lapack.sposv(
                    precision.take(square).T, projected[row], lower=True, overwrite_a=True
                )[1]
        return factors

    @cached_property
    def _products(self) -> Floats:
        upper = _triangle(self.rank)[0]
        return np.array([(block.T @ block).take(upper) for block in self.loadings])


@cache
def _triangle(size: int) -> tuple[Ints, Ints]:
    """Indices that pack a symmetric matrix's upper triangle, and that unpack it again."""
    rows, columns = np.triu_indices(size)
    square = np.empty((size, size), np.intp)
    square[rows, columns] = square[columns, rows] = np.arange(len(rows))
    return rows * size + columns, square


def _moving_sum(values: Floats, width: int) -> Floats:
    sums: Floats = uniform_filter1d(values, width, axis=0, mode="constant") * width
    return sums
