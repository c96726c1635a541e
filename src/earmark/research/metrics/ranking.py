"""How well a confidence ranks calls, on speakers that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from earmark.core.arrays import Floats, Mask
from earmark.numerics.logistic import fit_logistic
from earmark.research.metrics.outcome import Outcome

FOLDS = 10


def area_under_curve(scores: Floats, positive: Mask) -> float | None:
    """The chance that a positive scores above a negative, if there are both."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below = negatives.searchsorted(scores[positive], "left") + negatives.searchsorted(scores[positive], "right")
    return float(below.mean() / 2 / len(negatives))


def predict_clean(fitted_on: Sequence[Outcome], calls: Sequence[Outcome], names: Sequence[str]) -> Floats:
    """The probability that each call is clean, from a regression on the measures in `names`.

    It is 0 without measures.
    """
    measured = [outcome for outcome in fitted_on if outcome.measures]
    if not measured:
        return np.zeros(len(calls))
    model = fit_logistic([o.measures for o in measured], np.array([o.confusion.is_clean for o in measured]), names)
    return np.array([model.probability(call.measures) if call.measures else 0 for call in calls])


def predict_clean_held_out(calls: Sequence[Outcome], names: Sequence[str]) -> Floats:
    """Like `predict_clean`, each time fitted on the calls that share no speaker with the one predicted."""
    speakers = sorted({speaker for call in calls for speaker in call.side_of})
    fold_of = {speaker: number % FOLDS for number, speaker in enumerate(speakers)}
    folds = [frozenset(fold_of[speaker] for speaker in call.side_of) for call in calls]
    probabilities = np.zeros(len(calls))
    for held_out in set(folds):
        chosen = [number for number, own in enumerate(folds) if own == held_out]
        others = [call for call, own in zip(calls, folds, strict=True) if not own & held_out]
        probabilities[chosen] = predict_clean(others, [calls[number] for number in chosen], names)
    return probabilities
