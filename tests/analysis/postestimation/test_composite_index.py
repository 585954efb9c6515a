import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import surveypca
from surveypca import InputError
from tests.analysis.studies import get_findings, render_page, run_study
from tests.helpers import ROOT, make_survey
from tests.simulation.population import ITEMS

FLOORS = np.array(["earth", "wood", "cement", "tiles", "tiles"])
NOMINAL = {"items": {item: {"scale": {"nominal": True}} if item == "q1" else {} for item in ITEMS}}


def simulate_households(seed=0):
    data = make_survey(600, seed)
    return data.assign(q1=FLOORS[data["q1"] - 1], members=1 + data["id"] % 6)


def test_nominal_item_is_dummy_coded_with_rare_categories_pooled():
    data = simulate_households()
    data.loc[:3, "q1"], data.loc[4:11, "q1"] = "bamboo", "straw"
    result = run_study(NOMINAL | {"design": {}}, one=data)
    dummies = pd.get_dummies(data["q1"].replace(["bamboo", "straw"], "rare"), dtype=float)
    assert_allclose(
        result.eigenvalues,
        np.linalg.eigvalsh(pd.concat([dummies, data[ITEMS[1:]]], axis=1).corr())[::-1],
        atol=1e-10,
    )
    assert "q1: rare categories" in result.loadings.index
    subset_model = run_study(NOMINAL, one=data[4:]).model
    assert [list(column.categories) for column in subset_model.columns if "straw" in column.categories] == [
        ["cement", "straw"]
    ]


def test_unseen_category_is_reported_and_scored_as_missing(tmp_path):
    second_wave = simulate_households(1)
    second_wave.loc[:19, "q1"] = "marble"
    result = run_study(NOMINAL, one=simulate_households(), two=second_wave[second_wave["q1"] != "wood"])
    assert "“marble” (20)" in get_findings(result)
    result.save_model(tmp_path / "model.json")
    scores = surveypca.load_model(tmp_path / "model.json").score(second_wave)
    assert_allclose(scores[:20], result.score(second_wave.assign(q1=None))[:20])
    assert_allclose(result.scores.query("wave == 'two'")["PC1"], scores["PC1"][second_wave["q1"] != "wood"])


def test_quantiles_are_weighted_by_household_size_and_fixed_at_baseline():
    first_wave, second_wave = simulate_households(), simulate_households(1)
    result = run_study(
        NOMINAL | {"quantiles": {"count": 4, "size": "members"}, "group": "group"},
        one=first_wave,
        two=second_wave,
    )
    cut_points, proportions = (
        result.model.quantiles.cuts,
        result.table("quantiles").query("group == ''").set_index("wave"),
    )
    scores, person_weights = result.score(first_wave)["PC1"], first_wave["w"] * first_wave["members"]
    assert_allclose(
        cut_points,
        np.quantile(scores, [0.25, 0.5, 0.75], weights=person_weights, method="inverted_cdf"),
        atol=1e-3,
    )
    quantile = np.searchsorted(cut_points, result.score(second_wave)["PC1"])
    assert_allclose(
        proportions.loc["two", "share"],
        np.bincount(quantile, second_wave["w"] * second_wave["members"])
        / (second_wave["w"] @ second_wave["members"]),
    )
    profile = result.table("quantile_profiles").query("item == 'q2'")["mean"]
    lowest_quantile_mask = scores <= cut_points[0]
    assert profile.iloc[0] == pytest.approx(
        np.average(first_wave["q2"][lowest_quantile_mask], weights=person_weights[lowest_quantile_mask])
    )
    assert "same score" not in get_findings(result)
    assert "quartile" in render_page(result)


def test_warns_when_ties_unbalance_quantiles():
    binary_data = (make_survey(600)[ITEMS[:3]] > 3).astype(int).assign(w=1.0)
    result = run_study({"items": ITEMS[:3], "scale": {"range": [0, 1]}, "quantiles": 5}, one=binary_data)
    assert "because many people have the same score" in get_findings(result)


def test_supplementary_variables_are_correlated_without_affecting_the_fit():
    data = make_survey(800).assign(age=lambda rows: (rows["q1"] * 5 + rows["id"] % 40).where(rows["id"] > 50))
    result = run_study({"supplementary": ["age", "group"], "design": {}}, {"replicates": 2000}, one=data)
    table, scores = result.table("supplementary").set_index(["variable", "component"]), result.score(data)
    assert_allclose(result.loadings, run_study({"design": {}}, one=data).loadings)
    assert table.loc[("age", "PC1"), "correlation"] == pytest.approx(r := data["age"].corr(scores["PC1"]))
    assert table.loc[("age", "PC1"), "se"] == pytest.approx((1 - r**2) / np.sqrt(750), rel=0.15)
    assert table.loc[("group: d", "PC2"), "correlation"] == pytest.approx(
        scores["PC2"].corr(data["group"] == "d")
    )


def test_subscale_score_is_mean_of_reverse_coded_items():
    data = make_survey(400)
    items = {item: {"reverse": item == "q2"} for item in ITEMS}
    result = run_study(
        {"items": items, "subscales": {"first": ITEMS[:3]}, "group": "group"},
        one=data,
        two=make_survey(400, 1),
    )
    expected_scores = (data["q1"] + 6 - data["q2"] + data["q3"]) / 3
    assert_allclose(result.scores["first"][:400], expected_scores)
    assert result.table("trend").query("component == 'first'")["mean"].iloc[0] == pytest.approx(
        np.average(expected_scores, weights=data["w"])
    )
    assert "first" in set(result.table("contrasts")["component"])
    auto_subscale_result = run_study(
        {"subscales": "auto"}, {"components": 1}, one=data.assign(q2=6 - data["q2"])
    )
    assert_allclose(auto_subscale_result.scores["PC1_mean"], data[ITEMS].mean(axis=1))


def test_covariate_does_not_shadow_component_of_same_name():
    data = make_survey(400).assign(
        y=lambda rows: rows["q1"] + rows["id"] % 7, PC1=lambda rows: rows["id"] % 5.5
    )
    regressions = [{"outcome": "y", "covariates": ["PC1"]}, {"outcome": "PC2", "covariates": ["y"]}]
    result = run_study({"regression": regressions, "design": {}}, one=data)
    table, scores = result.table("regression"), result.score(data)
    assert list(table["term"]) == ["intercept", "PC1", "PC2", "PC1 (column)", "intercept", "y"]
    assert_allclose(
        table["estimate"][:4],
        np.linalg.lstsq(np.column_stack([np.ones(400), scores, data["PC1"]]), data["y"])[0],
    )
    assert_allclose(table["estimate"][4:], np.polyfit(data["y"], scores["PC2"], 1)[::-1])


@pytest.mark.parametrize(("cluster_distance", "is_distinct"), [(0, False), (5, True)])
def test_segments_are_distinct_only_for_multimodal_data(cluster_distance, is_distinct):
    rng = np.random.default_rng(0)
    factor_scores = rng.standard_normal((1000, 1)) + cluster_distance * rng.integers(2, size=(1000, 1))
    data = pd.DataFrame(factor_scores + rng.standard_normal((1000, 8)), columns=ITEMS).assign(w=1.0)
    result = run_study({"scale": {"continuous": True}, "segments": True}, one=data)
    assert result.table("segment_choice")["distinct"].any() == is_distinct
    assert ("no evidence of distinct types" in render_page(result)) != is_distinct


def test_wealth_example_recovers_its_factor_without_warnings():
    result = surveypca.run(ROOT / "config/studies/wealth.yaml")
    loadings = result.loadings["PC1"]
    assert loadings["floor: Earth"] < -0.4 < 0.4 < loadings["floor: Tiles"]
    assert set(result.table("checks")["verdict"]) == {"ok"}


def test_rejects_nominal_item_that_is_reverse_coded_or_all_rare():
    with pytest.raises(InputError, match="cannot be reverse-coded"):
        run_study(
            {"items": {"q1": {"reverse": True}, "q2": {}}, "scale": {"nominal": True}}, one=make_survey()
        )
    with pytest.raises(InputError, match="does not have two categories of 10"):
        run_study(NOMINAL, one=make_survey().assign(q1=np.arange(300) % 60))


def test_reports_category_that_is_empty_in_later_wave():
    result = run_study(
        NOMINAL, one=simulate_households(), two=simulate_households(1).replace("earth", "wood")
    )
    assert "Nobody is in `q1: earth`" in " ".join(result.table("checks")["sentence"])


def test_straight_lining_is_not_checked_for_binary_items():
    binary_data = (make_survey(600)[ITEMS] > 2).astype(int)
    result = run_study({"scale": {"range": [0, 1]}, "design": {}}, {"sensitivity": True}, one=binary_data)
    assert "straight_liners" not in set(result.table("checks")["check"])
    assert "straight-liners dropped" not in set(result.table("sensitivity")["variant"])
