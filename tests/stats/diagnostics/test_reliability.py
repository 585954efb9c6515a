import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca.stats.diagnostics.reliability import Omega, compute_cronbach_alpha
from tests.helpers import FAST_ANALYSIS, SHARED, load_r_reference, load_reference_data, requires_shared_data
from tests.simulation.population import ITEMS, SCALE
from tests.stats.helpers import get_check, make_block_loadings, simulate_responses

SUBSCALE_ITEMS = ["q1", "q3", "q7", "q8"]


def simulate_balanced_scale(seed=0):
    return simulate_responses(
        make_block_loadings([0.7], 6) * np.array([[1], [1], [1], [-1], [-1], [-1]]),
        0,
        400,
        np.random.default_rng(seed),
    )


@pytest.mark.parametrize("matrix", ["correlation", "polychoric"])
def test_reliability_and_item_analysis_match_psych(matrix):
    result = surveypca.pca(
        load_reference_data(),
        ITEMS,
        scale=SCALE,
        subscales={"own": SUBSCALE_ITEMS},
        matrix=matrix,
        **FAST_ANALYSIS,
    )
    assert_allclose(result.table("reliability")["value"], load_r_reference("reliability"), atol=1e-6)
    assert_allclose(
        result.table("item_analysis")[["item_rest", "alpha_without"]],
        load_r_reference("item_analysis", 2),
        atol=1e-8,
    )


def test_alpha_standard_error_matches_normal_theory():
    data = simulate_responses(make_block_loadings([0.7], 6), 0, 2_000, np.random.default_rng(0))
    row = surveypca.pca(data, subscales={"all": list(data)}, draws=20).table("reliability").iloc[0]
    assert row["se"] == pytest.approx((1 - row["value"]) * np.sqrt(2 * 6 / 5 / 2_000), rel=0.1)
    assert row["lower"] < row["value"] < row["upper"]


def test_omega_equals_alpha_for_two_standardized_items():
    correlation = np.array([[1, 0.45], [0.45, 1]])
    assert Omega.from_covariance(correlation).value == pytest.approx(compute_cronbach_alpha(correlation))


def test_alpha_uses_scoring_key_from_loadings():
    data = simulate_balanced_scale()
    result = surveypca.pca(data, named={"PC1": {"anchor": "q0"}}, **FAST_ANALYSIS)
    assert get_check(result, "alpha").value == pytest.approx(
        compute_cronbach_alpha((data * [1, 1, 1, -1, -1, -1]).cov().to_numpy())
    )
    assert get_check(result, "item_advice").negatively_keyed_items == ["q3", "q4", "q5"]


@pytest.mark.parametrize(("rotation", "source"), [("none", "oblimin"), ("varimax", "components")])
def test_alpha_is_computed_per_dimension(rotation, source):
    data = simulate_responses(make_block_loadings([0.8, 0.7, 0.5], 4), 0.3, 1_000, np.random.default_rng(0))
    result = surveypca.pca(data, components=3, rotation=rotation, **FAST_ANALYSIS)
    alpha_check = get_check(result, "alpha")
    assert [list(subscale.keys) for subscale in alpha_check.subscales] == np.reshape(
        data.columns, (3, 4)
    ).tolist()
    assert (alpha_check.source, alpha_check.severity) == (source, "warn")
    assert alpha_check.value == pytest.approx(4 * 0.25 / (1 + 3 * 0.25), abs=0.05)


def test_subscale_warning_lists_only_the_miskeyed_item():
    data = simulate_responses(make_block_loadings([0.7], 5), 0, 400, np.random.default_rng(0)) * [
        1,
        -1,
        1,
        1,
        1,
    ]
    item_check = get_check(surveypca.pca(data, subscales={"all": list(data)}, **FAST_ANALYSIS), "item_advice")
    assert (item_check.negatively_keyed_items, item_check.is_miskeyed, item_check.severity) == (
        ["q1"],
        True,
        "warn",
    )


def test_reports_weak_and_cross_loading_items():
    loadings = np.vstack([make_block_loadings([0.7, 0.7], 4), [0.1, 0.05], [0.5, 0.5]])
    data = simulate_responses(loadings, 0, 2_000, np.random.default_rng(0))
    item_check = get_check(
        surveypca.pca(data, extraction="minres", rotation="oblimin", **FAST_ANALYSIS), "item_advice"
    )
    assert (
        item_check.low_loading_items,
        item_check.cross_loading_items,
        item_check.negatively_keyed_items,
    ) == (["q8"], ["q9"], [])


def test_balanced_scale_suggests_sign_preserving_anchor():
    result = surveypca.pca(simulate_balanced_scale(), **FAST_ANALYSIS)
    (anchor,) = get_check(result, "sign").anchors.values()
    anchored_result = surveypca.pca(
        simulate_balanced_scale(), named={"PC1": {"anchor": anchor}}, **FAST_ANALYSIS
    )
    assert_allclose(anchored_result.loadings, result.loadings)
    assert get_check(anchored_result, "sign") is None
    assert (
        get_check(surveypca.pca(simulate_balanced_scale() * [1, 1, 1, -1, -1, -1], **FAST_ANALYSIS), "sign")
        is None
    )


@requires_shared_data
def test_recovers_rosenberg_scoring_key():
    data = pd.read_csv(SHARED / "rse.csv", sep="\t", nrows=5_000).filter(regex="^Q")
    result = surveypca.pca(
        data,
        scale={"range": [1, 4], "missing": [0]},
        named={"PC1": {"anchor": "Q1"}},
        components=1,
        **FAST_ANALYSIS,
    )
    assert get_check(result, "item_advice").negatively_keyed_items == ["Q3", "Q5", "Q8", "Q9", "Q10"]
    assert get_check(result, "alpha").value == pytest.approx(0.91, abs=0.01)
