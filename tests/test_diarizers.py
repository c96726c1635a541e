"""The diarizers' stages, on generated data whose answer is known."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from earmark.core.track import Track
from earmark.diarization import bic, measures, paper_resegmentation, speaker_factors
from earmark.diarization.held_out import HeldOutMixtures
from earmark.numerics.plda import unit
from earmark.speech.pauses import bridge_pauses

TRUTH = np.repeat(np.arange(12) % 2 == 1, [400, 250, 600, 150, 300, 500] * 2)


def two_voices(distance, dimensions=12, truth=TRUTH):
    rng = np.random.default_rng(0)
    return (
        rng.normal(size=(len(truth), dimensions)) + distance * np.outer(truth, unit(rng.normal(size=dimensions)))
    ).astype(np.float32)


def agreement(found, truth=TRUTH):
    return max((found == truth).mean(), (found != truth).mean())


def test_the_principal_split_and_core_segmentation_find_two_voices():
    stream = two_voices(2.5)
    start = speaker_factors.principal_split(stream)
    assert 0.85 < agreement(start) < 0.95
    assert agreement(speaker_factors.core_segmentation(stream, start)) > 0.99


def test_viterbi_resegmentation_moves_boundaries_into_place():
    late = np.roll(TRUTH, 30)
    found = paper_resegmentation.viterbi_resegment(
        two_voices(6), late, paper_resegmentation.switch_costs(np.arange(len(TRUTH)))
    )
    assert agreement(late) < 0.93 < 0.99 < agreement(found)


def test_soft_clustering_gives_a_segment_back():
    wrong = TRUTH.copy()
    wrong[1250:1400] = False
    pauses = np.arange(len(TRUTH)) + np.diff(TRUTH, prepend=False).cumsum()
    assert (
        paper_resegmentation.soft_cluster(two_voices(4), wrong, paper_resegmentation.switch_costs(pauses)) == TRUTH
    ).all()


def test_held_out_mixtures_find_real_differences_and_do_not_echo_their_labels():
    def vote(distance):
        return HeldOutMixtures(two_voices(distance, 32)).evidence(np.eye(2)[TRUTH * 1]).argmax(axis=1)

    assert (vote(6) == TRUTH).mean() > 0.95
    assert (vote(0) == TRUTH).mean() < 0.55


def test_delta_bic_is_the_penalised_likelihood_gain(monkeypatch):
    monkeypatch.setattr(bic, "PRIOR_FRAMES", 0)
    first, second = np.split(two_voices(2, 3)[:650].astype(float), [400])

    def fit(points):
        return multivariate_normal(points.mean(axis=0), np.cov(points.T, bias=True)).logpdf(points).sum()

    terms = [np.column_stack([np.ones(len(points)), points]) for points in (first, second)]
    expected = fit(first) + fit(second) - fit(np.vstack([first, second])) - (3 + 6) / 2 * np.log(650)
    assert bic.delta_bic(*(own.T @ own for own in terms)) == pytest.approx(expected)


def test_bic_clustering_finds_two_voices():
    assert agreement(bic.bic_clustering(two_voices(4), np.array([0]))) > 0.97


def test_every_measure_prefers_the_true_split():
    mel = two_voices(12, 32)
    stream, wrong = mel[::10] + 1, np.arange(len(TRUTH)) < len(TRUTH) // 2
    good, bad = measures.paper_measures(mel, stream, TRUTH), measures.paper_measures(mel, stream, wrong)
    assert good["bic"] > bad["bic"]
    assert good["spread_ratio"] > bad["spread_ratio"] + 1
    assert good["cosine"] < bad["cosine"] - 0.1


@pytest.mark.parametrize(
    ("frames", "below", "bridged"), [(30, 20, True), (40, 20, False), (40, 60, True), (60, 60, False)]
)
def test_a_longer_pause_is_part_of_its_turn_only_if_the_line_mutes_it(frames, below, bridged):
    voice = np.repeat([True, False, True], [100, frames, 100])
    gains = np.where(voice, 1, 10 ** (-below / 20)).repeat(80)
    track = Track.from_samples((np.random.default_rng(0).standard_normal(len(gains)) * gains).astype(np.float32))
    assert np.array_equal(bridge_pauses(track, voice), voice | bridged)
