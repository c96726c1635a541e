"""Generated voiceprints, spread like those of a real archive."""

import numpy as np

from earmark.archive.database import open_for_reading
from earmark.numerics.plda import unit

AGENT_SIDES = 1000  # on average
GROUPS = 12
BLOCK = 100_000


class World:
    """Two Gaussians, of people and of one person's calls, fitted to the linked voiceprints of an archive.

    The first keeps the low rank of a few dozen people, and the noise varies from side to side. That gives scores as
    near to the archive's as Gaussians can, though real strangers have a heavier tail. So a third of the people may
    come in groups, within which a share `similarity` of the variance between voices is held in common.
    """

    def __init__(self, archive, similarity=0):
        self._likeness = similarity
        with open_for_reading(archive) as store:
            self.calls, self.scorer, self.settings = store.calls(), store.scorer(), store.made_with()
        sides = [(s, i) for c in self.calls for s, i in zip(c.analysis.sides, c.ids, strict=True) if s.seconds > 5]
        vectors, own = (
            np.array([s.voiceprint for s, _ in sides]),
            np.unique([i for _, i in sides], return_inverse=True)[1],
        )
        means = np.array([vectors[own == speaker].mean(axis=0) for speaker in range(own.max() + 1)])
        within = (vectors - means[own]).T @ (vectors - means[own]) / (len(vectors) - len(means))
        self._mean, self._seconds = means.mean(axis=0), np.array([side.seconds for side, _ in sides])
        self._between, self._within = (
            np.linalg.cholesky(c + 1e-3 * np.eye(len(c)) * np.trace(c) / len(c)).astype(np.float32)
            for c in (np.cov(means.T), within)
        )

    def speakers(self, count, rng):
        """For each side. In every call an agent talks to a caller, who calls twice on average."""
        agents, callers = max(count // 2 // AGENT_SIDES, 2), count // 4
        pairs = rng.zipf(1.3, count // 2) % agents, agents + rng.integers(0, callers, count // 2)
        return np.column_stack(pairs).ravel()

    def voiceprints(self, speakers, rng):
        """In blocks."""
        voices = rng.standard_normal((speakers.max() + 1, len(self._mean)), np.float32)
        if self._likeness:
            grouped = voices[len(voices) * 2 // 3 :]
            common = rng.choice(rng.standard_normal((GROUPS, len(self._mean))), len(grouped))
            grouped[:] = self._likeness**0.5 * common + (1 - self._likeness) ** 0.5 * grouped
        voices = voices @ self._between.T + self._mean
        for own in np.split(speakers, range(BLOCK, len(speakers), BLOCK)):
            noise = rng.standard_normal((len(own), len(self._mean)), np.float32) @ self._within.T
            yield unit(voices[own] + noise * rng.lognormal(0.15, 0.25, (len(own), 1)).astype(np.float32))

    def embeddings(self, speakers, rng):
        embeddings = self.scorer.project(self._mean, [1])[np.zeros(len(speakers), int)]
        for number, block in enumerate(self.voiceprints(speakers, rng)):
            rows = number * BLOCK + np.arange(len(block))
            embeddings[rows] = self.scorer.project(block, rng.choice(self._seconds, len(block)))
        return embeddings
