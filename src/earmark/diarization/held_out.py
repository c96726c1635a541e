"""Frame-level evidence for each voice, from mixtures fitted to the call itself."""

import numpy as np

from earmark.audio.features import cepstra
from earmark.core.arrays import Floats
from earmark.numerics.gmm import fit_gmm

CEPSTRA = 20
COMPONENTS = 16
FITTING_FRAMES = 1200
BLOCK_FRAMES = 150
RELEVANCE = 6.0
MAX_EVIDENCE = 4.0


class HeldOutMixtures:
    """Scores each block of the speech with GMMs of the voices that were MAP-adapted on all the other blocks.

    A model that was fitted on a frame favours that frame's old label, so ordinary resegmentation keeps its mistakes.
    Holding the block out costs only a subtraction of its statistics.
    """

    def __init__(self, mel: Floats) -> None:
        features = cepstra(mel, CEPSTRA)
        features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
        self._frames = len(features)
        shared = fit_gmm(features[:: max(1, self._frames // FITTING_FRAMES)], COMPONENTS)
        self._shares = self._in_blocks(shared.posteriors(features)[0])
        self._terms = self._in_blocks(np.hstack([features, features**2, np.ones_like(features[:, :1])]))
        self._prior = RELEVANCE * np.hstack([shared.means, shared.variances + shared.means**2])
        self._prior_counts = RELEVANCE * COMPONENTS / 4 * shared.weights

    def evidence(self, weights: Floats) -> Floats:
        """Each voice's log-likelihood at each frame, less the best one's. `weights` is (frame, voice) too."""
        scores = np.array([self._log_likelihoods(own) for own in weights.T])
        relative: Floats = (scores - scores.max(axis=0)).clip(-MAX_EVIDENCE).T
        return relative

    def _log_likelihoods(self, weights: Floats) -> Floats:
        weighted = self._shares * self._in_blocks(weights[:, None].astype(np.float32))
        statistics = weighted.transpose(0, 2, 1) @ self._terms  # (block, component, term)
        others = statistics.sum(axis=0) - statistics
        counts = others[..., -1:].clip(0)
        means, squares = np.split((others[..., :-1] + self._prior) / (counts + RELEVANCE), 2, axis=-1)
        variances = (squares - means**2).clip(1e-3)
        mixing = counts + self._prior_counts[:, None]
        offset = np.log(mixing / mixing.sum(axis=1, keepdims=True))
        offset -= (np.log(variances) + means**2 / variances).sum(axis=-1, keepdims=True) / 2
        scores = np.concatenate([means / variances, -0.5 / variances, offset], axis=-1) @ self._terms.transpose(0, 2, 1)
        best = scores.max(axis=1)
        total = np.exp(np.maximum(scores - best[:, None], -30)).sum(axis=1)
        log_likelihoods: Floats = (best + np.log(total)).ravel()[: self._frames]
        return log_likelihoods

    def _in_blocks(self, values: Floats) -> Floats:
        blocks = -(-self._frames // BLOCK_FRAMES)
        padded = np.pad(values, ((0, -self._frames % blocks), (0, 0)))
        return padded.reshape(blocks, -1, values.shape[1])
