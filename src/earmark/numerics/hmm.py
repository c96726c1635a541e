"""Decoding an HMM with two states, such as two speakers, or speech and silence.

With two states, all that matters at a step is the difference between their scores, so each recursion carries one
number. `evidence` is log p(frame | second) - log p(frame | first), and `switch_cost[t]` is the log odds against
changing state between frames t - 1 and t.
"""

import numpy as np
from scipy.special import expit

from earmark.core.arrays import Floats, Mask


def viterbi(evidence: Floats, switch_cost: Floats | float) -> Mask:
    """The likeliest path: True where it is in the second state."""
    costs = np.broadcast_to(switch_cost, evidence.shape)
    leads, lead = [], 0.0
    for score, cost in zip(evidence.tolist(), costs.tolist(), strict=True):
        lead = score + (cost if lead > cost else -cost if lead < -cost else lead)
        leads.append(lead)
    # Backtracking: where one state leads by more than the next switch costs, every best path passes through it.
    decided = np.flatnonzero(np.abs(leads) > np.append(costs[1:], -1)[: len(leads)])
    path: Mask = np.array(leads)[decided[np.searchsorted(decided, np.arange(len(leads)))]] > 0
    return path


def posteriors(evidence: Floats, switch_cost: Floats | float) -> Floats:
    """Forward-backward: each frame's probability of the second state, given all the frames."""
    odds = np.exp(evidence.astype(float).clip(-50, 50))
    switch = np.exp(-np.broadcast_to(switch_cost, evidence.shape).astype(float).clip(max=200))
    forward = _predicted_odds(odds, switch)
    backward = _predicted_odds(odds[::-1], np.roll(switch, -1)[::-1])[::-1]
    probabilities: Floats = expit(np.log(forward * odds * backward))
    return probabilities


def _predicted_odds(odds: Floats, switch: Floats) -> Floats:
    predicted, belief = [], 1.0
    for likelihood, leak in zip(odds.tolist(), switch.tolist(), strict=True):
        belief = (belief + leak) / (belief * leak + 1)
        predicted.append(belief)
        belief *= likelihood
    return np.array(predicted)
