"""Pairs of sides whose truth is known, and the logistic regression that turns their cosines into scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import gmean

from earmark.core.arrays import Floats, Ints, Mask
from earmark.core.results import Side
from earmark.research.metrics.detection import Detection, measure_detection
from earmark.voice.scorer import RATIO_EXPONENT, Calibration, Scorer, duration_term, negative_log_distance

PRIOR = 0.1  # the target prior of the regression. It is low, since the rare high scores decide links and matches
STRONG_DENSITY = 0.3  # a model whose `stranger_density` is above this counts as weak
RIDGE = 1e-4  # keeps the fit finite where the speakers are told apart perfectly
# The strength of `pull` on the scale, the duration weight and the cohort weight, and on the offset.
STIFFNESS, OFFSET_STIFFNESS = np.array([0.3, 3, 0.1]), 0.3


@dataclass(frozen=True)
class Trials:
    """Sides of one population, so that its non-target trials are as hard as a user's will be."""

    sides: list[Side]
    speakers: Ints
    calls: Ints
    fair: Mask  # (side, side): the pairs that count
    gap: float = 1  # target distances are multiplied by this, where the pairs come from a single session

    @property
    def same(self) -> Mask:
        same: Mask = self.speakers[:, None] == self.speakers
        return same

    @property
    def usable(self) -> bool:
        return bool((self.fair & self.same).any() and (self.fair & ~self.same).any())

    def measured(self, scorer: Scorer) -> PairFeatures:
        embeddings, pairs = scorer.project_all(self.sides), np.argwhere(np.triu(self.fair))
        same, cosines = self.same[*pairs.T], (embeddings.vectors @ embeddings.vectors.T)[*pairs.T].astype(float)
        cosines[same] = 1 - self.gap * (1 - cosines[same])
        return PairFeatures(
            same,
            cosines,
            embeddings.inverse_duration[pairs].sum(axis=1),
            scorer.top_cohort_mean(embeddings.vectors)[pairs],
        )

    def detection(self, scorer: Scorer) -> Detection:
        pairs = self.measured(scorer)
        scores = pairs.scores(scorer.calibration)
        return measure_detection(scores[pairs.same], scores[~pairs.same])


@dataclass(frozen=True)
class PairFeatures:
    """What the calibration reads of each pair."""

    same: Mask
    cosines: Floats
    inverse_duration: Floats
    similarity: Floats  # (pair, 2): to the cohort
    weight: float = 1  # of this population among others

    def scores(self, curve: Calibration) -> Floats:
        scores: Floats = curve(self.cosines, self.inverse_duration) + curve.cohort_offsets(self.similarity).sum(axis=1)
        return scores

    @property
    def shares(self) -> Floats:
        shares: Floats = np.where(self.same, PRIOR / self.same.sum(), (1 - PRIOR) / (~self.same).sum())
        return self.weight * shares


def fit_calibration(populations: Sequence[PairFeatures], start: Calibration, pull: float = 0) -> Calibration:
    """Logistic regression with one set of weights for all populations.

    `pull` regularises the result towards `start`, for when the pairs are few.
    """
    same, cosines, inverse_duration, similarity = (
        np.concatenate([getattr(own, name) for own in populations])
        for name in ("same", "cosines", "inverse_duration", "similarity")
    )
    shares = np.concatenate([own.shares for own in populations])
    floor = min(float(np.median(own.similarity)) for own in populations)
    # The cohort term is measured from its floor, so that its weight is not confounded with the offset.
    terms = np.column_stack(
        [negative_log_distance(cosines), duration_term(inverse_duration), -(similarity - floor).clip(0).sum(axis=1)]
    )
    at_floor = start.offset - 2 * start.cohort_weight * max(floor, start.cohort_floor)

    # Each population first gets its own offset, or the weights would learn to tell these few populations apart.
    count = len(populations)
    members = np.eye(count).repeat([len(own.same) for own in populations], axis=0)
    guess = np.array([start.scale, start.duration_weight, start.cohort_weight, *[at_floor] * count])
    stiffness = RIDGE + pull * np.append(STIFFNESS, [OFFSET_STIFFNESS] * count)
    weights, offsets = np.split(_regress(np.hstack([terms, members]), same, shares, guess, stiffness, 3), [3])
    # A user's population is unknown, so the scores are then shrunk until one offset serves all.
    shrink, offset = 1.0, float(offsets[0])
    if count > 1:
        scores = np.column_stack([terms @ weights, np.ones(len(same))])
        shrink, offset = _regress(scores, same, shares, np.array([1, offsets.mean()]), np.full(2, RIDGE), 1).tolist()
    scale, duration_weight, cohort_weight = (shrink * weights).tolist()
    curve = Calibration(scale, offset + 2 * cohort_weight * floor, duration_weight, cohort_weight, floor)
    # A small sample seldom holds the rare high scores, so it underestimates the density. That errs towards fewer links.
    densities = [np.exp(RATIO_EXPONENT * own.scores(curve)[~own.same]).mean() for own in populations]
    density = gmean([*densities, start.stranger_density], weights=[*(own.weight for own in populations), pull])
    # A weak model's scores shift most between populations, so they are lowered by a margin against false matches.
    margin = max(float(np.log(density / STRONG_DENSITY)), 0)
    return replace(
        curve, offset=curve.offset - margin, stranger_density=float(density * np.exp(-RATIO_EXPONENT * margin))
    )


def _regress(terms: Floats, same: Mask, shares: Floats, guess: Floats, stiffness: Floats, positive: int) -> Floats:
    """Weighted logistic regression at PRIOR, regularised towards `guess`.

    The first `positive` weights stay positive.
    """
    shares = shares / (PRIOR * shares.sum())

    def cost(weights: Floats) -> tuple[float, Floats]:
        odds, change = terms @ weights + logit(PRIOR), weights - guess
        loss = shares @ np.logaddexp(0, np.where(same, -odds, odds)) + stiffness @ change**2
        return float(loss), (shares * (expit(odds) - same)) @ terms + 2 * stiffness * change

    return minimize(cost, guess, jac=True, bounds=[(0 if n < positive else None, None) for n in range(len(guess))]).x
