import numpy as np
import pytest

from surveypca.stats.confirmatory.discrepancy import MlDiscrepancy
from surveypca.stats.confirmatory.estimation import SolutionStatus, fit_factor_model
from surveypca.stats.confirmatory.fit_indices import compute_fit_indices
from surveypca.stats.confirmatory.sample_statistics import (
    build_least_squares,
    build_likelihood,
    estimate_available_moments,
)
from surveypca.stats.confirmatory.standardized import standardize_solution
from surveypca.stats.confirmatory.structure import FactorStructure
from surveypca.stats.survey.sample import Sample
from tests.simulation.factor_items import LOADINGS, PATTERN, simulate_two_groups


def fit_matrix(covariance, pattern, is_orthogonal=False):
    covariance = np.asarray(covariance, float)
    discrepancy = MlDiscrepancy(np.array([500]), np.zeros((1, len(covariance))), covariance[None], None)
    return fit_factor_model(discrepancy, FactorStructure(np.asarray(pattern, bool), is_orthogonal))


def build_correlations(loadings, factor_correlations):
    correlations = loadings @ factor_correlations @ loadings.T
    np.fill_diagonal(correlations, 1)
    return correlations


# lavaan 0.7.2 on the responses of the test below: cfa(std.lv = TRUE), with estimator = "MLM" or ordered = TRUE.
LAVAAN = {
    "ml": [138.08, 0.96675, 0.95697, 0.043606, 0.052429, 0.036682, 0.69809, 0.025058, 0.60147, 0.035051],
    "wlsmv": [181.73, 0.9528, 0.93892, 0.059676, 0.070429, 0.04026, 0.8449, 0.026243, 0.62306, 0.031655],
}


@pytest.mark.parametrize("estimator", LAVAAN)
def test_fit_and_standard_errors_equal_lavaans(estimator):
    sample, _ = simulate_two_groups(0)
    responses = sample.responses.copy()
    responses[::3, 0] = responses[::3, 4]  # misfit, so that the indices are not at their bounds
    sample = Sample.from_responses(responses)
    discrepancy = (
        build_likelihood([estimate_available_moments(sample)])
        if estimator == "ml"
        else build_least_squares(sample, np.ones(12, bool))
    )
    fit = fit_factor_model(discrepancy, FactorStructure(PATTERN))
    indices, solution = compute_fit_indices(fit), standardize_solution(fit)
    actual = [indices.chi2_scaled, indices.cfi, indices.tli, indices.rmsea, indices.rmsea_upper, indices.srmr]
    actual += [
        solution.loadings[0, 0],
        solution.loading_errors[0, 0],
        solution.correlations[0, 1],
        solution.correlation_errors[0, 1],
    ]
    np.testing.assert_allclose(actual, LAVAAN[estimator], rtol=2e-3)


def test_score_is_the_gradient_of_the_discrepancy():
    sample, is_second = simulate_two_groups(1)
    discrepancy = build_likelihood(
        [estimate_available_moments(sample.select_rows(mask)) for mask in (is_second, ~is_second)]
    )
    structure, rng = FactorStructure(PATTERN), np.random.default_rng(1)
    values = structure.compute_start_values(discrepancy.covariance[0], discrepancy.means)
    values += 0.03 * rng.standard_normal(values.shape)
    step, parameters = 1e-6 * rng.standard_normal(values.shape), structure.unpack(values)
    score, _ = discrepancy.compute_score_and_information(parameters, structure.differentiate(parameters))
    change = discrepancy.evaluate(structure.unpack(values + step)) - discrepancy.evaluate(
        structure.unpack(values - step)
    )
    assert change == pytest.approx(-4 * np.vdot(score, step), rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_bifactor_population_is_recovered_in_any_units(seed):
    rng = np.random.default_rng(seed)
    pattern = np.column_stack([np.ones(12, bool), PATTERN])
    loadings, scale = pattern * rng.uniform(0.3, 0.65, pattern.shape), 10 ** rng.uniform(-3, 4, 12)
    fit = fit_matrix(
        build_correlations(loadings, np.eye(4)) * np.outer(scale, scale), pattern, is_orthogonal=True
    )
    solution = standardize_solution(fit)
    np.testing.assert_allclose(solution.loadings, loadings, atol=1e-4)
    expected = loadings[:, 0].sum() ** 2 / build_correlations(loadings, np.eye(4)).sum()
    assert solution.compute_omega(pattern[:, 0], 0) == pytest.approx(expected, abs=1e-4)


def test_loadings_sum_to_a_positive_number_if_the_first_item_is_reversed():
    loadings = PATTERN * LOADINGS[:, None]
    loadings[0] *= -1
    solution = standardize_solution(fit_matrix(build_correlations(loadings, 0.3 + 0.7 * np.eye(3)), PATTERN))
    np.testing.assert_allclose(solution.loadings, loadings, atol=1e-5)
    assert solution.correlations[0, 1] == pytest.approx(0.3, abs=1e-5)


def test_heywood_case_implicates_its_item():
    fit = fit_matrix([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]], np.ones((3, 1)))
    assert fit.diagnosis.status is SolutionStatus.NEGATIVE_VARIANCE
    assert fit.structure.parameter_items[fit.diagnosis.is_implicated[0]].tolist() == [0]


def test_model_without_a_minimum_has_no_estimates():
    fit = fit_matrix([[1, 0.4, 0.4], [0.4, 1, -0.2], [0.4, -0.2, 1]], np.ones((3, 1)))
    assert not fit.diagnosis.status.has_estimates


def test_factor_correlation_above_one_is_inadmissible():
    loadings = PATTERN[:8, :2] * 0.6
    fit = fit_matrix(build_correlations(loadings, np.array([[1, 1.1], [1.1, 1]])), PATTERN[:8, :2])
    assert fit.diagnosis.status is SolutionStatus.INDEFINITE_FACTOR_COVARIANCE


@pytest.mark.parametrize("is_structural", [True, False])
def test_uncorrelated_factor_with_two_items_is_not_identified(is_structural):
    pattern = PATTERN[:6, :2]
    fit = fit_matrix(build_correlations(pattern * 0.7, np.eye(2)), pattern, is_orthogonal=is_structural)
    assert fit.diagnosis.status is SolutionStatus.NOT_IDENTIFIED
    assert set(fit.structure.parameter_items[fit.diagnosis.is_implicated[0]]) == {4, 5}
