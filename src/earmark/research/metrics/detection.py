"""How well scores tell target trials from the others, as NIST measures it."""

import math
from dataclasses import dataclass

import numpy as np

from earmark.core.arrays import Floats

# A miss costs 10 and a false alarm 1, and one trial in a hundred is a target.
MISS_WEIGHT, FALSE_ALARM_WEIGHT = 0.1, 0.99


@dataclass(frozen=True)
class Detection:
    """Rates are fractions. The costs are not normalised: saying no to everything costs 0.1."""

    targets: int
    nontargets: int
    eer: float
    min_dcf: float
    actual_dcf: float  # at the threshold that is best for true log-likelihood ratios
    cllr: float  # in bits


def error_rates(targets: Floats, nontargets: Floats, thresholds: Floats | None = None) -> tuple[Floats, Floats]:
    """The miss and false-alarm rates if a score at or above a threshold passes. By default, at all of them."""
    if thresholds is None:
        thresholds = np.append(np.union1d(targets, nontargets), np.inf)
    below = [np.sort(scores).searchsorted(thresholds) / len(scores) for scores in (targets, nontargets)]
    return below[0], 1 - below[1]


def measure_detection(targets: Floats, nontargets: Floats) -> Detection:
    misses, alarms = error_rates(targets, nontargets)
    (miss,), (alarm,) = error_rates(targets, nontargets, np.log([FALSE_ALARM_WEIGHT / MISS_WEIGHT]))
    return Detection(
        targets=len(targets),
        nontargets=len(nontargets),
        eer=float(np.interp(0, misses - alarms, misses)),
        min_dcf=float((MISS_WEIGHT * misses + FALSE_ALARM_WEIGHT * alarms).min()),
        actual_dcf=float(MISS_WEIGHT * miss + FALSE_ALARM_WEIGHT * alarm),
        cllr=float(np.logaddexp(0, -targets).mean() + np.logaddexp(0, nontargets).mean()) / math.log(4),
    )
