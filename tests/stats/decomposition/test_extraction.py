import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca.errors import InputError
from surveypca.stats.decomposition import extraction
from surveypca.stats.decomposition.components import extract_components
from tests.helpers import FAST_ANALYSIS, load_r_reference, load_reference_data, make_survey
from tests.simulation.population import ITEMS, SCALE
from tests.stats.helpers import get_check, make_block_loadings, simulate_responses

DATA = load_reference_data()


def run_factor_analysis(data=DATA, **settings):
    return surveypca.pca(
        data, ITEMS, scale=SCALE, **{"components": 2, "extraction": "minres"} | FAST_ANALYSIS | settings
    )


def get_fit_indices(result):
    return result.table("model_fit").set_index("statistic")["value"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ml", {"extraction": "ml", "rotation": "none"}),
        ("minres", {"rotation": "none"}),
        ("weighted_minres", {"weight": "w", "rotation": "none"}),
        ("minres_oblimin", {"rotation": "oblimin"}),
    ],
)
def test_loadings_match_r(name, settings):
    loadings = run_factor_analysis(**settings).loadings
    assert list(loadings) == ["F1", "F2"]
    assert_allclose(loadings, load_r_reference(name, 2), atol=1e-5)


def test_structure_matrix_and_scores_match_psych():
    result = run_factor_analysis(rotation="oblimin")
    assert_allclose(result.table("loadings")["structure"], load_r_reference("minres_structure"), atol=1e-5)
    assert_allclose(result.scores.head(10), load_r_reference("minres_scores", 2), atol=1e-5)


@pytest.mark.parametrize("method", ["pca", "minres", "ml"])
@pytest.mark.parametrize("rotation", ["oblimin", "promax"])
def test_oblique_variance_proportions_sum_to_mean_communality(method, rotation):
    result = run_factor_analysis(extraction=method, rotation=rotation, replicates=0)
    assert result.table("rotation")["proportion"].sum() == pytest.approx(result.communalities.mean())


def test_fit_indices_match_factanal_psych_and_lavaan():
    fit_indices = get_fit_indices(run_factor_analysis(extraction="ml", components=1))
    assert_allclose(fit_indices[["chi2", "df", "tli", "srmr"]], load_r_reference("one_factor_fit"), rtol=2e-3)


def test_corrected_chi2_matches_satorra_bentler():
    near_uniform_weight_data = DATA.assign(w=1 + 1e-6 * DATA["w"])
    result = run_factor_analysis(
        near_uniform_weight_data, extraction="ml", components=1, weight="w", replicates=200
    )
    assert get_check(result, "model_fit").is_corrected
    assert get_fit_indices(result)["chi2"] == pytest.approx(load_r_reference("scaled_chi2")[0], rel=0.07)


def test_duplicate_rows_within_psu_do_not_inflate_chi2():
    duplicated_data = DATA.loc[DATA.index.repeat(5)].reset_index(names="person")
    original_result, clustered_result = (
        run_factor_analysis(components=1),
        run_factor_analysis(duplicated_data, components=1, psu="person"),
    )
    assert get_fit_indices(clustered_result)["chi2"] == pytest.approx(
        get_fit_indices(original_result)["chi2"], rel=0.03
    )


@pytest.mark.parametrize(
    "settings", [{}, {"extraction": "ml", "weight": "w"}, {"extraction": "ml", "matrix": "polychoric"}]
)
def test_omits_chi2_when_correction_requires_replicates(settings):
    result = run_factor_analysis(replicates=0, **settings)
    assert get_fit_indices(result).isna()[["chi2", "rmsea", "tli"]].all()
    assert get_check(result, "model_fit").omission_reason == "replicates"


@pytest.mark.parametrize("method", ["minres", "ml"])
def test_reports_heywood_item(method):
    correlation = [[1, 0.8, 0.7, 0.6], [0.8, 1, 0.4, 0.35], [0.7, 0.4, 1, 0.3], [0.6, 0.35, 0.3, 1]]
    matrix = pd.DataFrame(correlation, list("abcd"), list("abcd"))
    assert get_check(
        surveypca.pca(matrix, respondents=300, extraction=method, components=1), "heywood"
    ).items == ["a"]


def test_negative_degrees_of_freedom_fail_identification_check():
    result = run_factor_analysis(components=5, replicates=0)
    identification_check = get_check(result, "identification")
    assert (
        identification_check.value,
        identification_check.severity,
        identification_check.max_factor_count,
    ) == (
        -2,
        "fail",
        4,
    )
    assert get_check(result, "model_fit").omission_reason == "degrees_of_freedom"
    with pytest.raises(InputError, match="cannot give 8 factors"):
        run_factor_analysis(components=8)


def test_reports_nonconvergence_at_iteration_limit(monkeypatch):
    monkeypatch.setattr(extraction, "MAX_ITERATIONS", 1)
    assert get_check(run_factor_analysis(replicates=0), "convergence").severity == "fail"


@pytest.mark.parametrize("method", ["minres", "ml"])
@pytest.mark.parametrize("item_count", [12, 60], ids=["full decomposition", "subspace iteration"])
def test_recovers_population_loadings_and_refit_matches_full_fit(method, item_count):
    loadings = make_block_loadings([0.8, 0.7, 0.6], item_count // 3)
    population_correlation = loadings @ (0.3 + 0.7 * np.eye(3)) @ loadings.T
    np.fill_diagonal(population_correlation, 1)
    components = extract_components(population_correlation, 3, "oblimin", extraction=method)
    assert_allclose(components.loadings, loadings, atol=1e-6)
    rng = np.random.default_rng(0)
    sample_correlations = np.array([simulate_responses(loadings, 0.3, 1_000, rng).corr() for _ in range(3)])
    expected = [
        extract_components(correlation, 3, "oblimin", None, loadings, method).loadings
        for correlation in sample_correlations
    ]
    assert_allclose(components.refit(sample_correlations), expected, atol=2e-3)


def test_factor_parallel_analysis_uses_reduced_matrix():
    assert_allclose(
        run_factor_analysis().table("eigenvalues")["reduced"], load_r_reference("reduced"), atol=1e-8
    )
    data = simulate_responses(make_block_loadings([0.7] * 4, 5), 0.7, 500, np.random.default_rng(0))
    count_check = get_check(surveypca.pca(data, **FAST_ANALYSIS), "components")
    assert count_check.value == count_check.component_count < count_check.factor_count == 4
    assert surveypca.pca(data, extraction="minres", **FAST_ANALYSIS).retained == 4


@pytest.mark.parametrize(("method", "other"), [("pca", "minres"), ("ml", "pca")])
@pytest.mark.parametrize(("rotation", "component_count"), [("none", 1), ("none", 2), ("oblimin", 2)])
def test_sensitivity_table_includes_alternative_extraction(method, other, rotation, component_count):
    settings = {"rotation": rotation, "components": component_count, "replicates": 0}
    result, alternative_result = (
        run_factor_analysis(make_survey(2_000), extraction=extraction_name, **settings)
        for extraction_name in (method, other)
    )
    rows = result.table("sensitivity").query("extraction == @other")
    assert list(rows["component"]) == result.model.main_component_names
    assert rows["congruence"].min() > 0.95
    assert rows["eigenvalue"].sum() == pytest.approx(alternative_result.communalities.sum())


@pytest.mark.parametrize("method", ["pca", "minres", "ml"])
def test_refit_is_accurate_for_jackknife_sized_perturbation(method):
    correlation, other_correlation = (make_survey(500, seed)[ITEMS].corr().to_numpy() for seed in range(2))
    perturbed_correlation = correlation + 1e-3 * (other_correlation - correlation)
    components = extract_components(correlation, 2, "oblimin", extraction=method)
    expected_change = (
        extract_components(perturbed_correlation, 2, "oblimin", None, components.loadings, method).loadings
        - components.loadings
    )
    assert_allclose(
        components.refit(perturbed_correlation[None])[0] - components.loadings,
        expected_change,
        atol=0.02 * np.abs(expected_change).max(),
    )
