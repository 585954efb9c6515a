"""The number of common factors, on synthetic populations and on public inventories."""

import numpy as np
import pandas as pd
import pytest

import surveypca
from surveypca.report import outputs
from tests.analysis.studies import render_page
from tests.simulation.datasets import SHARED_DIRECTORY
from tests.stats.helpers import get_check, make_block_loadings

INVENTORY_DIRECTORY = SHARED_DIRECTORY / "inventories"


def make_population(factor_loadings, items_per_factor, factor_correlation=0.0, doublet_count=0):
    """Return a correlation matrix in which `doublet_count` pairs of items share a minor factor."""
    loadings = make_block_loadings(factor_loadings, items_per_factor)
    factor_correlations = factor_correlation + (1 - factor_correlation) * np.eye(len(factor_loadings))
    correlation = loadings @ factor_correlations @ loadings.T
    for index in range(0, 3 * doublet_count, 3):
        correlation[index, index + 1] = correlation[index + 1, index] = correlation[index, index + 1] + 0.15
    np.fill_diagonal(correlation, 1)
    names = [f"q{index}" for index in range(len(correlation))]
    return pd.DataFrame(correlation, names, names)


def run_factor_analysis(correlation, respondent_count=5000, **settings):
    return surveypca.pca(
        correlation, respondents=respondent_count, **{"extraction": "minres", "draws": 50} | settings
    )


@pytest.mark.parametrize(
    ("population", "expected_count"),
    [
        (make_population([0.65, 0.6, 0.55], 6, 0.2, doublet_count=5), 3),
        (make_population([0.75] * 4, 5, 0.7), 4),
        (make_population([0.35] * 3, 6), 3),
        (make_population([0.8] * 3, 2, 0.2), 3),
        (make_population([0.7], 9, doublet_count=3), 1),
        (make_population([0.75] * 2, 5, 0.7), 2),
        (make_population([0.75] * 2, 5, 0.85), 1),
        (make_population([0.0], 8), 0),
    ],
    ids=[
        "minor factors",
        "correlated",
        "weak",
        "two items each",
        "one factor",
        "two at .7",
        "two at .85",
        "no factor",
    ],
)
def test_counts_major_factors(population, expected_count):
    assert run_factor_analysis(population).retained == expected_count


def test_report_names_the_rule_and_shows_neighbouring_counts():
    population = make_population([0.65, 0.6, 0.55], 6, 0.2, doublet_count=5)
    result = run_factor_analysis(population, extraction="ml")
    assert get_check(result, "components").parallel_factor_count > 3
    table = result.table("factor_counts").set_index("factors")
    assert list(table.index) == [2, 3, 4]
    assert list(table["well_defined"]) == [True, True, False]
    expected_fit = run_factor_analysis(population, extraction="ml", components=2).fit
    np.testing.assert_allclose(table.loc[2, expected_fit.index].astype(float), expected_fit)
    page = render_page(result)
    assert "with the salient-loadings rule" in page
    assert "Fit of the neighbouring solutions" in page


@pytest.mark.parametrize("extraction", ["pca", "minres"])
def test_true_count_gets_no_warning_and_no_count_gets_advice_to_use_auto(extraction):
    population = make_population([0.75] * 4, 5, 0.7)
    result = run_factor_analysis(population, extraction=extraction, components=4)
    assert get_check(result, "components").severity == "ok"
    result = run_factor_analysis(population, extraction=extraction, components=3)
    assert any("3 are retained" in text for text in outputs.build_summary(result.results).warnings)
    assert "To follow the data" not in render_page(result)


@pytest.mark.skipif(not INVENTORY_DIRECTORY.is_dir(), reason="needs ../shared/inventories")
@pytest.mark.parametrize(
    ("name", "expected_count"), [("bfi25", 5), ("hsq", 4), ("sd3", 3), ("phq9", 1), ("epi48", 2)]
)
def test_recovers_designed_scales_of_inventories(name, expected_count):
    correlation = pd.read_csv(INVENTORY_DIRECTORY / f"{name}.csv", index_col=0)
    assert run_factor_analysis(correlation, 1000).retained == expected_count
