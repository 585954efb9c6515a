"""EM moments and their linearisation, on synthetic data."""

from dataclasses import replace

import numpy as np
import pytest

from surveypca.stats.correlation import conditional_moments, matrix
from surveypca.stats.correlation.em import estimate_em_moments
from surveypca.stats.correlation.em_influence import EmInfluence
from surveypca.stats.correlation.pearson import compute_moments, get_off_diagonal
from surveypca.stats.survey.sample import Sample


def make_sample(row_count=400, item_count=5, seed=0):
    """Return weighted rows whose probability of a missing response increases with the first item."""
    rng = np.random.default_rng(seed)
    responses = 3 + rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, item_count))
    is_missing = rng.random((row_count, item_count - 1)) < np.where(responses[:, :1] > 3, 0.45, 0.05)
    responses[:, 1:][is_missing] = np.nan
    return Sample.from_responses(responses, rng.uniform(0.5, 2, row_count))


def fit_em(sample):
    return estimate_em_moments(sample, compute_moments(sample))


def get_ml_covariance(moments):
    divisors = np.sqrt(1 - 1 / np.diag(moments.pairwise_n))
    return moments.covariance * np.outer(divisors, divisors)


def test_monotone_pattern_matches_closed_form():
    """Anderson (1957): regress y on x in the complete cases, and use the moments of x in all rows."""
    sample = make_sample(item_count=2)
    (x, y), weights = sample.responses.T, sample.weights
    is_complete = ~np.isnan(y)
    slope, intercept = np.polyfit(x[is_complete], y[is_complete], 1, w=np.sqrt(weights[is_complete]))
    residual = np.average((y - intercept - slope * x)[is_complete] ** 2, weights=weights[is_complete])
    mean, variance = np.average(x, weights=weights), np.cov(x, aweights=weights, ddof=0)
    moments = fit_em(sample)
    np.testing.assert_allclose(moments.mean, [mean, intercept + slope * mean], atol=1e-5)
    expected = variance * np.outer([1, slope], [1, slope]) + np.diag([0, residual])
    np.testing.assert_allclose(get_ml_covariance(moments), expected, atol=1e-5)


def test_estimate_zeroes_likelihood_gradient():
    sample = make_sample()
    moments = fit_em(sample)
    covariance, mean_gradient, gradient = get_ml_covariance(moments), np.zeros(5), np.zeros((5, 5))
    for row, weight in zip(sample.responses, sample.weights / sample.weights.sum(), strict=True):
        is_observed = ~np.isnan(row)
        precision = np.linalg.inv(covariance[np.ix_(is_observed, is_observed)])
        residual = precision @ (row - moments.mean)[is_observed]
        mean_gradient[is_observed] += weight * residual
        gradient[np.ix_(is_observed, is_observed)] += weight * (np.outer(residual, residual) - precision)
    assert max(np.abs(gradient).max(), np.abs(mean_gradient).max()) < 1e-5


@pytest.mark.parametrize("size", [1, 5, conditional_moments.MAX_SWEEP_SIZE + 1])
def test_invert_stack_matches_lapack(size):
    roots = np.random.default_rng(0).normal(size=(3, size, 2 * size))
    inverses = conditional_moments.invert_stack(np.moveaxis(roots @ roots.mT, 0, -1))
    np.testing.assert_allclose(np.moveaxis(inverses, -1, 0), np.linalg.inv(roots @ roots.mT), atol=1e-10)


def test_influence_matches_finite_differences():
    sample = make_sample()
    influence = EmInfluence(sample, fit_em(sample))
    mean_influence, covariance_influence = influence.compute_influence(slice(None))
    changes = 0.05 * np.random.default_rng(1).normal(size=sample.row_count) * sample.weights
    upper, lower = (fit_em(replace(sample, weights=sample.weights + sign * changes)) for sign in (1, -1))
    proportions = 2 * changes / sample.weights.sum()
    np.testing.assert_allclose(proportions @ mean_influence, upper.mean - lower.mean, atol=5e-5)
    expected = get_ml_covariance(upper) - get_ml_covariance(lower)
    np.testing.assert_allclose(np.tensordot(proportions, covariance_influence, 1), expected, atol=1e-4)
    totals = influence.compute_totals(slice(None), sample.weights + changes)
    np.testing.assert_allclose(influence.convert_totals(totals[None])[2][0], upper.correlation, atol=5e-5)


def test_influence_on_complete_data_is_centred_cross_product():
    sample = Sample.from_responses(np.random.default_rng(0).normal(size=(50, 3)))
    deviations = sample.responses - sample.responses.mean(axis=0)
    products = deviations[:, :, None] * deviations[:, None, :]
    mean_influence, covariance_influence = EmInfluence(sample, fit_em(sample)).compute_influence(slice(None))
    np.testing.assert_allclose(mean_influence, deviations, atol=1e-10)
    np.testing.assert_allclose(covariance_influence, products - products.mean(axis=0), atol=1e-10)


def test_null_effective_n_predicts_variance_of_correlations():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(25):
        responses = np.where(rng.random((150, 20)) < 0.2, np.nan, rng.normal(size=(150, 20)))
        sample = Sample.from_responses(responses)
        estimate = matrix.estimate_correlation(sample, "correlation", fit_em(sample))
        ratios.append(get_off_diagonal(estimate.correlation**2 * (estimate.null_effective_n - 1)))
    assert np.mean(ratios) == pytest.approx(1, abs=0.05)


def test_small_sample_gets_ridge_prior():
    moments = fit_em(make_sample(40, 20))
    assert moments.em.is_converged and moments.em.prior_weight > 0
    assert np.linalg.eigvalsh(moments.correlation)[0] > 0.01


def test_replicates_above_item_limit_are_centred_on_em_estimate(monkeypatch):
    monkeypatch.setattr(matrix, "MAX_ITEM_COUNT", 4)
    sample = make_sample()
    moments = fit_em(sample)
    reweighting = matrix.estimate_correlation(sample, "covariance", moments).reweighting
    totals = reweighting.make_totals_function()(slice(None), sample.weights)
    correlations, scales = reweighting.rebuild_matrices(totals[None])
    np.testing.assert_allclose(correlations[0], moments.correlation)
    np.testing.assert_allclose(scales[0], moments.sd)
