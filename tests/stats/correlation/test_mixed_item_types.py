import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca.analysis.disclosure.control import PublishedResults
from surveypca.errors import InputError
from surveypca.stats.correlation.pearson import compute_moments
from surveypca.stats.correlation.polyserial import MixedCorrelation
from surveypca.stats.survey.sample import Sample
from tests.helpers import FAST_ANALYSIS, load_r_reference, load_reference_data
from tests.simulation import null_data
from tests.simulation.population import ITEMS, SCALE
from tests.stats.helpers import get_check, make_block_loadings, simulate_responses

DATA = load_reference_data()
NOMINAL = {"scale": {"nominal": True}}
ORDINAL = {"scale": SCALE}


def simulate_households(n=3_000):
    """Simulate three nominal items and four rare binary assets that load on one factor."""
    latent = simulate_responses(make_block_loadings([0.7], 7), 0, n, np.random.default_rng(0)).to_numpy()
    categories = np.array(list("caebd"))[np.digitize(latent[:, :3], [-0.5, 0.5, 1.5, 2.3])]
    data = pd.DataFrame(categories, columns=["floor", "roof", "fuel"])
    data[["car", "boat", "fan", "fridge"]] = (latent[:, 3:] > 1.8).astype(int)
    return data, {
        name: NOMINAL if index < 3 else {"scale": {"range": [0, 1]}} for index, name in enumerate(data)
    }


def test_mixed_correlations_match_lavaan():
    items = {"q1": ORDINAL, "y": {}, "q2": ORDINAL, "age": {}, "voted": {"scale": {"range": [0, 1]}}}
    result = surveypca.pca(DATA, items, matrix="polychoric", weight="w", **FAST_ANALYSIS)
    assert_allclose(result.correlations, load_r_reference("mixed", 5), atol=1e-4)
    assert result.table("eigenvalues")["se"].gt(0).all()


@pytest.mark.parametrize("ordinal_count", [1, 3])
def test_mixed_linear_update_matches_finite_difference(ordinal_count):
    x = simulate_responses(make_block_loadings([0.7], 5), 0, 3_000, np.random.default_rng(0)).to_numpy(
        copy=True
    )
    x[:, :ordinal_count] = np.digitize(x[:, :ordinal_count], [-1, 0, 1.5])
    x[:, -1] = np.exp(x[:, -1] / 2)

    def fit_estimator(weights):
        sample = Sample.from_responses(x, weights)
        return MixedCorrelation(sample, np.arange(5) < ordinal_count, compute_moments(sample))

    estimator = fit_estimator(np.ones(3_000))
    estimator.prepare_influence()
    expected = np.triu(
        fit_estimator(1 + 0.05 * (np.arange(3_000) < 80)).correlation - estimator.correlation, 1
    )
    update = np.triu(estimator.compute_linear_update(np.arange(80), np.full(80, 0.05)), 1)
    assert_allclose(update, expected, atol=0.03 * np.abs(expected).max())


def test_famd_matches_factominer():
    items = {"group": NOMINAL, "q1": NOMINAL, "q2": {}, "y": {}, "age": {}}
    result = surveypca.pca(DATA, items, matrix="famd", weight="w", **FAST_ANALYSIS)
    assert_allclose(result.eigenvalues[:5], load_r_reference("famd"), atol=1e-8)
    pc1_loadings = result.table("loadings").query("component == 'PC1'")
    assert_allclose(
        np.sort(pc1_loadings["contribution"]), np.sort(load_r_reference("famd_contributions")), atol=1e-8
    )
    assert_allclose(pc1_loadings["cos2"][-3:], load_r_reference("famd_cos2"), atol=1e-8)


@pytest.mark.parametrize("matrix", ["correlation", "famd"])
def test_nominal_item_index_passes_all_checks(matrix):
    data, items = simulate_households()
    result = surveypca.pca(
        data, items, matrix=matrix, components=1, named={"PC1": {"anchor": "car"}}, **FAST_ANALYSIS
    )
    assert [
        check_result.name for _, check_result in result.results.checks if check_result.severity != "ok"
    ] == []
    assert result.table("sensitivity")["congruence"].min() > 0.9


def test_duplicate_nominal_item_is_collinear():
    data, items = simulate_households()
    result = surveypca.pca(data.assign(copy=data["roof"]), items | {"copy": NOMINAL}, **FAST_ANALYSIS)
    assert get_check(result, "collinearity").items == ["roof", "copy"]


def test_binary_nominal_and_ordinal_items_have_equal_adequacy():
    data = (DATA[ITEMS] > 2).astype(int)
    nominal_result, ordinal_result = (
        surveypca.pca(data, **scale, **FAST_ANALYSIS) for scale in (NOMINAL, {"scale": {"range": [0, 1]}})
    )
    for name in ("kmo", "bartlett_chi2"):
        assert get_check(nominal_result, name).value == pytest.approx(get_check(ordinal_result, name).value)


def test_independent_nominal_item_adds_no_component():
    rng = np.random.default_rng(0)
    data = simulate_responses(make_block_loadings([0.8], 6), 0, 1_000, rng).assign(
        coin=rng.choice(["heads", "tails"], 1_000)
    )
    result = surveypca.pca(data, {name: NOMINAL if name == "coin" else {} for name in data}, **FAST_ANALYSIS)
    assert result.eigenvalues.iloc[1] == pytest.approx(2, abs=0.05)
    assert result.retained == 1


def test_parallel_analysis_false_positive_rate_for_nominal_items():
    case = ("weighted", "famd", "pca", 500, "nominal, some rare")
    assert sum(null_data.run_null_trial(case, seed, draws=100) for seed in range(40)) <= 6


@pytest.mark.parametrize(
    "settings", [{"matrix": "polychoric"}, {"matrix": "covariance"}, {"extraction": "ml"}]
)
def test_ordinal_methods_reject_nominal_items(settings):
    with pytest.raises(InputError, match=r"nominal items .`floor`"):
        surveypca.pca(*simulate_households(500), **settings)


@pytest.mark.parametrize("matrix", ["correlation", "covariance"])
def test_published_matrix_matches_raw_data_results(matrix):
    settings = {"matrix": matrix, "extraction": "ml", "components": 2, "rotation": "oblimin", "replicates": 0}
    raw_data_result, matrix_result = (
        surveypca.pca(DATA[ITEMS], **settings),
        surveypca.pca(DATA[ITEMS].cov(), respondents=500, **settings),
    )
    for name in ("loadings", "eigenvalues", "model_fit"):
        pd.testing.assert_frame_equal(matrix_result.table(name), raw_data_result.table(name), atol=1e-6)
    for name in ("kmo", "bartlett_chi2", "alpha"):
        assert get_check(matrix_result, name).value == pytest.approx(get_check(raw_data_result, name).value)


@pytest.mark.parametrize("matrix", ["covariance", "polychoric"])
def test_published_correlations_reject_covariance_and_polychoric(matrix):
    with pytest.raises(InputError, match="published matrix"):
        surveypca.pca(DATA[ITEMS].corr(), respondents=500, matrix=matrix)


def test_figure_data_excludes_single_respondent_outlier():
    data = simulate_responses(make_block_loadings([0.7], 3), 0, 500, np.random.default_rng(0)).round()
    data.loc[0] = [77, 0, 0]
    results = surveypca.pca(data, scale={"continuous": True}, **FAST_ANALYSIS).results
    suitability = PublishedResults(results).suitability
    assert (
        max(
            suitability.histograms["high"].max(),
            suitability.distributions["answer"].max(),
            suitability.curves["answer"].max(),
        )
        < 5
    )
