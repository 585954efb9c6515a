"""Anchors, and the attributes of `Result`, after a rotation or a factor analysis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import surveypca
from tests.helpers import FAST_ANALYSIS
from tests.stats.helpers import make_block_loadings, simulate_responses

DATA = simulate_responses(make_block_loadings([0.8, 0.7, 0.6], 4), 0.3, 1000, np.random.default_rng(0))
DATA.columns = [f"{factor}{index}" for factor in "abc" for index in range(4)]


def run_three_factors(data=DATA, **settings):
    return surveypca.pca(data, **{"components": 3, "rotation": "oblimin"} | FAST_ANALYSIS | settings)


@pytest.mark.parametrize(("extraction", "prefix"), [("pca", "RC"), ("minres", "F")])
def test_anchor_names_the_component_of_its_primary_loading(extraction, prefix):
    data = DATA.assign(c1=-DATA["c1"])
    result = run_three_factors(data, extraction=extraction, named={f"{prefix}1": {"anchor": "c1"}})
    assert list(result.loadings.loc[["c1", "a0", "b0"]].idxmax(axis=1)) == [f"{prefix}{n}" for n in (1, 2, 3)]
    assert result.scores[f"{prefix}1"].corr(data["c1"]) > 0.6
    assert_allclose(result.table("loadings")["loading"].to_numpy().reshape(12, -1)[:, -3:], result.loadings)


def test_two_anchors_on_one_component_stop_the_run():
    with pytest.raises(surveypca.InputError, match=r"`a0` \(RC1\) and `a1` \(RC3\) load most on the same"):
        run_three_factors(named={"RC1": {"anchor": "a0"}, "RC3": {"anchor": "a1"}})


def test_factor_proportions_are_those_of_the_common_variance():
    result = run_three_factors(extraction="minres")
    assert list(result.proportions.index) == ["F1", "F2", "F3"]
    assert_allclose(result.proportions, np.square([0.8, 0.7, 0.6]) / 3, atol=0.02)
    assert result.proportions.sum() == pytest.approx(result.communalities.mean())
    assert result.fit["df"] == 33
    assert result.fit["rmsea"] < 0.03


def test_rotated_pca_has_only_rotated_columns():
    result = run_three_factors()
    scores = result.scores[["RC1", "RC2", "RC3"]]
    assert list(result.loadings) == list(scores)
    assert_allclose(result.factor_correlations, scores.corr(), atol=1e-9)
    assert_allclose(result.structure, np.corrcoef(DATA.T, scores.T)[:12, 12:], atol=1e-9)
    assert result.fit is None


@pytest.mark.parametrize("matrix", ["correlation", "covariance"])
@pytest.mark.parametrize("extraction", ["pca", "ml"])
def test_saved_model_gives_the_same_attributes(tmp_path, matrix, extraction):
    data = DATA * np.linspace(1, 2, 12)
    expected = run_three_factors(data, extraction=extraction, matrix=matrix, rotation="promax")
    expected.save_model(tmp_path / "model.json")
    study = {"items": list(data), "waves": {"a": {"source": "a"}}, "baseline": str(tmp_path / "model.json")}
    actual = surveypca.run(study, data)
    for name in ("proportions", "loadings", "structure", "factor_correlations"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-8)


def test_factors_are_rotated_by_default_and_a_saved_model_keeps_its_rotation(tmp_path):
    assert run_three_factors(extraction="minres", rotation=None).model.rotation == "oblimin"
    assert run_three_factors(rotation=None).model.rotation == "none"
    run_three_factors(extraction="minres", rotation="none").save_model(tmp_path / "model.json")
    study = {
        "items": list(DATA),
        "waves": {"a": {"source": "a"}},
        "baseline": str(tmp_path / "model.json"),
        "analysis": {"extraction": "minres"},
    }
    assert surveypca.run(study, DATA).model.rotation == "none"
