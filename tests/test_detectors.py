"""The two-wire paper's numerics, against brute force, outside libraries and data on which its findings must hold."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.metrics import det_curve, log_loss
from sklearn.svm import SVC

from earmark.core.options import PAPER_DETECTORS, DetectorName, Norm
from earmark.core.progress import silent
from earmark.detectors.paper import front_end, svm, systems
from earmark.detectors.paper import model as two_wire
from earmark.detectors.paper.frames import FrameScores
from earmark.detectors.paper.model import Cohort, TwoWireModel
from earmark.detectors.paper.scoring import SystemBank
from earmark.detectors.paper.supervectors import Distances, SessionCovariance, by_difference, by_ratio
from earmark.detectors.paper.systems import Enrolment
from earmark.detectors.table import DETECTORS
from earmark.detectors.voiceprints import combine_sides, matches, top_mean
from earmark.diarization.som import GRID, fit_map
from earmark.numerics.adaptation import AdaptedGmms, Alignment
from earmark.numerics.gmm import Gmm
from earmark.research.metrics.detection import measure_detection
from earmark.research.training import two_wire as training
from earmark.research.training.examples import Shard
from earmark.research.training.subspaces import ShardSet

SEEDS = st.integers(0, 9999)


def floats(values):
    return np.asarray(values, np.float32)


def random_case(seed, components=4):
    rng = np.random.default_rng(seed)
    shape = components, 3
    ubm = Gmm(*map(floats, (rng.dirichlet([5] * components), rng.normal(0, 1, shape), rng.uniform(0.5, 2, shape))))
    targets = AdaptedGmms(
        ubm.weights, floats(rng.dirichlet([5] * components, 2)), floats(rng.normal(0, 0.4, (2, *shape)))
    )
    return ubm, targets, floats(rng.normal(0, 1.2, (50, 3)))


def log_densities(frames, weights, means, variances):
    return np.log(weights) + norm.logpdf(frames[:, None], means, np.sqrt(variances)).sum(axis=2)


@given(SEEDS)
def test_frame_scores_match_the_densities(seed):
    ubm, targets, frames = random_case(seed)
    scores = FrameScores(targets, Alignment.of(ubm, frames))
    background = log_densities(frames, ubm.weights, ubm.means, ubm.variances)
    for n, (weights, shifts) in enumerate(zip(targets.weights, targets.shifts, strict=True)):
        own = log_densities(frames, weights, ubm.means + shifts * np.sqrt(ubm.variances), ubm.variances)
        means_only = own - np.log(weights / ubm.weights)
        ratios, best = logsumexp(means_only, axis=1) - logsumexp(background, axis=1), own.argmax(axis=1)
        single, share = (means_only - background)[np.arange(50), best], (weights / (weights + ubm.weights))[best]
        expected = {
            "plain": ratios.mean(),
            "top": np.sort(ratios)[-15:].mean(),
            "expected": np.average(single, weights=share),
            "discriminative": np.average(single, weights=(2 * share - 1).clip(0) + 1e-12) * (share.max() > 0.5),
        }
        assert {name: getattr(scores, name)()[n] for name in expected} == pytest.approx(expected, abs=2e-3)


@given(SEEDS)
def test_the_top_gaussians_are_the_likeliest(seed):
    ubm, _, frames = random_case(seed, components=30)
    densities = log_densities(frames, ubm.weights, ubm.means, ubm.variances)
    found = np.take_along_axis(densities, Alignment.of(ubm, frames).top, 1)
    np.testing.assert_allclose(found, -np.sort(-densities)[:, :5], atol=1e-4)


@given(SEEDS)
def test_adaptation_selection_and_mixing_agree_with_the_frames(seed):
    ubm, _, frames = random_case(seed)
    whole = Alignment.of(ubm, frames)
    shares = ubm.posteriors(frames)[0]
    counts = shares.sum(axis=0)
    mapped = AdaptedGmms.from_statistics(ubm, whole.statistics, 8, 8)
    means = (shares.T @ frames + 8 * ubm.means) / (counts[:, None] + 8)
    weights = (counts**2 / 50 + 8 * ubm.weights) / (counts + 8)
    np.testing.assert_allclose(ubm.means + mapped.shifts[0] * np.sqrt(ubm.variances), means, atol=1e-4)
    np.testing.assert_allclose(mapped.weights[0], weights / weights.sum(), atol=1e-5)

    parts = whole.statistics_of_each(np.column_stack([np.arange(50) < 20, np.arange(50) >= 20]))
    np.testing.assert_allclose(parts.sums[0], Alignment.of(ubm, frames[:20]).statistics.sums[0], atol=1e-4)
    # Without the prior, equation 6 is exactly the mixture of all the frames.
    sides, together = (AdaptedGmms.from_statistics(ubm, statistics, 0, 0) for statistics in (parts, whole.statistics))
    np.testing.assert_allclose(sides[:1].mixed(sides[1:], floats([0.4])).shifts, together.shifts, atol=1e-3)


@given(SEEDS, st.sampled_from([by_ratio, by_difference]))
def test_weighted_distances_match_a_full_covariance(seed, weighting):
    (ubm, targets, frames), rng = random_case(seed), np.random.default_rng(seed)
    session = two_wire.adapt(ubm, Alignment.of(ubm, frames).statistics)
    genders = [
        SessionCovariance(own + 0.01, np.linalg.qr(rng.normal(size=(12, 2)))[0].T, np.array([9.0, 4.0]))
        for own in targets.supervectors
    ]
    distances = Distances(targets, genders, weighting)
    for n, gender in enumerate(genders):
        weights = (targets.weights[n] - ubm.weights).clip(0)
        weights /= (targets.weights[n] + ubm.weights) if weighting is by_ratio else 1
        variances = (ubm.weights * weights.sum() / (weights + 1e-9)).repeat(3).astype(float)
        precision = np.linalg.inv(np.diag(variances) + gender.directions.T * (gender.excess - 1) @ gender.directions)
        one, other = (vector - gender.centre for vector in (targets.supervectors[n], session.supervectors[0]))
        gap = one / np.sqrt(one @ precision @ one) - other / np.sqrt(other @ precision @ other)
        for sessions in (session, session[np.zeros(2, int)]):
            assert distances.scores(sessions)[n] == pytest.approx(-gap @ precision @ gap / 2, abs=1e-3)


@pytest.mark.parametrize("even", [True, False])
def test_the_svms_match_scikit_learns_linear_ones(even):
    rng = np.random.default_rng(0)
    background, positives, test = rng.normal(size=(30, 12)), rng.normal(1, 1, (2, 3, 12)), rng.normal(size=12)
    usable, weights = rng.random((2, 30)) < 0.8, np.ones((2, 4)) if even else rng.uniform(0, 2, (2, 4))
    margins = svm.LinearSvms.fitted(positives, background, usable, weights).margins(test)
    for margin, own, allowed, weight in zip(margins, positives, usable, weights, strict=True):
        points, scale = np.vstack([own, background[allowed]]), np.sqrt(weight.repeat(3))
        outside = SVC(C=svm.COST, kernel="linear").fit(points * scale, np.arange(len(points)) < 3)
        assert margin == pytest.approx(outside.decision_function([test * scale])[0], abs=0.01)


class World:
    """Speakers as the paper imagines them: each has Gaussians of their own, and each session a shift."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(0)
        self.ubm = Gmm(floats(np.full(64, 1 / 64)), floats(rng.normal(0, 3, (64, 6))), floats(np.ones((64, 6))))
        self.lines = rng.normal(0, 0.2, (64, 6, 3))

    def speaker(self):
        return self.rng.dirichlet([0.8] * 64), self.rng.normal(0, 0.35, (64, 6))

    def session(self, speaker, frames=1500):
        weights, shifts = speaker
        means = self.ubm.means + shifts + self.lines @ self.rng.normal(size=3)
        return floats(self.rng.normal(means[self.rng.choice(64, frames, p=weights)]))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """How far apart each detector puts targets and others (d'), on sides and on summed calls; and its makings."""
    world, path = World(), tmp_path_factory.mktemp("generated") / "0.npz"
    with pytest.MonkeyPatch.context() as patch:
        for module in (systems, two_wire, training):
            patch.setattr(module, "features", lambda session: session)
        patch.setattr(training, "speech_cepstra", lambda session: session)
        known = [world.speaker() for _ in range(40)]
        Shard([world.session(one) for one in known for _ in range(4)], np.arange(40).repeat(4)).save(path)
        covariance = training.fit_covariance(ShardSet([path], 1, silent), world.ubm, 3, 0)
        cohorts = [Cohort.from_sessions([(n, world.session(world.speaker())) for n in range(40)]) for _ in range(2)]
        model, people = (
            TwoWireModel(world.ubm, (covariance,), world.ubm, None, *cohorts),
            [world.speaker() for _ in range(40)],
        )
        voices = [
            Enrolment([own := world.session(one)], [np.vstack([own, world.session(world.speaker())])]) for one in people
        ]
        sides = [world.session(one) for one in people * 5]
        calls = [[side, np.vstack([side, world.session(world.speaker())])] for side in sides]
        ready = SystemBank(model, voices, PAPER_DETECTORS, 1)
        raw = np.array([list(map(ready.raw_scores, call)) for call in calls])
    scores, same = ready.normalised(raw, Norm.TZ), np.tile(np.eye(40, dtype=bool), (5, 1))
    apart = {}
    for (d, name), (c, condition) in itertools.product(enumerate(PAPER_DETECTORS), enumerate(("4w", "2w"))):
        targets, others = scores[:, c, d][same], scores[:, c, d][~same]
        apart[name.value, condition] = (targets.mean() - others.mean()) / np.sqrt((targets.var() + others.var()) / 2)
    return apart, world, covariance, ready, raw


def test_the_session_directions_are_recovered(generated):
    _, world, covariance, *_ = generated
    truth = np.linalg.qr(world.lines.reshape(-1, 3))[0]
    assert np.linalg.svd(covariance.directions @ truth, compute_uv=False).min() > 0.9


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        *(((name, "4w"), (name, "2w")) for name in ("gmm", "isis", "svm")),
        (("isis", "4w"), ("supervector", "4w")),
        (("svm", "4w"), ("supervector", "4w")),
        *(((f"gmm-{variant}", "2w"), ("gmm", "2w")) for variant in ("top", "expected", "discriminative")),
        *(
            ((f"{name}-{weight}", "2w"), (name, "2w"))
            for name in ("supervector", "isis")
            for weight in ("ratio", "difference")
        ),
        (("svm", "2w"), ("svm-summed", "2w")),
        (("svm-virtual", "2w"), ("svm-summed", "2w")),
    ],
)
def test_the_papers_findings_hold_where_its_assumptions_do(better, worse, generated):
    assert generated[0][better] > generated[0][worse]


def test_the_norms_standardise_their_cohorts(generated):
    *_, ready, raw = generated
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(systems, "features", lambda session: session)
        impostors = np.array([ready.raw_scores(session) for session in ready.model.impostors.sessions])
    z = ready.normalised(impostors, Norm.Z)
    np.testing.assert_allclose([z.mean(axis=0) + 1, z.std(axis=0)], 1, atol=1e-3)
    cohort = raw[0, 0, 0, 40:]
    np.testing.assert_allclose(
        ready.normalised(raw, Norm.T)[0, 0, 0], (raw[0, 0, 0, :40] - cohort.mean()) / cohort.std()
    )


def test_energy_detection_follows_the_level_and_not_the_gain():
    loud = np.repeat(np.arange(12) % 3 == 0, 100)
    mel = floats(np.random.default_rng(0).normal(0, 0.3, (1200, 32)) + 6 * loud[:, None])
    for gain in (-9, 4):
        assert (front_end.energy_speech(mel + gain) == loud).mean() > 0.98
    assert front_end.features(front_end.speech_cepstra(mel)).shape[1] == 26


def test_a_map_keeps_neighbours_together_and_covers_the_data():
    points = floats(np.random.default_rng(0).uniform(0, [6, 10], (3000, 2)))
    cells = fit_map(points)
    assert np.linalg.norm(points[:, None] - cells, axis=2).min(axis=1).mean() < 0.5
    assert all(np.linalg.norm(np.diff(cells.reshape(*GRID, 2), axis=axis), axis=2).max() < 1.6 for axis in (0, 1))


def test_top_mean_takes_the_best_segments_weighted_by_their_odds():
    segments = np.array([[4, -3, 0, -5, -6], [1, -np.inf, -np.inf, -np.inf, -np.inf]])
    np.testing.assert_allclose(top_mean(segments), [np.average([4, 0], weights=[0.98201, 0.5]), 1], atol=1e-4)


def test_a_call_scores_the_mean_of_its_sides_likelihood_ratios():
    sides = np.array([[2.0, -1.0, -np.inf], [0.5, -np.inf, -np.inf]])
    np.testing.assert_allclose(combine_sides(sides), [np.log((np.e**2 + 1 / np.e) / 2), 0.5])


def test_every_detector_name_has_one_entry():
    assert list(DETECTORS) == list(DetectorName)
    assert tuple(systems.PAPER_SYSTEMS) == PAPER_DETECTORS


@pytest.mark.parametrize("calls", [10, 1000, 100_000])
def test_strangers_rarely_match_in_an_archive_of_any_size(calls):
    rng = np.random.default_rng(calls)  # true log-likelihood ratios have a variance of twice their mean
    assert np.mean([matches(rng.normal(-10, 20**0.5, calls)).any() for _ in range(100)]) < 0.1
    scores = rng.normal(np.where(np.arange(calls) % 2, 10, -10), 20**0.5)
    assert matches(scores)[1::2].mean() > 0.79  # while someone in many calls is still found


@given(SEEDS)
def test_detection_figures_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    targets, others = rng.normal(2, 2, 60).round(1), rng.normal(-2, 2, 300).round(1)
    labels, scores = np.arange(360) < 60, np.concatenate([targets, others])
    alarms, misses, _ = det_curve(labels, scores)
    found = measure_detection(targets, others)
    assert found.min_dcf == pytest.approx(min((0.1 * misses + 0.99 * alarms).min(), 0.1))
    assert np.minimum(misses, alarms).max() - 1e-9 <= found.eer <= np.maximum(misses, alarms).min() + 1e-9
    assert found.actual_dcf == pytest.approx(0.1 * (targets < 2.293).mean() + 0.99 * (others > 2.293).mean())
    balanced = log_loss(labels, 1 / (1 + np.exp(-scores)), sample_weight=np.where(labels, 5, 1))
    assert found.cllr == pytest.approx(balanced / np.log(2))
