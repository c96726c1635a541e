"""Clustering a call's segments, on generated vectors whose voices are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from earmark.diarization import graph as graphs
from earmark.diarization.clustering import FIRST_CLUSTERS, eliminate
from earmark.diarization.graph import SegmentGraph, one_hot
from earmark.diarization.resegmentation import with_overlap
from earmark.diarization.segments import LONGEST, SHORTEST, Segments, cut_segments
from earmark.numerics.perceptron import fit_perceptron
from earmark.numerics.plda import unit
from earmark.speech.segmentation import Segmentation


def generated(voices, count, seed, noise=0.7):
    """Segments of `voices` people. The second view lacks every third segment, as a network's does in a long call."""
    rng, truth = np.random.default_rng(seed), np.arange(count) % voices
    views = [unit(rng.normal(size=(voices, size))[truth] + noise * rng.normal(size=(count, size))) for size in (30, 60)]
    views[1][2::3] = 0
    frames = [np.arange(length) + 300 * n for n, length in enumerate(rng.integers(SHORTEST, LONGEST, count))]
    segments = Segments(frames, 2 * np.arange(count))
    return SegmentGraph(segments, views, np.zeros((count, 1)), np.array([3, 3, 0, 0, 0])), truth


@given(st.integers(2, 4), st.integers(5, 12), st.integers(0, 1000))
def test_a_segment_is_scored_against_each_cluster_without_itself(voices, count, seed):
    graph, truth = generated(voices, count, seed)
    terms = graph.assignment_terms(one_hot(truth))
    for number, (view, precisions) in enumerate(zip(graph.views, graph.precisions, strict=True)):
        points, known = view - np.average(view, axis=0, weights=precisions), np.flatnonzero(precisions)
        errors, variances = np.zeros((count, voices)), np.ones((count, voices))
        for segment in known:
            for voice in range(voices):
                weights = precisions * (truth == voice) * (np.arange(count) != segment)
                mass = weights.sum() + graphs.MEAN_WEIGHT
                variances[segment, voice] = 1 / precisions[segment] + 1 / mass
                errors[segment, voice] = ((points[segment] - weights @ points / mass) ** 2).sum()
        errors /= variances
        prior = graphs.USUAL_NOISE_SEGMENTS
        noise = (errors[np.arange(count), truth].sum() + prior * graphs.USUAL_NOISE) / (len(known) + prior)
        np.testing.assert_allclose(terms[..., number], -errors / noise - np.log(variances), atol=1e-3)


@pytest.mark.parametrize("voices", [2, 5, 10])
def test_elimination_passes_through_the_true_partition(voices):
    graph, truth = generated(voices, 8 * voices + 10, voices)

    def cosine_to_a_larger_cluster(labels):
        return graph.redundancy_features(labels)[:, 0]

    partitions = list(eliminate(graph, cosine_to_a_larger_cluster))
    assert [own.voices for own in partitions] == list(range(FIRST_CLUSTERS, 0, -1))
    found = partitions[-voices].labels
    assert np.array_equal(np.equal.outer(found, found), np.equal.outer(truth, truth))
    assert partitions[-voices - 1].redundancy > partitions[-voices].redundancy


def test_a_segment_holds_one_turn_and_no_overlap():
    speakers = np.repeat([0, 1, 2, 1, 0, 1, 0, 1], [20, 450, 50, 100, 30, 150, 20, 20])
    changes = np.isin(np.arange(len(speakers)), [*range(515, 525), *range(715, 725)])
    odds = (np.where(mask, 9.0, -9.0) for mask in (speakers > 0, speakers > 1, changes))
    segments = cut_segments(Segmentation(*odds, np.ones((1, 2)), 0 * speakers), speakers > 0)
    spans = [(own[0], own[-1] + 1) for own in segments.frames]
    assert spans == [(20, 170), (170, 320), (320, 470), (520, 620), (650, 720), (720, 800)]
    assert segments.turns.tolist() == [0, 0, 0, 1, 1, 2]
    assert [related[3].tolist() for related in segments.relations] == [[0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1]]


def test_overlap_goes_to_the_two_nearest_voices():
    activity, overlap = np.eye(3, dtype=bool).repeat(100, axis=1), np.arange(300) // 20 == 9
    assert with_overlap(activity, overlap)[:, 190].tolist() == [False, True, True]


def test_a_perceptron_recovers_known_odds_for_each_output():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20_000, 2))
    chances = expit(np.column_stack([3 * np.abs(points[:, 0]) - 2, 2 * points[:, 1]]))
    features = points * [100, 0.1] + 50
    fitted = fit_perceptron(features, rng.random(chances.shape) < chances, (16,), 12, 0)
    assert np.abs(expit(fitted.log_odds(features)) - chances).mean() < 0.015
