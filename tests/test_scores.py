"""The calibrated score: its fit, its cohort, and its upgrade from the released formats."""

import shutil
from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from support import EXAMPLES, REFERENCE, ROOT, VOICES, cli, copy_calls, example_channels, rows

import earmark
from earmark.archive.database import open_for_reading
from earmark.audio.encode import Codec, encode
from earmark.core.results import Side
from earmark.numerics.plda import Projection, unit
from earmark.research.training.trials import PRIOR, PairFeatures, Trials, fit_calibration
from earmark.systems.models import load_model
from earmark.voice.scorer import Calibration, Scorer, duration_term, negative_log_distance

STORED = ROOT / "tests" / "data"
START = Calibration(9, -3)


def plain_scorer(size, cohort=()):
    return Scorer(Projection(np.zeros(size), np.eye(size)), np.reshape(cohort, (-1, size)), START)


def trials_of(vectors, speakers, seconds):
    sides = [Side(np.array([[0, 100 * n]]), vector) for vector, n in zip(vectors, seconds, strict=True)]
    return Trials(sides, speakers, np.arange(len(sides)), ~np.eye(len(sides), dtype=bool))


def test_the_fit_is_scikit_learns_weighted_logistic_regression(monkeypatch):
    monkeypatch.setattr("earmark.research.training.trials.STRONG_DENSITY", 1)
    rng = np.random.default_rng(0)
    cosines, inverse_duration, similarity = (
        rng.uniform(0, 0.9, 9000),
        rng.uniform(0, 1, 9000),
        rng.uniform(0, 1, (9000, 2)),
    )
    above = (similarity - np.median(similarity)).clip(0).sum(axis=1)
    terms = np.column_stack([negative_log_distance(cosines), duration_term(inverse_duration), -above])
    pairs = PairFeatures(rng.random(9000) < expit(terms @ [4, 1, 2] - 2), cosines, inverse_duration, similarity)
    outside = LogisticRegression(alpha=1e-9, tol=1e-8).fit(terms, pairs.same, pairs.shares)
    curve = fit_calibration([pairs], START)
    scores = curve(cosines, inverse_duration) + curve.cohort_offsets(similarity).sum(axis=1)
    np.testing.assert_allclose(scores + logit(PRIOR), outside.decision_function(terms), atol=0.05)


def test_a_model_that_knows_nothing_scores_below_zero():
    rng = np.random.default_rng(0)
    trials = trials_of(rng.normal(size=(300, 30)), np.arange(300) % 50, [20] * 300)
    pairs = trials.measured(plain_scorer(30))
    assert pairs.scores(fit_calibration([pairs], START)).max() < -0.5


def test_the_cohort_term_is_the_mean_cosine_to_the_nearest(monkeypatch):
    monkeypatch.setattr("earmark.voice.scorer.BLOCK", 7)
    rng = np.random.default_rng(0)
    cohort, vectors = rng.normal(size=(50, 6)), rng.normal(size=(30, 6))
    scorer = replace(plain_scorer(6, cohort), calibration=Calibration(9, 0, 0, cohort_weight=2, cohort_floor=0.65))
    nearest = [np.mean(sorted(unit(cohort) @ vector)[-5:]) for vector in unit(vectors)]
    assert min(nearest) < 0.65 < max(nearest)
    np.testing.assert_allclose(scorer.project(vectors, np.ones(30)).offsets, -2 * np.maximum(nearest, 0.65), rtol=1e-6)


def test_a_cohort_keeps_the_scores_calibrated_in_a_population_that_the_fit_never_saw():
    rng, speakers = np.random.default_rng(0), np.arange(300) % 100
    accent = rng.normal(size=40)

    def population(strength):
        """Each person has the accent more or less."""
        voices = rng.normal(size=(100, 40)) + strength * rng.uniform(0.5, 1.5, (100, 1)) * accent
        return trials_of(voices[speakers] + rng.normal(0, 0.7, (300, 40)), speakers, [20] * 300)

    cohort = rng.normal(size=(600, 40)) + rng.uniform(0, 1.3, (600, 1)) * accent
    known, unseen, costs = [population(0), population(0.5)], population(1), []
    for scorer in (plain_scorer(40), plain_scorer(40, cohort)):
        curve = fit_calibration([own.measured(scorer) for own in known], START)
        costs.append(unseen.detection(replace(scorer, calibration=curve)).cllr)
    assert costs[1] < 0.6 * costs[0]


def test_calibration_allows_for_short_sides():
    rng, speakers, scorer = np.random.default_rng(0), np.arange(400) % 80, plain_scorer(24)
    seconds = rng.choice([2, 60], 400)
    vectors = rng.normal(size=(80, 24))[speakers] + rng.normal(0, np.sqrt(0.4 + 3 / seconds)[:, None], (400, 24))
    trials = trials_of(vectors, speakers, seconds)
    curve = fit_calibration([trials.measured(scorer)], START)
    embeddings = replace(scorer, calibration=curve).project_all(trials.sides)
    scores, targets = embeddings.scores(embeddings), trials.same & trials.fair
    brief, long = (scores[targets & np.outer(seconds == n, seconds == n)].mean() for n in (2, 60))
    assert 0 < brief < long / 2
    assert curve(np.array(0), 1) > curve(np.array(0), 1 / 30) + 1  # nor do they disprove much
    # True ratios average to one over the non-targets, which a check of the rare high ones cannot fake.
    assert np.exp(scores[~trials.same].clip(max=5)).mean() == pytest.approx(1 - (scores[targets] > 5).mean(), abs=0.25)


def test_a_lossy_recorder_does_not_make_strangers_alike(model, tmp_path):
    (tmp_path / "calls").mkdir()
    for number in range(1, 7):
        saved = encode(example_channels(number)[0], Codec("libmp3lame", "mp3", 24000))
        (tmp_path / "calls" / f"call{number:02d}.mp3").write_bytes(saved)
    earmark.run(tmp_path / "calls", tmp_path / "out", model=model)
    assert earmark.evaluate(tmp_path / "out", REFERENCE).cluster_impurity == 0


def test_a_network_calibration_of_format_1_keeps_its_scores():
    rng = np.random.default_rng(0)
    scorer = load_model(STORED / "model-1.npz").scorer
    vectors = scorer.projection.mean + 0.05 * (rng.normal(size=192) + rng.normal(size=(3, 192)) * [[0.3], [0.6], [2]])
    embeddings = scorer.project(vectors, [40, 10, 15])
    assert embeddings.scores(embeddings)[np.triu_indices(3, 1)] == pytest.approx([17.84, 3.55, 2.70], abs=0.15)


def test_a_trained_model_of_format_1_links_the_examples_no_more_freely(tmp_path):
    earmark.run(EXAMPLES, tmp_path, model=STORED / "trained-1.npz")
    scores = earmark.evaluate(tmp_path, REFERENCE)
    assert scores.cluster_impurity == 0
    assert scores.equal_impurity < 0.25


def test_a_released_archive_gets_the_new_scores_without_its_recordings(models, tmp_path):
    (old := tmp_path / "old").mkdir()
    (tmp_path / "nothing").mkdir()
    shutil.copy(STORED / "archive-1.sqlite", old / "archive.sqlite")
    before = [(call.call, call.speakers) for call in earmark.calls(old)], earmark.corrections(old)
    assert "Read 0 calls" in cli("run", tmp_path / "nothing", "-o", old).stdout
    assert ([(call.call, call.speakers) for call in earmark.calls(old)], earmark.corrections(old)) == before
    assert all(side["link_probability"] for side in rows(old / "sides.csv"))

    # The stored voiceprints are still those that the model makes of those turns, and score as they do.
    earmark.run(copy_calls(tmp_path / "calls", 1, 4), tmp_path / "new", turns=old / "turns.rttm", jobs=1)
    upgraded, fresh = (
        {hit.call: hit.score for hit in earmark.search(own, VOICES / "George.opus", all_calls=True)[0].hits}
        for own in (old, tmp_path / "new")
    )
    assert {call: upgraded[call] for call in fresh} == pytest.approx(fresh, abs=0.3)
    with open_for_reading(old) as store, open_for_reading(tmp_path / "new") as new:
        assert astuple(store.scorer().calibration) == astuple(new.scorer().calibration)
