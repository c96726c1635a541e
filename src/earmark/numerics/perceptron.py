"""Small multilayer perceptrons, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats, Mask

BLOCK = 8192
BATCH, PARTS = 256, 8  # rows of a step, and checkpoints of an epoch


@dataclass(frozen=True)
class Perceptron:
    """ReLU layers, and then a log odds for each output."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def log_odds(self, features: Floats) -> Floats:
        """From (row, feature) to (row, output)."""
        outputs = []
        for block in np.split(features, range(BLOCK, len(features), BLOCK)):
            for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
                block = np.maximum(block @ weights + biases, 0)
            outputs.append(block @ self.weights[-1] + self.biases[-1])
        return np.concatenate(outputs)


def fit_perceptron(
    features: Floats, labels: Mask, layers: Sequence[int], epochs: int, seed: int, penalty: float = 1e-3
) -> Perceptron:
    """`labels` is (row,) or (row, output). The features' standardisation is folded into the first layer."""
    from sklearn.neural_network import MLPClassifier  # slow to import, and only training needs it

    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-3
    standard = ((features - mean) / deviation).astype(np.float32, copy=False)
    network = MLPClassifier(
        layers, batch_size=BATCH, learning_rate_init=3e-3, alpha=penalty, random_state=np.random.RandomState(seed)
    )
    classes, late = [False, True] if labels.ndim == 1 else list(range(labels.shape[1])), []
    for epoch in range(epochs):
        for rows in np.array_split(np.random.default_rng([seed, epoch]).permutation(len(labels)), PARTS):
            network.partial_fit(standard[rows], labels[rows], classes=classes)
            late += [[part.copy() for part in network.coefs_ + network.intercepts_]] * (2 * epoch >= epochs - 1)
    # Stochastic weight averaging: the last step alone would depend on the last few batches.
    parts = [np.mean(own, axis=0) for own in zip(*late, strict=True)]
    weights, biases = parts[: len(layers) + 1], parts[len(layers) + 1 :]
    first = weights[0] / deviation[:, None]
    return Perceptron((first, *weights[1:]), (biases[0] - mean @ first, *biases[1:]))
