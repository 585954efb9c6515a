import numpy as np
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca.stats.correlation.pearson import compute_moments
from surveypca.stats.decomposition.scores import Standardizer
from surveypca.stats.survey.sample import Sample
from tests.helpers import load_r_reference, load_reference_data
from tests.simulation.population import DESIGNS, ITEMS, SCALE

DATA = load_reference_data()
INCOMPLETE_DATA = DATA[ITEMS].mask((np.arange(1, 501)[:, None] + 2 * np.arange(1, 9)) % 7 == 0)


def run_pca(data=DATA, **settings):
    return surveypca.pca(data, ITEMS, scale=SCALE, **{"components": 2, "draws": 20} | settings)


@pytest.mark.parametrize(
    ("name", "data", "settings", "tolerance"),
    [
        ("correlation", DATA, {"weight": "w"}, 1e-9),
        ("spearman", DATA, {"matrix": "spearman"}, 1e-9),
        ("polychoric", DATA, {"matrix": "polychoric"}, 1e-6),
        ("weighted_polychoric", DATA, {"matrix": "polychoric", "weight": "w"}, 1e-6),
        ("pairwise", INCOMPLETE_DATA, {"missing": "pairwise"}, 1e-9),
        ("pairwise_polychoric", INCOMPLETE_DATA, {"missing": "pairwise", "matrix": "polychoric"}, 1e-6),
    ],
)
def test_correlation_matrices_match_r(name, data, settings, tolerance):
    assert_allclose(run_pca(data, **settings).correlations, load_r_reference(name, 8), atol=tolerance)


def test_weighted_covariance_eigenvalues_match_r():
    expected = np.linalg.eigvalsh(load_r_reference("covariance", 8))[::-1]
    assert_allclose(run_pca(matrix="covariance", weight="w").eigenvalues, expected, atol=1e-8)


def test_loadings_and_signs_match_psych():
    assert_allclose(run_pca().loadings, load_r_reference("principal", 2), atol=1e-8)


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "promax"])
def test_rotated_loadings_match_r(rotation):
    assert_allclose(
        run_pca(components=3, rotation=rotation).loadings[["RC1", "RC2", "RC3"]],
        load_r_reference(rotation, 3),
        atol=1e-5,
    )


def test_oblique_score_covariance_equals_component_correlation():
    result = run_pca(components=3, rotation="oblimin", replicates=0)
    phi = result.table("component_correlations")["correlation"].to_numpy().reshape(3, 3)
    assert_allclose(np.sort(np.abs(phi[np.tril_indices(3, -1)])), load_r_reference("oblimin_phi"), atol=1e-5)
    assert_allclose(result.scores[["RC1", "RC2", "RC3"]].cov(), phi, atol=1e-9)


def test_suitability_statistics_match_r():
    result = run_pca(components=1, replicates=0)
    checks = result.table("checks").set_index("check")["value"]
    assert_allclose([checks["kmo"], *result.table("items")["kmo"]], load_r_reference("kmo"), atol=1e-9)
    assert_allclose(
        checks[["bartlett_chi2", "alpha"]],
        [*load_r_reference("bartlett"), *load_r_reference("alpha")],
        rtol=1e-8,
    )
    assert result.table("retention").set_index("rule")["components"]["Velicer's MAP"] == load_r_reference(
        "map"
    )
    pair = result.table("linearity").query("predictor == 'q1' and response == 'q2'")
    assert_allclose(pair[["gap", "p"]].iloc[0], load_r_reference("linearity"), rtol=1e-7)


def test_mahalanobis_distances_match_r():
    responses = DATA[ITEMS].to_numpy(float)
    moments = compute_moments(Sample.from_responses(responses))
    distances, _ = Standardizer(moments.mean, moments.sd, moments.correlation).compute_mahalanobis_distances(
        responses
    )
    assert_allclose(distances[:20], load_r_reference("mahalanobis"), rtol=1e-8)


def test_design_based_estimates_and_standard_errors_match_r():
    result = run_pca(group="group", replicates=4000, **DESIGNS["clustered"])
    assert_allclose(result.scores.head(10), load_r_reference("scores", 2), atol=1e-8)
    means, expected = (
        result.table("trend").query("component == 'PC2' and group != ''"),
        load_r_reference("group_means", 2),
    )
    assert_allclose(means["mean"], expected[:, 0], atol=1e-8)
    assert_allclose(means["se"], expected[:, 1], rtol=0.06)
    assert_allclose(
        result.table("group_variance")["eta_squared_raw"][1], load_r_reference("eta_squared"), atol=1e-9
    )
    assert_allclose(result.table("eigenvalues")["se"][0], load_r_reference("eigenvalue_se"), rtol=0.06)


def test_singleton_psu_variance_matches_survey_adjust_option():
    data = DATA.assign(stratum=DATA["stratum"].mask(DATA["stratum"] < 10, 100 + DATA["psu"]))
    result = run_pca(data, replicates=4000, **DESIGNS["clustered"])
    assert_allclose(result.table("trend")["se"][0], load_r_reference("lonely_se"), rtol=0.06)
    assert "20 strata have a single PSU" in result.table("checks").set_index("check")["sentence"]["design"]
