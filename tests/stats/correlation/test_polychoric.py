import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal, norm

import surveypca
from surveypca.stats.correlation.contingency import encode_ordinal
from surveypca.stats.correlation.polychoric import MAX_CORRELATION, Polychoric
from surveypca.stats.survey.sample import Sample
from tests.helpers import make_survey
from tests.simulation.population import ITEMS


def fit_polychoric(responses, weights=None):
    return Polychoric(encode_ordinal(Sample.from_responses(np.asarray(responses, np.int8), weights)))


def expand_counts(counts):
    return np.repeat(list(np.ndindex(np.shape(counts))), np.ravel(counts), axis=0)


def estimate_by_brute_force(counts):
    counts = np.array(counts)
    row_thresholds, column_thresholds = (
        np.clip(norm.ppf(np.r_[0, counts.sum(axis=axis).cumsum()] / counts.sum()), -8, 8) for axis in (1, 0)
    )

    def compute_deviance(rho):
        corners = multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(
            np.dstack(np.meshgrid(row_thresholds, column_thresholds, indexing="ij"))
        )
        return -(counts * np.log(np.maximum(np.diff(np.diff(corners, axis=0)), 1e-300))).sum()

    return minimize_scalar(
        compute_deviance, bounds=(-MAX_CORRELATION, MAX_CORRELATION), options={"xatol": 1e-7}
    ).x


@pytest.mark.parametrize(
    "counts",
    [
        [[40, 10], [12, 38]],
        [[500, 3], [4, 2]],
        [[90, 2, 0], [3, 80, 2], [0, 1, 70]],
        [[90, 2, 1], [3, 80, 2], [0, 1, 70]],
        [[0, 5, 30], [0, 0, 0], [25, 9, 1]],
        [[10, 10, 10], [10, 10, 10]],
    ],
)
def test_estimate_maximizes_likelihood(counts):
    assert fit_polychoric(expand_counts(counts)).correlation[0, 1] == pytest.approx(
        estimate_by_brute_force(counts), abs=1e-4
    )


@pytest.mark.parametrize(("counts", "sign"), [([[50, 0], [10, 40]], 1), ([[80, 10], [5, 0]], -1)])
def test_empty_cell_in_binary_table_gives_boundary_estimate(counts, sign):
    assert fit_polychoric(expand_counts(counts)).correlation[0, 1] * sign > 0.9


def test_estimate_is_invariant_to_empty_categories():
    responses = make_survey()[ITEMS].to_numpy()
    assert_allclose(
        fit_polychoric(responses * 2).correlation, fit_polychoric(responses).correlation, atol=1e-6
    )


@pytest.mark.parametrize("rows", [slice(0, 3), slice(0, 60)])
def test_linear_update_matches_finite_difference(rows):
    responses, weights = make_survey(2000)[ITEMS].to_numpy(), np.ones(2000)
    estimator = fit_polychoric(responses)
    estimator.prepare_influence()
    weights[rows] += 0.05
    expected = (fit_polychoric(responses, weights).correlation - estimator.correlation) / 0.05
    assert_allclose(
        estimator.compute_linear_update(rows, np.ones(2000)[rows]),
        np.triu(expected),
        atol=0.05 * np.abs(expected).max(),
    )


def test_indefinite_matrix_is_smoothed_and_reported():
    data = pd.DataFrame(np.random.default_rng(1).random((40, 12)) < 0.15).astype(int).add_prefix("q")
    result = surveypca.pca(data, scale={"range": [0, 1]}, matrix="polychoric", replicates=50, draws=50)
    assert np.linalg.eigvalsh(result.correlations).min() > 0
    assert result.table("checks").set_index("check")["value"]["repair"] > 0.05
