import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from surveypca import InputError
from surveypca.stats.survey.estimate import adjust_holm
from tests.analysis.studies import get_findings, render_page, run_study
from tests.helpers import make_survey
from tests.simulation.datasets import make_item_names, simulate_survey
from tests.simulation.pools import SYNTHETIC_POOLS, run_random_groups_trial
from tests.simulation.population import ITEMS, draw_sample


def get_group_sizes(result, grouping):
    table = result.table("trend").query("grouping == @grouping and component == 'PC1'")
    return dict(zip(table["group"], table["respondents"], strict=True))


def test_levels_are_labelled_merged_and_binned():
    data = make_survey(600).assign(party=np.arange(600) % 4, age=np.tile([29, 30, 64.5, 65, 80, np.nan], 100))
    group = [
        {"column": "party", "levels": {0: "Left", 1: "Left", 2: "Right"}, "missing": [3]},
        {"column": "group", "levels": {"Last": ["d"], "First": ["a", "b", "c"]}},
        {"column": "age", "cuts": [30, 65]},
    ]
    result = run_study({"group": group}, one=data)
    assert get_group_sizes(result, "party") == {"Left": 300, "Right": 150}
    assert list(get_group_sizes(result, "group")) == ["Last", "First"]
    assert get_group_sizes(result, "age") == {"under 30": 100, "30 to under 65": 200, "65 or over": 200}


def test_na_is_a_level_among_abbreviations_and_missing_otherwise():
    data = make_survey(300)
    region_result = run_study({"group": "g"}, one=data.assign(g=np.tile(["EU", "NA", "APAC"], 100)))
    assert get_group_sizes(region_result, "g")["NA"] == 100
    gender_result = run_study({"group": "g"}, one=data.assign(g=np.tile(["Male", "NA", "Female"], 100)))
    assert list(get_group_sizes(gender_result, "g")) == ["Female", "Male"]
    assert "100 of 300 respondents have no g" in get_findings(gender_result)


def test_unweighted_contrasts_match_welch_and_anova():
    data = draw_sample("simple", 2000, np.random.default_rng(3))
    result = run_study({"group": "group"}, {"replicates": 4000}, one=data)
    scores = [rows for _, rows in result.score(data)["PC1"].groupby(data["group"])]
    table = result.table("contrasts").query("component == 'PC1'")
    welch_tests = [stats.ttest_ind(group_scores, scores[0], equal_var=False) for group_scores in scores[1:]]
    assert_allclose(table["difference"] / table["se"], [test.statistic for test in welch_tests], rtol=0.04)
    assert set(table["reference"]) == {"a"}
    test = result.table("group_variance").iloc[0]
    anova = stats.f_oneway(*scores)
    assert np.log(test["p"]) == pytest.approx(np.log(anova.pvalue), rel=0.15, abs=0.1)
    epsilon_squared = test["eta_squared_raw"] * (1 - 1 / anova.statistic)
    assert test["eta_squared"] == pytest.approx(max(epsilon_squared, 0), abs=2e-4)


def test_holm_adjustment_matches_statsmodels():
    p = np.random.default_rng(0).random(30) ** 4
    assert_allclose(adjust_holm(np.r_[np.nan, p]), np.r_[np.nan, multipletests(p, method="holm")[1]])


def test_random_groups_are_not_reported_as_different():
    data = make_survey(1000).assign(g=np.random.default_rng(0).permutation(1000) // 20)
    result = run_study({"group": "g"}, one=data)
    test = result.table("group_variance").iloc[0]
    assert test["eta_squared_raw"] > 0.05 > 0.025 > test["eta_squared"]
    assert "do not differ significantly" in get_findings(result)


def test_interval_coverage_for_small_skewed_weighted_groups():
    pool = SYNTHETIC_POOLS["Nine very skewed items"]()
    trials = [run_random_groups_trial(pool, seed) for seed in range(20)]
    assert np.mean([coverage for coverage, _, _ in trials]) > 0.9


def test_detects_difference_in_differences():
    first_wave, second_wave = make_survey(3000, 1), make_survey(3000, 2)
    second_wave[ITEMS] = second_wave[ITEMS].add(second_wave["group"] == "c", axis=0).clip(upper=5)
    result = run_study({"group": "group"}, before=first_wave, after=second_wave)
    contrasts = result.table("contrasts").query("component == 'PC1'").set_index(["wave", "group"])
    assert_allclose(
        contrasts.loc["after", "change"],
        contrasts.loc["after", "difference"] - contrasts.loc["before", "difference"],
    )
    assert list(contrasts.loc["after", "change_p_holm"] < 0.05) == [False, True, False]
    assert "c minus a on PC1 went from" in get_findings(result)


def test_dif_item_is_flagged_and_excluded_from_adjusted_group_mean():
    rng, group = np.random.default_rng(0), np.arange(8000) % 8
    factor_scores = rng.standard_normal((8000, 1)) + np.linspace(-0.5, 0.5, 8)[group, None]
    invariant_data = pd.DataFrame(factor_scores + rng.standard_normal((8000, 8)), columns=ITEMS).assign(
        w=1.0, g=group
    )
    dif_data = invariant_data.assign(q5=invariant_data["q5"] + 0.9 * (group == 2))
    overrides = {"scale": {"continuous": True}, "group": "g"}
    assert set(run_study(overrides, one=invariant_data).table("group_drift")["verdict"]) == {"ok"}
    result = run_study(overrides, one=dif_data)
    flagged_rows = result.table("group_drift").query("verdict != 'ok' and check == 'shift'")
    assert flagged_rows[["group", "item", "verdict"]].to_numpy().tolist() == [["2", "q5", "fail"]]
    row = result.table("trend").query("group == '2' and component == 'PC1'").iloc[0]
    expected_mean = result.score(invariant_data)["PC1"][group == 2].mean()
    assert abs(row["mean_without"] - expected_mean) < 0.025 < 0.08 < row["mean"] - expected_mean
    assert 'id="figure-group_drift"' in render_page(result)


def test_equal_option_weights_levels_equally():
    data = make_survey(900).assign(country=np.repeat(["large", "small"], [800, 100]))
    result = run_study({"group": {"column": "country", "equal": True}}, one=data)
    weights = data["w"] / data.groupby("country")["w"].transform("sum")
    covariance = np.cov(data[ITEMS].T, aweights=weights)
    assert_allclose(
        result.correlations, covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2)), atol=1e-10
    )


def test_groups_figure_shows_every_retained_component():
    result = run_study(
        {"group": {"column": "group", "colours": {"a": "#123456"}}}, {"components": 7}, one=make_survey(400)
    )
    svg = result.plot("groups")._repr_svg_()
    assert all(f"PC{number}" in svg for number in range(1, 8))
    assert "#123456" in svg


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"levels": {"x": ["a", "b"], "y": ["b", "c", "d"]}}, "`b` is given twice .* only one level"),
        ({"cuts": [65, 30]}, "strictly increasing"),
        ({"cuts": [30], "levels": ["a", "b", "c"]}, "defines 2 bins"),
        ({"cuts": [30]}, "must be numeric"),
        ({"colours": {"a": "red"}}, "should be a colour"),
    ],
)
def test_rejects_invalid_grouping(group, message):
    with pytest.raises(InputError, match=message):
        run_study({"group": {"column": "group"} | group}, one=make_survey())


def test_small_random_groups_pass_congruence_check_with_many_components():
    data = simulate_survey(2400, 60, n_factors=15).assign(group=np.arange(2400) % 24)
    study = {"items": make_item_names(60), "design": {"weight": "weight"}, "group": "group"}
    table = run_study(study, {"components": 15}, one=data).table("group_drift").query("check == 'congruence'")
    assert table["value"].max() < 0.95
    assert set(table["verdict"]) == {"ok"}
