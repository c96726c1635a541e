"""Logistic regression on named measures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from earmark.core.arrays import Floats, Mask


@dataclass(frozen=True)
class Logistic:
    weights: dict[str, float]
    bias: float

    def log_odds(self, measures: Mapping[str, float]) -> float:
        return self.bias + sum(weight * measures[name] for name, weight in self.weights.items())

    def probability(self, measures: Mapping[str, float]) -> float:
        return float(expit(self.log_odds(measures)))


def fit_logistic(rows: Sequence[Mapping[str, float]], labels: Mask, names: Sequence[str]) -> Logistic:
    weights, bias = fit_log_odds(np.array([[row[name] for name in names] for row in rows]), labels)
    return Logistic(dict(zip(names, weights.tolist(), strict=True)), bias)


def fit_log_odds(values: Floats, labels: Mask, *, balanced: bool = False, penalty: float = 1) -> tuple[Floats, float]:
    """Weights and bias for (row, measure) values. `balanced` takes the prior out, leaving a likelihood ratio."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and only training needs it

    # One more row of each class at the centre keeps the fit finite when a class has no examples.
    mean, deviation = values.mean(axis=0), values.std(axis=0) + 1e-9
    standard = np.vstack([(values - mean) / deviation, np.zeros((2, values.shape[1]))])
    fitted = LogisticRegression(alpha=penalty, class_weight="balanced" if balanced else None)
    fitted.fit(standard, [*labels, False, True])
    weights = fitted.coef_[0] / deviation
    return weights, float(fitted.intercept_[0] - weights @ mean)
