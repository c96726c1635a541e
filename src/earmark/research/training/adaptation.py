"""Adapting a model's projection, calibration and confidence to a user's own calls.

There may be only a dozen calls, so every fit is regularised towards the model that it starts from.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from earmark.core.arrays import Floats, Mask
from earmark.diarization.confidence import ConfidenceRegressions
from earmark.numerics.logistic import Logistic
from earmark.numerics.plda import ClassStatistics, Projection
from earmark.research.training.calibration import fit_threshold, rescored
from earmark.research.training.trials import Trials, fit_calibration
from earmark.research.training.user_calls import LabelledCall
from earmark.voice.scorer import Scorer

PRIOR_SPEAKERS = 20  # the old mean counts as this many speakers
FRESH_PRIOR_SPEAKERS = 8  # for a new network, the zero mean does. The mean of a few people would erase their voices
PRIOR_CALLS = 10  # the old calibration counts as this many calls
MIN_REPEATS_FOR_THRESHOLD = 100


def with_cohort(scorer: Scorer, cohort: Floats, *, fresh: bool) -> Scorer:
    """The scorer with another cohort. A `fresh` network has no projection yet, so it is centred on the cohort."""
    projection = replace(scorer.projection, mean=cohort.mean(axis=0)) if fresh else scorer.projection
    return replace(scorer, projection=projection, cohort=projection(cohort))


def adapt_scorer(scorer: Scorer, trials: Trials, *, fresh: bool = False) -> Scorer:
    """Adapt the projection, and then the calibration. `fresh` is for a network that has neither yet."""
    scorer = _adapt_projection(scorer, trials, fresh=fresh)
    pull = PRIOR_CALLS / len(set(trials.calls.tolist()))
    scorer = replace(scorer, calibration=fit_calibration([trials.measured(scorer)], scorer.calibration, pull))
    if trials.gap != 1 or len(trials.sides) - len(set(trials.speakers.tolist())) < MIN_REPEATS_FOR_THRESHOLD:
        return scorer  # the threshold is a likelihood ratio, so it has moved with the calibration
    return replace(
        scorer, single_threshold=fit_threshold(scorer.project_all(trials.sides), trials.calls, trials.speakers)
    )


def _adapt_projection(scorer: Scorer, trials: Trials, *, fresh: bool) -> Scorer:
    """A new mean, and WCCN on top of the old projection. The cohort is projected again to match."""
    old, vectors = scorer.projection, np.array([side.voiceprint for side in trials.sides], float)
    people, size = ClassStatistics.from_vectors(vectors, trials.speakers), old.matrix.shape[1]
    trust = len(people.counts) / (len(people.counts) + (FRESH_PRIOR_SPEAKERS if fresh else PRIOR_SPEAKERS))
    freedom = people.counts.sum() - len(people.counts)
    within, weight = old.matrix.T @ people.within @ old.matrix, freedom / (freedom + 4 * size)
    values, axes = np.linalg.eigh((1 - weight) * np.eye(size) + weight * size * within / (np.trace(within) + 1e-12))
    mean, wccn = old.mean + trust * (people.mean - old.mean), (axes / np.sqrt(values)) @ axes.T
    return replace(scorer, projection=Projection(mean, old.matrix @ wccn), cohort=(scorer.cohort - old(mean)) @ wccn)


def confidence_loss(regressions: ConfidenceRegressions, scorer: Scorer, calls: Sequence[LabelledCall]) -> float | None:
    """The log loss of the confidence that a split is clean, in bits. None if no call was measured."""
    log_odds, clean = _clean_trials(regressions.clean, scorer, calls)
    return float(np.logaddexp(0, np.where(clean, -log_odds, log_odds)).mean() / np.log(2)) if len(clean) else None


def adapt_confidence(
    regressions: ConfidenceRegressions, scorer: Scorer, calls: Sequence[LabelledCall]
) -> ConfidenceRegressions:
    """A new slope and bias on the old regression."""
    log_odds, clean = _clean_trials(regressions.clean, scorer, calls)

    def cost(line: Floats) -> tuple[float, Floats]:
        moved, change = line[0] * log_odds + line[1], (line - [1, 0]) * [2, 0.5]
        errors = expit(moved) - clean
        slope = np.array([errors @ log_odds, errors.sum()]) + change * [2, 0.5]
        return float(np.logaddexp(0, np.where(clean, -moved, moved)).sum() + change @ change / 2), slope

    scale, shift = minimize(cost, [1, 0], jac=True, bounds=[(0.1, None), (None, None)]).x.tolist()
    weights = {name: scale * weight for name, weight in regressions.clean.weights.items()}
    return replace(regressions, clean=Logistic(weights, scale * regressions.clean.bias + shift))


def _clean_trials(model: Logistic, scorer: Scorer, calls: Sequence[LabelledCall]) -> tuple[Floats, Mask]:
    split = [call.outcome for call in calls if call.outcome.measures]
    chances = np.clip([model.probability(rescored(outcome, scorer)) for outcome in split], 1e-4, 1 - 1e-4)
    return logit(chances), np.array([outcome.confusion.is_clean for outcome in split], bool)
