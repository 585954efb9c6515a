from dataclasses import replace

import numpy as np
import pytest

from surveypca.stats.confirmatory.sample_statistics import (
    build_likelihood,
    estimate_available_moments,
    estimate_likelihood_moments,
)
from surveypca.stats.survey.sample import ReplicateFactors, Sample, SurveyDesign
from tests.simulation.factor_items import simulate_two_groups


def compute_difference_variance(sample, is_second):
    """Return the sampling variance of the difference between the groups in each statistic."""
    groups = [estimate_available_moments(sample.select_rows(mask)) for mask in (~is_second, is_second)]
    sampling = build_likelihood(groups).sampling
    identity = np.eye(sampling.within.shape[1])
    return np.diag(sampling.compute_sum_covariance(np.stack([-identity, identity])))


@pytest.mark.parametrize("design", ["simple", "crossed", "nested", "panel"])
def test_variance_is_that_of_cluster_totals_within_strata(design):
    sample, is_second = simulate_two_groups(0, design, respondent_count=3000)
    influence = np.zeros(sample.row_count)
    for sign, mask in ((-1, ~is_second), (1, is_second)):
        values, weights = sample.responses[mask, 0], sample.weights[mask]
        influence[mask] = sign * weights * (values - np.average(values, weights=weights)) / weights.sum()
    totals, strata = np.bincount(sample.design.cluster_index, influence), sample.design.stratum_index
    expected = sum(
        np.var(totals[strata == stratum], ddof=1) * np.sum(strata == stratum) for stratum in set(strata)
    )
    assert compute_difference_variance(sample, is_second)[0] == pytest.approx(expected)


def test_jackknife_weights_give_the_variance_of_their_psus():
    sample, is_second = simulate_two_groups(0, "crossed")
    clustered = SurveyDesign(sample.design.cluster_index, np.zeros(100, int))
    replicated = replace(
        clustered, replicate_factors=ReplicateFactors((1 - np.eye(100)) * 100 / 99, 99 / 100)
    )
    np.testing.assert_allclose(
        *(
            compute_difference_variance(replace(sample, design=design), is_second)
            for design in (clustered, replicated)
        )
    )


@pytest.mark.parametrize("estimate_moments", [estimate_available_moments, estimate_likelihood_moments])
def test_influence_with_missing_responses_is_the_effect_of_a_rows_weight(estimate_moments):
    responses = simulate_two_groups(0)[0].responses[:, :4].astype(float)
    responses[np.random.default_rng(0).random(responses.shape) < 0.1] = np.nan
    responses = responses[np.isfinite(responses).any(axis=1)]
    rows, weights = np.arange(20), np.ones(len(responses))
    weights[rows] = 1.1
    before, after = (estimate_moments(Sample.from_responses(responses, values)) for values in (None, weights))
    change = np.r_[after.means - before.means, (after.covariance - before.covariance)[np.triu_indices(4)]]
    np.testing.assert_allclose(0.1 * before.compute_influence(rows).sum(axis=0), change, atol=3e-5)
