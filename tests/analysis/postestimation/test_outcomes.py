import numpy as np
import pytest
from numpy.testing import assert_allclose

from surveypca.errors import InputError
from tests.analysis.studies import run_study
from tests.helpers import load_reference_data, make_survey
from tests.simulation.population import DESIGNS


def test_estimates_and_tests_match_svyby_and_svychisq():
    outcomes = ["voted", "y", {"column": "age", "cuts": [35, 55]}]
    result = run_study(
        {"design": DESIGNS["clustered"], "group": "group", "outcomes": outcomes},
        {"missing": "listwise", "replicates": 2000},
        one=load_reference_data(),
    )
    rows = result.table("outcomes").query("level == 'b'")
    assert list(rows["statistic"]) == ["proportion", "mean", *["proportion"] * 3]
    assert list(rows["category"]) == ["", "", "under 35", "35 to under 55", "55 or over"]
    assert_allclose(rows["estimate"], [0.4632705, 6.3584136, 0.2616083, 0.2924508, 0.4459409], atol=1e-6)
    assert_allclose(rows["se"], [0.0471643, 0.1656372, 0.0375222, 0.0383211, 0.0516198], rtol=0.08)
    tests = result.table("outcome_tests").set_index("outcome").loc[["voted", "age"], ["f", "df1", "p"]]
    assert_allclose(tests, [[0.293567, 2.54235, 0.79727], [1.26719, 4.50465, 0.28706]], rtol=0.12)


def test_default_groupings_are_quantiles_segments_and_groups():
    data = make_survey().assign(y=np.arange(300) % 7)
    settings = {"group": "group", "quantiles": 4, "segments": {"k": 2}, "outcomes": ["y", "segment"]}
    result = run_study(settings, one=data)
    table = result.table("outcomes")
    assert list(table.query("outcome == 'y'")["by"].unique()) == ["", "quantile", "segment", "group"]
    quantiles = np.searchsorted(result.results.model.quantiles.cuts, result.score(data)["PC1"])
    expected = np.bincount(quantiles, data["w"] * data["y"]) / np.bincount(quantiles, data["w"])
    assert_allclose(table.query("outcome == 'y' and by == 'quantile'")["estimate"], expected)
    assert_allclose(
        table.query("outcome == 'segment' and by == 'group'")[["estimate", "lower"]],
        result.table("segment_shares").query("grouping == 'group'")[["share", "lower"]],
    )


def test_score_as_an_outcome_reproduces_the_trend():
    result = run_study({"group": "group", "outcomes": "PC1"}, one=make_survey(), two=make_survey(seed=1))
    outcomes, trend = (result.table(name).query("wave == 'two'") for name in ("outcomes", "trend"))
    columns = ["se", "change", "change_se"]
    assert_allclose(outcomes[["estimate", *columns]], trend.query("component == 'PC1'")[["mean", *columns]])


def test_group_name_refers_to_its_merged_levels():
    group = {"column": "group", "levels": {"Low": ["a", "b"], "High": ["c", "d"]}}
    table = run_study({"group": group, "quantiles": 2, "outcomes": "group"}, one=make_survey()).table(
        "outcomes"
    )
    assert list(table["category"].unique()) == ["Low", "High"]


def test_proportion_of_zero_has_an_exact_interval():
    data = make_survey(design="simple")
    data["owner"] = np.where(data["group"] == "a", "No", "Yes")
    table = run_study({"outcomes": {"column": "owner", "by": "group"}}, one=data).table("outcomes")
    row = table.query("level == 'a'").iloc[0]
    assert (row["category"], row["estimate"], row["lower"]) == ("", 0, 0)
    assert row["upper"] == pytest.approx(1 - 0.025 ** (1 / row["respondents"]))


def test_change_is_from_the_first_wave_that_has_the_outcome():
    data = make_survey().assign(y=np.arange(300) % 7)
    waves = {"one": data.assign(y=np.nan), "two": data, "three": data.assign(y=data["y"] + 1)}
    table = run_study({"outcomes": "y"}, **waves).table("outcomes")
    assert list(table["wave"]) == ["two", "three"]
    assert_allclose(table["change"], [np.nan, 1])


def test_range_scales_the_erreygers_index():
    data = make_survey()
    data = data.assign(event=(data["q1"] > 2).astype(int), shifted=4 * (data["q1"] > 2) - 2)
    outcomes = [
        {"column": "event", "inequality": True},
        {"column": "shifted", "inequality": True, "range": [-2, 2]},
    ]
    table = run_study({"outcomes": outcomes}, one=data).table("inequality")
    assert list(table["statistic"]) == ["concentration", "erreygers", "erreygers"]
    assert table["lower"][0] > 0
    assert_allclose(table.loc[1, ["value", "se"]].astype(float), table.loc[2, ["value", "se"]].astype(float))


def test_constant_outcome_has_no_test_and_no_index():
    settings = {"outcomes": {"column": "y", "by": "group", "inequality": True}}
    results = run_study(settings, one=make_survey().assign(y=3.5)).results.postestimation
    assert_allclose(results.outcomes["estimate"], 3.5)
    assert results.outcome_tests is None
    assert results.inequality is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcomes": {"column": "PC1", "inequality": True}}, "outcome `PC1`.*negative values"),
        ({"outcomes": {"column": "w", "inequality": True, "range": [0, 0.5]}}, "outside its `range`"),
        ({"outcomes": {"column": "w", "by": "quantile"}}, "add `quantiles: true`"),
        ({"outcomes": {"column": "w", "by": "id"}}, "`id` has more than 200 distinct values"),
        ({"outcomes": "blank"}, "outcome `blank`: no scored respondent has a value"),
        ({"outcomes": "w", "segments": True}, "`segment` is both a column of the data"),
        ({"outcomes": ["w", "w"]}, "given twice"),
    ],
)
def test_rejects_invalid_outcome(settings, message):
    with pytest.raises(InputError, match=message):
        run_study(settings, one=make_survey().assign(blank=np.nan, segment="a")).table("outcomes")
