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


@given(chains)
def test_posteriors_match_a_sum_over_all_paths(chain):
    paths = all_paths(chain.shape[1])
    np.testing.assert_allclose(hmm.posteriors(*chain), softmax(score(paths, *chain)) @ paths, atol=1e-9)


def test_posteriors_survive_extreme_evidence():
    evidence = np.repeat([1e4, -1e4], 5000)
    np.testing.assert_allclose(hmm.posteriors(evidence, 10), evidence > 0, atol=1e-9)
