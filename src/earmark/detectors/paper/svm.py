"""A linear support vector machine for each target (the two-wire paper's 2.3 and 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Mask

COST = 10.0


@dataclass(frozen=True)
class LinearSvms:
    normals: Floats  # (target, dimension)
    biases: Floats

    @classmethod
    def fitted(cls, positives: Sequence[Floats], background: Floats, usable: Mask, weights: Floats) -> LinearSvms:
        """`usable` (target, background) leaves out a target's own sessions. `weights` are (target, component)."""
        from sklearn.svm import SVC  # slow to import

        blocks = background.reshape(len(background), weights.shape[1], -1).transpose(1, 0, 2)
        if (weights == 1).all():
            grams = np.broadcast_to(background @ background.T, (len(weights), len(background), len(background)))
        else:
            grams = np.tensordot(weights, blocks @ blocks.transpose(0, 2, 1), 1)
        normals, biases = [], []
        for own, gram, allowed, weight in zip(positives, grams, usable, weights, strict=True):
            scale = weight.repeat(blocks.shape[2])
            within, across = own * scale @ own.T, own * scale @ background.T
            kernel, kept = (
                np.block([[within, across], [across.T, gram]]),
                np.flatnonzero([*[True] * len(own), *allowed]),
            )
            machine = SVC(C=COST, kernel="precomputed").fit(kernel[np.ix_(kept, kept)], kept < len(own))
            multipliers = np.zeros(len(kernel), np.float32)
            multipliers[kept[machine.support_]] = machine.dual_coef_[0]
            normals.append((multipliers[: len(own)] @ own + multipliers[len(own) :] @ background) * scale)
            biases.append(machine.intercept_[0])
        return cls(np.array(normals), np.array(biases))

    def margins(self, session: Floats) -> Floats:
        return self.normals @ session + self.biases
