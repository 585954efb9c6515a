import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from tests.helpers import FAST_ANALYSIS, make_survey
from tests.simulation import null_data
from tests.simulation.population import ITEMS, SCALE

CASES = [
    (0, "correlation", "varimax", "listwise"),
    (1, "correlation", "promax", "pairwise"),
    (2, "spearman", "oblimin", "pairwise"),
    (3, "polychoric", "oblimin", "listwise"),
    (4, "polychoric", "none", "pairwise"),
    (5, "covariance", "varimax", "pairwise"),
]


@pytest.fixture(params=CASES, ids=str)
def case(request):
    seed, matrix, rotation, missing = request.param
    rng, data = np.random.default_rng(seed), make_survey(400, seed)
    data[ITEMS] = data[ITEMS].mask(rng.random((400, 8)) < 0.03)

    def run_pca(rows, items=ITEMS, weight="w"):
        settings = {"matrix": matrix, "rotation": rotation, "missing": missing, "components": 2}
        return surveypca.pca(rows, items, scale=SCALE, weight=weight, **settings, **FAST_ANALYSIS)

    return data, run_pca, rng, matrix


def test_estimates_are_invariant_to_row_and_item_order(case):
    data, run_pca, rng, _ = case
    expected, permuted_result = (
        run_pca(data),
        run_pca(data.sample(frac=1, random_state=rng), list(rng.permutation(ITEMS))),
    )
    assert_allclose(permuted_result.eigenvalues, expected.eigenvalues, atol=1e-7)
    assert_allclose(permuted_result.loadings.loc[ITEMS], expected.loadings, atol=1e-6)
    assert_allclose(permuted_result.scores.sort_index(), expected.scores, atol=1e-5)


def test_integer_weights_equal_repeated_rows(case):
    data, run_pca, rng, _ = case
    data["w"] = rng.integers(0, 4, len(data))
    assert_allclose(
        run_pca(data).correlations,
        run_pca(data.loc[data.index.repeat(data["w"])], weight=None).correlations,
        atol=1e-6,
    )


def test_results_are_invariant_to_weight_scale(case):
    data, run_pca, _, _ = case
    expected, rescaled_result = run_pca(data), run_pca(data.assign(w=data["w"] * 12_345))
    for name in ("eigenvalues", "loadings", "checks", "trend", "sensitivity"):
        pd.testing.assert_frame_equal(rescaled_result.table(name), expected.table(name), atol=1e-5)


def test_reverse_coding_flips_only_that_items_loadings(case):
    data, run_pca, _, _ = case
    expected = run_pca(data).loadings
    reverse_coded_loadings = run_pca(data, {item: {"reverse": item == "q3"} for item in ITEMS}).loadings.mul(
        [1, 1, -1, 1, 1, 1, 1, 1], axis=0
    )
    assert_allclose(
        reverse_coded_loadings * np.sign((reverse_coded_loadings * expected).sum()), expected, atol=1e-6
    )


def test_baseline_scores_have_mean_zero_and_variance_one(case):
    data, run_pca, _, _ = case
    scores = run_pca(data).scores.dropna()
    weights = data["w"][scores.index]
    assert_allclose(np.average(scores, axis=0, weights=weights), 0, atol=1e-10)
    assert_allclose(np.diag(np.cov(scores.T, aweights=weights)), 1)


@pytest.mark.parametrize("matrix", ["correlation", "covariance"])
def test_loadings_equal_item_score_correlations(matrix):
    data = make_survey()
    result = surveypca.pca(data, ITEMS, matrix=matrix, **FAST_ANALYSIS)
    assert_allclose(result.loadings, np.corrcoef(data[ITEMS].T, result.scores.T)[:8, 8:], atol=1e-10)


def test_large_offset_preserves_precision():
    data = make_survey()[ITEMS] / 7
    assert_allclose(surveypca.pca(data + 1e7).correlations, data.corr(), atol=1e-7)


@pytest.mark.parametrize(
    ("design", "matrix"), [("simple", "correlation"), ("weighted", "correlation"), ("weighted", "polychoric")]
)
def test_parallel_analysis_false_positive_rate(design, matrix):
    assert (
        sum(null_data.run_null_trial((design, matrix, "pca", 600, "five points"), seed) for seed in range(60))
        <= 8
    )
