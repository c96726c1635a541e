import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.linking import linkage
from earmark.linking.identity import carry_ids, inherit_speakers
from earmark.options import Linkage
from earmark.scoring.impurity import impurities
from earmark.training.calibration import fit_threshold
from earmark.voice.scorer import Points


def brute_force(scores, calls, method, threshold):
    clusters = [[side] for side in range(len(scores))]

    def score(pair):
        if method is Linkage.SINGLE:
            return scores[np.ix_(*pair)].max()
        return -np.inf if set(calls[pair[0]]) & set(calls[pair[1]]) else scores[np.ix_(*pair)].mean()

    while (best := max(itertools.combinations(clusters, 2), key=score, default=None)) and score(best) > threshold:
        clusters = [cluster for cluster in clusters if cluster not in best] + [best[0] + best[1]]
    return sorted(map(sorted, clusters))


def partition(labels):
    return sorted(np.flatnonzero(labels == label).tolist() for label in set(labels))


@given(st.integers(0, 16), st.sampled_from(Linkage), st.floats(-4, 4), st.integers(0, 999))
def test_linkage_matches_brute_force(sides, method, threshold, seed):
    rng = np.random.default_rng(seed)
    points, calls = Points(rng.normal(size=(sides, 3)), rng.normal(size=sides)), np.arange(sides) // 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linkage, "BLOCK", 5)
        found = linkage.link(points, calls, method, threshold)
    assert partition(found) == brute_force(points.scores(points), calls, method, threshold)


def test_two_sides_of_a_call_are_not_joined_through_a_third():
    identical = Points(np.ones((3, 1)), np.zeros(3))
    first, second, _ = linkage.link(identical, np.array([0, 0, 1]), Linkage.AVERAGE, 0)
    assert first != second


@pytest.mark.parametrize("method", Linkage)
def test_the_fitted_threshold_separates_new_speakers(method):
    rng = np.random.default_rng(0)
    speakers = np.arange(200) % 40

    def archive():
        return Points(rng.choice([-1, 1], (40, 128))[speakers] + rng.normal(0, 0.3, (200, 128)), np.zeros(200))

    threshold = fit_threshold(archive(), np.arange(200) // 2, speakers.tolist(), method)
    mixed, split = impurities(speakers, linkage.link(archive(), np.arange(200) // 2, method, threshold))
    assert mixed == 0
    assert split < 0.08


@pytest.mark.parametrize(
    ("clusters", "previous", "expected"),
    [
        ([5, 6, 5, 7], [1, 2, None, None], [1, 2, 1, 9]),
        ([5, 5, 5], [1, 2, 2], [2, 2, 2]),  # merged: the larger lives on
        ([5, 5], [2, 1], [1, 1]),
        ([5, 6, 6], [1, 1, 1], [9, 1, 1]),  # split: the larger part keeps the id
    ],
)
def test_ids_are_carried_over(clusters, previous, expected):
    assert carry_ids(clusters, previous, first_free=9) == expected


def test_a_side_inherits_the_speaker_whose_speech_it_covers():
    earlier = [(np.array([[0, 100]]), 7), (np.array([[100, 200]]), 8)]
    assert inherit_speakers([np.array([[0, 5], [95, 200]]), np.array([[5, 95]])], earlier) == [8, 7]
