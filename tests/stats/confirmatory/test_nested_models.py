import numpy as np
import pytest

from surveypca.stats.confirmatory.fit_indices import compute_difference_test, compute_fit_indices
from surveypca.stats.confirmatory.invariance import (
    compute_score_tests,
    fit_invariance_models,
    search_partial_invariance,
)
from surveypca.stats.confirmatory.sample_statistics import build_likelihood, estimate_available_moments
from surveypca.stats.confirmatory.structure import FactorStructure
from tests.simulation.factor_items import PATTERN, simulate_two_groups

STRUCTURE = FactorStructure(PATTERN)


def fit_groups(sample, is_second):
    moments = [estimate_available_moments(sample.select_rows(mask)) for mask in (~is_second, is_second)]
    return fit_invariance_models(build_likelihood(moments), STRUCTURE)


def test_nested_models_equal_lavaans():
    """The expected values are from lavaan 0.7.2, with estimator = "MLM" and lavTestLRT()."""
    fits = fit_groups(*simulate_two_groups(0, shifted_item=1))
    assert [fit.df for fit in fits.values()] == [102, 111, 120]
    actual = [compute_fit_indices(fit).chi2_scaled for fit in fits.values()]
    actual.append(compute_difference_test(fits["scalar"], fits["metric"]).chi2)
    np.testing.assert_allclose(actual, [102.74, 107.49, 163.59, 64.52], rtol=2e-3)


@pytest.mark.parametrize("design", ["simple", "crossed", "nested", "panel"])
def test_only_a_shifted_intercept_is_named(design):
    searches = search_partial_invariance(
        fit_groups(*simulate_two_groups(1, design, shifted_item=5, respondent_count=2000))
    )
    assert not searches["metric"].freed and not searches["scalar"].is_rejected
    (test,) = [*searches["scalar"].freed, *searches["scalar"].flagged]
    assert (STRUCTURE.parameter_items[test.parameter], test.group) == (5, 1)
    assert test.difference == pytest.approx(0.4, abs=0.15)  # the standard error is up to 0.06


def test_score_test_approximates_the_difference_test():
    fits = fit_groups(*simulate_two_groups(2, shifted_item=5, shift=0.6))
    partial = search_partial_invariance(fits)["scalar"]
    assert len(partial.freed) == 1
    largest = max(test.chi2 for test in compute_score_tests(fits["scalar"], "intercept"))
    assert largest == pytest.approx(fits["scalar"].chi2 - partial.fit.chi2, rel=0.2)


def test_item_unrelated_to_its_factor_in_one_group_has_its_loading_and_intercept_freed():
    sample, is_second = simulate_two_groups(3)
    sample.responses[is_second, 0] = np.random.default_rng(3).permutation(sample.responses[is_second, 0])
    searches = search_partial_invariance(fit_groups(sample, is_second))
    assert [test.parameter for test in searches["metric"].freed] == [0]
    assert not searches["scalar"].fit.constraints.is_shared[STRUCTURE.parameter_items == 0].any()
