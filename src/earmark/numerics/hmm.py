"""Decoding HMMs in which every change of state is equally likely, such as between speakers, or speech and silence.

`switch_cost[t]` is the log odds against changing to any one other state between frames t - 1 and t.
"""

import numpy as np

from earmark.core.arrays import Floats, Mask


def viterbi(evidence: Floats, switch_cost: Floats | float) -> Mask:
    """The likeliest path through two states: True where it is in the second.

    `evidence` is log p(frame | second) - log p(frame | first). Only that lead matters, so the recursion
    carries one number.
    """
    costs = np.broadcast_to(switch_cost, evidence.shape)
    leads, lead = [], 0.0
    for score, cost in zip(evidence.tolist(), costs.tolist(), strict=True):
        lead = score + (cost if lead > cost else -cost if lead < -cost else lead)
        leads.append(lead)
    # Backtracking: where one state leads by more than the next switch costs, every best path passes through it.
    decided = np.flatnonzero(np.abs(leads) > np.append(costs[1:], -1)[: len(leads)])
    path: Mask = np.array(leads)[decided[np.searchsorted(decided, np.arange(len(leads)))]] > 0
    return path


def posteriors(log_likelihoods: Floats, switch_cost: Floats | float) -> Floats:
    """Forward-backward. The argument and the result are (frame, state)."""
    frames, states = log_likelihoods.shape
    likelihoods = np.exp((log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)).astype(float).clip(-50))
    switch = np.exp(-np.broadcast_to(switch_cost, frames).astype(float).clip(max=50))[1:, None, None]
    transitions = np.where(np.eye(states, dtype=bool), 1, switch)
    forward = _predictions(likelihoods[:-1, :, None] * transitions)
    backward = _predictions((likelihoods[1:, :, None] * transitions)[::-1])[::-1]
    joint: Floats = forward * likelihoods * backward
    return joint / (joint @ np.ones((states, 1)))


def _predictions(steps: Floats) -> Floats:
    """A row of ones times the first 0, 1, 2, ... of the matrices `steps`, each up to a factor.

    This is a prefix scan. Multiplying the steps in pairs halves the problem, which avoids a Python loop over frames.
    """
    beliefs = np.ones((len(steps) + 1, steps.shape[1]))
    if len(steps):
        pairs = steps[:-1:2] @ steps[1::2]
        beliefs[::2] = _predictions(pairs / np.einsum("tij->t", pairs)[:, None, None])
        odd = np.einsum("ti,tij->tj", beliefs[:-1:2], steps[::2])
        beliefs[1::2] = odd / np.einsum("tj->t", odd)[:, None]
    return beliefs
