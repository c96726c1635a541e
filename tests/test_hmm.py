import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from earmark.numerics import hmm

chains = st.lists(st.tuples(st.floats(-6, 6), st.floats(0, 6)), min_size=1, max_size=9).map(lambda s: np.array(s).T)


def score(paths, evidence, costs):
    return paths @ evidence - np.abs(np.diff(paths)) @ costs[1:]


def all_paths(length):
    return np.array(list(itertools.product([0, 1], repeat=length)))


@given(chains)
def test_viterbi_finds_the_best_of_all_paths(chain):
    found = hmm.viterbi(*chain).astype(int)
    assert score(found, *chain) == pytest.approx(score(all_paths(len(found)), *chain).max())


@given(st.integers(1, 6), st.integers(1, 4), st.integers(0, 1000))
def test_posteriors_match_a_sum_over_all_paths(frames, states, seed):
    rng = np.random.default_rng(seed)
    evidence, costs = rng.uniform(-6, 6, (frames, states)), rng.uniform(0, 6, frames)
    paths = np.array(list(itertools.product(range(states), repeat=frames)))
    chances = softmax(evidence[np.arange(frames), paths].sum(axis=1) - (np.diff(paths) != 0) @ costs[1:])
    np.testing.assert_allclose(
        hmm.posteriors(evidence, costs), np.tensordot(chances, np.eye(states)[paths], 1), atol=1e-9
    )


def test_posteriors_survive_extreme_evidence():
    truth = np.eye(3)[np.repeat([0, 2, 1], 5000)]
    np.testing.assert_allclose(hmm.posteriors(1e4 * truth, 10), truth, atol=1e-9)
