"""Each estimator recovers what generated its data, and EM never lowers its objective."""

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from earmark.core.arrays import distinct_edges
from earmark.numerics.baum_welch import BaumWelchStatistics
from earmark.numerics.factors import FactorModel
from earmark.numerics.gmm import Gmm, fit_gmm
from earmark.numerics.logistic import fit_log_odds, fit_logistic
from earmark.numerics.plda import ClassStatistics, Plda, fit_lda, fit_plda, fit_wccn, likelihood_ratio_terms

SEEDS = pytest.mark.parametrize("seed", range(3))
MIXTURE = Gmm(
    np.array([0.1, 0.2, 0.3, 0.4], np.float32),
    np.array([[-20, -9], [-20, 9], [20, -9], [20, 9]], np.float32),
    np.array([[1, 2], [0.5, 1], [2, 1], [1, 1.5]], np.float32) * 4,
)


def draw(gmm, frames, rng, shifts=0):
    which = rng.choice(len(gmm.weights), frames, p=gmm.weights / gmm.weights.sum())
    means = gmm.means + shifts * np.sqrt(gmm.variances)
    return rng.normal(means[which], np.sqrt(gmm.variances[which])).astype(np.float32)


def never_falls(values):
    return (np.diff(values) >= -1e-5 * np.abs(values[:-1])).all() and values[-1] > values[0]


def test_mixture_density_matches_scipy():
    points = draw(MIXTURE, 3000, np.random.default_rng(0))
    parts = zip(MIXTURE.weights, MIXTURE.means, MIXTURE.variances, strict=True)
    density = sum(weight * multivariate_normal(mean, np.diag(variance)).pdf(points) for weight, mean, variance in parts)
    np.testing.assert_allclose(MIXTURE.log_likelihoods(points), np.log(density), atol=1e-3)


@SEEDS
def test_mixture_is_recovered(seed):
    truth = Gmm(MIXTURE.weights, MIXTURE.means, MIXTURE.variances * 2.5)
    fitted = fit_gmm(draw(truth, 40_000, np.random.default_rng(seed)), 4, iterations=30)
    order = np.argsort(fitted.weights)
    np.testing.assert_allclose(fitted.weights[order], truth.weights, atol=0.01)
    np.testing.assert_allclose(fitted.means[order], truth.means, atol=0.2)
    np.testing.assert_allclose(fitted.variances[order], truth.variances, rtol=0.1)


@SEEDS
def test_mixture_em_never_lowers_the_likelihood(seed):
    points = np.random.default_rng(seed).gamma(2, size=(3000, 3)).astype(np.float32)
    start = fit_gmm(points, 8, iterations=0)
    assert never_falls([start.refitted(points, steps).moments(points).log_likelihood for steps in range(10)])


def factor_data(seed, segments=600):
    rng = np.random.default_rng(seed)
    loadings, factors = rng.normal(0, 0.3, (4, 2, 2)), rng.normal(size=(segments, 2))
    speech = [draw(MIXTURE, 300, rng, loadings @ factor) for factor in factors]
    return loadings, factors, BaumWelchStatistics.from_segments(MIXTURE, speech)


@SEEDS
def test_loadings_are_recovered_and_em_never_lowers_the_likelihood(seed):
    loadings, _, statistics = factor_data(seed)
    model, objectives = FactorModel.from_random(MIXTURE, 2, np.random.default_rng(seed)), []
    for _ in range(12):
        expected = model.expectations(statistics)
        objectives.append(expected.objective)
        model = model.improved(expected)
    assert never_falls(objectives)
    found, true = model.loadings.reshape(8, 2), loadings.reshape(8, 2)
    assert np.linalg.norm(found @ found.T - true @ true.T) < 0.15 * np.linalg.norm(true @ true.T)


def test_factors_are_the_posterior_means_and_near_the_truth():
    loadings, factors, statistics = factor_data(0, 50)
    found, flat = FactorModel(MIXTURE, loadings.astype(np.float32)).factors(statistics), loadings.reshape(8, 2)
    for own, counts, sums in zip(found, statistics.counts, statistics.stacked_sums, strict=True):
        precision = np.eye(2) + flat.T @ np.diag(counts.repeat(2)) @ flat
        np.testing.assert_allclose(own, np.linalg.solve(precision, flat.T @ sums), atol=1e-4)
    assert np.corrcoef(found.ravel(), factors.ravel())[0, 1] > 0.95


def test_sliding_factors_equal_those_of_each_window():
    rng = np.random.default_rng(0)
    model, speech = FactorModel.from_random(MIXTURE, 3, rng), draw(MIXTURE, 2345, rng)
    windows = [speech[max(start - 50, 0) : start + 50] for start in range(0, len(speech), 10)]
    expected = model.factors(BaumWelchStatistics.from_segments(MIXTURE, windows))
    np.testing.assert_allclose(model.sliding_factors(speech, 10, 10), expected, atol=1e-4)


def plda_data(seed, speakers):
    rng = np.random.default_rng(seed)
    root = rng.normal(0, 0.4, (5, 5)) + np.eye(5)
    truth = Plda(rng.normal(size=5), rng.normal(size=(5, 2)), root @ root.T)
    labels = np.repeat(np.arange(speakers), rng.integers(1, 6, speakers))
    voices = rng.normal(size=(speakers, 2)) @ truth.voices.T
    return truth, truth.mean + voices[labels] + rng.normal(size=(len(labels), 5)) @ root.T, labels


def joint_log_density(plda, vectors):
    count = len(vectors)
    covariance = np.kron(np.ones((count, count)), plda.voices @ plda.voices.T) + np.kron(np.eye(count), plda.noise)
    return multivariate_normal(np.tile(plda.mean, count), covariance).logpdf(np.ravel(vectors))


@SEEDS
def test_plda_is_recovered(seed):
    truth, vectors, labels = plda_data(seed, 8000)
    fitted = fit_plda(ClassStatistics.from_vectors(vectors, labels), 2, iterations=50)
    for found, true in ((fitted.noise, truth.noise), (fitted.voices @ fitted.voices.T, truth.voices @ truth.voices.T)):
        assert np.linalg.norm(found - true) < 0.07 * np.linalg.norm(true)


@SEEDS
def test_plda_em_never_lowers_the_likelihood(seed):
    _, vectors, labels = plda_data(seed, 40)
    statistics = ClassStatistics.from_vectors(vectors, labels)
    models = [fit_plda(statistics, 2, steps) for steps in range(7)]
    assert never_falls([sum(joint_log_density(m, vectors[labels == s]) for s in range(40)) for m in models])


@SEEDS
def test_plda_score_is_the_ratio_of_joint_densities(seed):
    plda, vectors, _ = plda_data(seed, 3)
    projection, spreads = plda.diagonalised()
    shared, own = likelihood_ratio_terms(projection(vectors), spreads)
    for a, b in np.ndindex(len(vectors), len(vectors)):
        apart = joint_log_density(plda, vectors[[a]]) + joint_log_density(plda, vectors[[b]])
        assert shared[a] @ shared[b] + own[a] + own[b] == pytest.approx(
            joint_log_density(plda, vectors[[a, b]]) - apart
        )


@pytest.mark.filterwarnings("ignore:Only one sample")
def test_lda_matches_scikit_learn_and_wccn_whitens():
    truth, vectors, labels = plda_data(0, 3000)
    early = labels < 1000
    statistics = ClassStatistics.from_vectors(vectors[early], labels[early])
    statistics += ClassStatistics.from_vectors(vectors[~early], labels[~early])
    lda, wccn = fit_lda(statistics, 2), fit_wccn(statistics)
    outside = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels).scalings_[:, :2]
    assert subspace_angles(lda.matrix, outside).max() < 0.05
    for matrix in (lda.matrix, wccn.matrix):
        np.testing.assert_allclose(matrix.T @ truth.noise @ matrix, np.eye(matrix.shape[1]), atol=0.07)


def test_logistic_regression_is_recovered():
    rng = np.random.default_rng(0)
    values = rng.normal([5, -1], [2, 0.1], (30_000, 2))
    labels = rng.random(len(values)) < expit(values @ [0.8, -12] - 15)
    fitted = fit_logistic([{"a": a, "b": b} for a, b in values], labels, ["a", "b"])
    assert [*fitted.weights.values(), fitted.bias] == pytest.approx([0.8, -12, -15], rel=0.05)


def test_balanced_calibration_gives_the_likelihood_ratio_whatever_the_prior():
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < 0.05
    (scale,), offset = fit_log_odds(rng.normal(3 * labels)[:, None], labels, balanced=True)
    assert (scale, offset) == pytest.approx((3, -4.5), rel=0.06)


@pytest.mark.parametrize("count", [0, 1, 60])
def test_distinct_edges_are_the_unordered_pairs_of_two_values(count):
    pairs = np.random.default_rng(count).integers(9, size=(count, 2))
    expected = sorted(map(sorted, {frozenset(pair) for pair in pairs.tolist() if pair[0] != pair[1]}))
    assert distinct_edges(*pairs.T).T.tolist() == expected
