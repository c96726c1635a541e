"""The confidence model: how likely a split is to be clean, and each of its turns to have the right speaker."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from earmark.core.arrays import Floats, Ints
from earmark.core.seams import Split
from earmark.core.timeline import FRAME_RATE
from earmark.numerics.logistic import Logistic

SHORT_SIDE_FRAMES = 5 * FRAME_RATE
COUNT_IN_DOUBT = 1.0  # in the units of the measures `too_few` and `too_many`


@dataclass(frozen=True)
class ConfidenceRegressions:
    """One diarizer's fitted regressions."""

    clean: Logistic  # gives the probability that under 1% of the speech has the wrong speaker
    turn: Logistic  # gives the probability that a turn has the right speaker

    def rate_call(self, split: Split) -> float:
        """A split with no measures has failed: one of the papers' diarizers found no second side."""
        return self.clean.probability(split.measures) if split.measures else 0.0

    def rate_turns(self, spans: Ints, split: Split) -> Floats:
        if not split.measures:
            return np.full(len(spans), 0.5)
        means = [1.0 if split.certainty is None else float(split.certainty[a:b].mean()) for a, b in spans]
        return np.array([self.turn.probability(row) for row in turn_measures(spans, means, split.measures)])


def turn_measures(spans: Ints, certainties: Iterable[float], measures: Mapping[str, float]) -> list[dict[str, float]]:
    """The call's measures, and each turn's own."""
    return [
        {**measures, "certainty": float(logit(np.clip(certainty, 0.01, 0.999))), "length": math.log(end - start)}
        for (start, end), certainty in zip(spans.tolist(), certainties, strict=True)
    ]


def weakest_point(split: Split) -> str:
    """The reason that a user is given if the call is doubtful."""
    too_few, too_many = (split.measures.get(name, 0) for name in ("too_few", "too_many"))
    if not split.measures:
        return "no second voice was found"
    if len(split.activity) == 1:
        return "it may hold a second, similar voice"
    if too_few > max(too_many, COUNT_IN_DOUBT):
        return "it may hold one more voice"
    if split.activity.sum(axis=1).min() < SHORT_SIDE_FRAMES:
        return "one voice says very little"
    if too_many > COUNT_IN_DOUBT or split.measures.get("score", 0) > 0:
        return "two voices sound alike"
    return "some turns could be either voice"
