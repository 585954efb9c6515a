import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from tests.helpers import FAST_ANALYSIS, ROOT
from tests.simulation import coverage
from tests.stats.helpers import get_check, make_block_loadings, simulate_responses


def fit_five_equal_factors(**settings):
    return surveypca.pca(
        simulate_responses(make_block_loadings([0.7] * 5, 6), 0, 300, np.random.default_rng(0)),
        **FAST_ANALYSIS,
        **settings,
    )


def test_clustered_eigenvalues_have_interval_only_for_their_sum():
    result = fit_five_equal_factors()
    eigenvalues, clusters = result.table("eigenvalues"), result.table("eigenvalue_blocks")
    assert eigenvalues["lower"].isna().all()
    assert eigenvalues["se"].gt(0).all()
    assert clusters[["first", "last"]].to_numpy().tolist() == [["PC1", "PC5"], ["PC6", "PC30"]]
    assert clusters["lower"][0] < 5 * (1 + 5 * 0.49) < clusters["upper"][0]


def test_clustered_eigenvalue_loadings_are_unstable_unless_rotated():
    unrotated_result, rotated_result = fit_five_equal_factors(), fit_five_equal_factors(rotation="varimax")
    assert unrotated_result.table("loadings")["unstable"].all()
    assert unrotated_result.table("loadings")["lower"].isna().all()
    assert (
        get_check(unrotated_result, "separation").severity,
        get_check(rotated_result, "separation").severity,
    ) == ("warn", "ok")
    assert not rotated_result.table("loadings").query("component.str.startswith('RC')")["unstable"].any()


def test_overextracted_rotated_factor_is_unstable():
    data = simulate_responses(make_block_loadings([0.7] * 2, 8), 0.3, 500, np.random.default_rng(0))
    result = surveypca.pca(data, extraction="minres", components=3, rotation="oblimin", **FAST_ANALYSIS)
    assert get_check(result, "separation").unstable_components == ["F3"]


def test_interval_coverage_with_clustered_eigenvalues():
    case = coverage.CoverageCase("five equal factors, 30 items", 300, 5, "varimax")
    population_values = coverage.fit_population(case, 100_000)
    trials = [coverage.run_coverage_trial(case, population_values, seed) for seed in range(25)]
    for statistic in ("eigenvalues", "loadings"):
        assert np.mean(np.concatenate([trial[statistic] for trial in trials])) > 0.85


@pytest.mark.parametrize("scale_factor", [1e20, 1e-30])
@pytest.mark.parametrize(
    ("matrix", "extraction"), [("correlation", "pca"), ("covariance", "pca"), ("covariance", "minres")]
)
def test_standard_errors_are_invariant_to_item_scale(scale_factor, matrix, extraction):
    data = simulate_responses(make_block_loadings([0.8, 0.6], 4), 0.3, 400, np.random.default_rng(0))
    settings = {"matrix": matrix, "extraction": extraction, "rotation": "promax", **FAST_ANALYSIS}
    expected, rescaled_result = (
        surveypca.pca(data, **settings),
        surveypca.pca(data * scale_factor, **settings),
    )
    for name, column in (
        ("eigenvalues", "proportion_se"),
        ("eigenvalues", "proportion_lower"),
        ("loadings", "se"),
    ):
        assert_allclose(rescaled_result.table(name)[column], expected.table(name)[column], rtol=1e-3)
    assert get_check(rescaled_result, "alpha").value == pytest.approx(get_check(expected, "alpha").value)


def test_large_eigenvalue_ratio_is_separated_in_small_sample():
    result = surveypca.pca(pd.read_csv(ROOT / "data/examples/plane.csv"), components=2)
    assert result.table("eigenvalues")["lower"].notna().iloc[2]


def test_upper_bound_of_near_zero_eigenvalues_respects_the_total_variance():
    rng = np.random.default_rng(2)
    latent_responses = rng.normal(size=(1000, 1)) + 0.25 * rng.normal(size=(1000, 8))
    data = pd.DataFrame(latent_responses > np.linspace(-1.2, 1.2, 8)).astype(int).add_prefix("q")
    result = surveypca.pca(data, scale={"range": [0, 1]}, matrix="polychoric", components=1, **FAST_ANALYSIS)
    row = result.table("eigenvalue_blocks").iloc[-1]
    assert row["eigenvalue"] < 1e-4  # smoothing has set these eigenvalues to its floor
    assert row["upper"] < 0.5
    assert row["proportion_upper"] < 0.5 / 8
