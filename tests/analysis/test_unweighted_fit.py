"""`analysis.weighted: false`: an unweighted fit, with weighted analyses of its scores."""

import numpy as np
import pandas as pd
import pytest

import surveypca

ITEMS = list("abcde")


@pytest.fixture(scope="module")
def households():
    """Synthetic households, whose weights increase with wealth."""
    rng = np.random.default_rng(1)
    wealth = rng.normal(size=1000)
    responses = pd.DataFrame(wealth[:, None] + rng.normal(size=(1000, 5)), columns=ITEMS)
    return responses.assign(weight=np.exp(0.5 * wealth))


def run_study(data, **overrides):
    analysis = {"components": 1, "weighted": False, "replicates": 50, "draws": 20}
    study = {"items": ITEMS, "design": {"weight": "weight"}, "waves": {"main": {"source": "main.csv"}}}
    return surveypca.run(study | {"analysis": analysis} | overrides, data)


def test_fit_ignores_weights(households):
    expected = np.linalg.eigvalsh(households[ITEMS].corr())[::-1]
    np.testing.assert_allclose(run_study(households).eigenvalues, expected)


def test_means_and_quantiles_use_weights(households):
    result = run_study(households, quantiles=5)
    shares = households["weight"].groupby(result.scores["quantile"].to_numpy()).sum()
    np.testing.assert_allclose(shares / shares.sum(), 0.2, atol=0.005)
    expected = np.average(households[ITEMS], axis=0, weights=households["weight"])
    np.testing.assert_allclose(result.table("items")["mean"], expected)


def test_sensitivity_analysis_includes_weighted_fit(households):
    eigenvalues = run_study(households).table("sensitivity").set_index("variant")["eigenvalue"]
    expected = surveypca.pca(households, weight="weight", components=1).eigenvalues["PC1"]
    assert eigenvalues["weighted fit"] == pytest.approx(expected)
