import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import surveypca
from surveypca.archive.relocate_study import relocate_study
from surveypca.errors import InputError
from tests.analysis.studies import render_page, run_study
from tests.helpers import make_clean_wave, make_survey, run_in_memory
from tests.simulation.population import ITEMS

PARTY = {"column": "pid", "levels": {"Right": [3, 4], "Left": [0, 1]}, "missing": [2]}
VARIABLES = {
    "party_voted": {"cross": ["party", "voted"]},
    "party": PARTY,
    "voted": {"column": "vote", "event": ["Yes"]},
    "log_wage": {"log": "wage"},
    "age_squared": {"product": ["age", "age"]},
    "age_band": {"column": "age", "cuts": [40, 60], "label": "Age band"},
}


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(1)
    return make_survey(600).assign(
        pid=rng.integers(5, size=600),
        vote=rng.choice(["Yes", "No", "Refused"], 600, p=[0.5, 0.4, 0.1]),
        wage=rng.lognormal(size=600).round(2) * rng.choice([1, 0, -1], 600, p=[0.9, 0.05, 0.05]),
        age=rng.integers(18, 90, 600),
    )


def run_one_wave(data, **settings):
    return run_study(settings, {"replicates": 0, "components": 1}, a=data)


def test_variables_equal_precomputed_columns(survey):
    party = survey["pid"].map({3: "Right", 4: "Right", 0: "Left", 1: "Left"})
    voted = survey["vote"].map({"Yes": 1, "No": 0})
    levels = ["Right / 0", "Right / 1", "Left / 0", "Left / 1"]
    precomputed = survey.assign(
        party=pd.Categorical(party, ["Right", "Left"]),
        voted=voted,
        party_voted=pd.Categorical(party + " / " + voted.map({0: "0", 1: "1"}), levels),
        log_wage=np.log(survey["wage"].where(survey["wage"] > 0)),
        age_squared=survey["age"] ** 2,
    )
    settings = {
        "group": ["party", "party_voted"],
        "supplementary": ["age_squared", "party"],
        "regression": [
            {"outcome": "log_wage", "covariates": ["voted", "age_squared", "party"]},
            {"outcome": "voted", "model": "logistic"},
        ],
    }
    actual, expected = (
        run_one_wave(survey, variables=VARIABLES, **settings),
        run_one_wave(precomputed, **settings),
    )
    for name in ("trend", "regression", "supplementary"):
        assert_frame_equal(actual.table(name), expected.table(name))


def test_variables_serve_as_items_weights_filters_and_splits(survey):
    variables = VARIABLES | {"weight": {"product": ["w", "age"]}}
    items = {"q1": {}, "q2": {}, "log_wage": {"scale": {"continuous": True}}}
    settings = {
        "items": items,
        "design": {"weight": "weight"},
        "where": {"voted": 1},
        "waves": {"a": {"split": "party"}},
    }
    means = (
        run_one_wave(survey, variables=variables, **settings)
        .table("items")
        .set_index(["wave", "item"])["mean"]
    )
    rows = survey.query("vote == 'Yes' and pid < 2 and wage > 0")
    assert means["Left", "log_wage"] == pytest.approx(
        np.average(np.log(rows["wage"]), weights=rows["w"] * rows["age"])
    )


def test_group_inherits_label_and_order(survey):
    (grouping,) = run_one_wave(survey, variables=VARIABLES, group="age_band").results.study.group
    assert (grouping.title, grouping.has_order) == ("Age band", True)


def test_rows_excluded_by_where_are_not_validated(survey):
    variables = {"party": {"column": "pid", "levels": {"Left": [0], "Centre": [1]}}}
    trend = run_one_wave(survey, variables=variables, group="party", where={"pid": {"max": 1}}).table("trend")
    assert trend["group"].unique().tolist() == ["", "Left", "Centre"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": {"log": "wages"}}, "`wages` .did you mean `wage`.*`variables.x` needs"),
        ({"x": {"log": "y"}, "y": {"product": ["x", "age"]}}, "`x` → `y` → `x` is a cycle"),
        ({"age": {"log": "age"}}, "`age` is defined from itself"),
        ({"Age": {"log": "wage"}}, "`Age` shadows a column"),
        ({"PC1": {"log": "wage"}}, "`PC1` shadows a component"),
        ({"x": {"product": ["PC1", "age"]}}, "variables.x: `PC1` is a component"),
        ({"x": {"log": "vote"}}, "variables.x: `vote` must be numeric"),
        ({"x": {"cross": ["age", "pid"]}}, "variables.x: crossing `age` and `pid` gives .* limit of 200"),
        ({"x": {"log": "wage", "column": "age"}}, "variables.x: needs exactly one"),
        ({"x": {"log": "wage", "cuts": [0]}}, "`log` does not take `cuts`"),
        ({"x": {"column": "vote", "event": ["Yse"]}}, "variables.x: no row has the `event` `Yse`"),
        ({"x": {"column": "pid", "levels": [0, 1, 2, 3]}}, "variables.x: `pid` also has 4"),
        (
            {"x": {"product": ["rating", "age"]}},
            "variables.x: `rating` seems to have missing-value codes: 99",
        ),
        ({"x": {"log": "__import__('os').getcwd()"}}, "no column"),
    ],
)
def test_invalid_variable_is_named(survey, variables, message):
    with pytest.raises(InputError, match=message):
        run_one_wave(survey.assign(rating=survey["pid"].replace(0, 99)), variables=variables)


def test_study_and_wave_filters_intersect(survey):
    ranged = run_one_wave(
        survey, where={"age": {"min": 30, "max": 64}}, waves={"a": {"where": {"age": {"max": 50}}}}
    )
    listed = run_one_wave(survey, waves={"a": {"where": {"age": list(range(30, 51))}}})
    assert ranged.table("sample")["removed"][1] == (~survey["age"].between(30, 50)).sum()
    assert_frame_equal(ranged.table("trend"), listed.table("trend"))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"age": {"min": 64, "max": 18}}, "where.age: `min` .64. is greater"),
        ({"age": {"minimum": 18}}, "where.age.minimum: unknown key"),
        ({"age": {"min": 200}}, "no row has `age` at least 200; the column ranges from 18 to 89"),
        ({"vote": {"min": 1}}, "where: `vote` must be numeric"),
        ({"rating": {"min": 3}}, "probable missing-value codes: 99"),
        ({"rating": 99, "pid": 1}, "no row satisfies all"),
    ],
)
def test_invalid_filter_is_named(survey, where, message):
    with pytest.raises(InputError, match=message):
        run_one_wave(survey.assign(rating=survey["pid"].replace(0, 99)), where=where)


def test_range_excludes_labelled_nonresponse(survey, tmp_path):
    data = survey.assign(age=survey["age"].mask(survey["pid"] == 0, 99))
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels={"age": {99: "Refused"}})
    wave = make_clean_wave(tmp_path / "a.sav", where={"age": {"min": 65}})
    assert len(wave.weights) == data["age"].between(65, 98).sum()


def test_report_states_population_definitions_and_counts(survey):
    result = run_one_wave(
        survey,
        where={"age": {"min": 18, "max": 64}, "pid": [0, 1, 3]},
        variables=VARIABLES,
        regression={"outcome": "log_wage", "covariates": ["voted"]},
    )
    rows, text = survey.query("age <= 64 and pid in (0, 1, 3)"), re.sub("<[^>]+>", "", render_page(result))
    assert "restricted to cases in which age is from 18 to 64 and pid is one of 0, 1 and 3." in text
    assert f"log_wage is missing in {(rows['wage'] <= 0).sum()} rows where wage is zero or negative." in text
    assert f"treated as missing: “Refused” ({(rows['vote'] == 'Refused').sum()}) in vote." in text
    assert "voted is 1 if vote is Yes, and 0 otherwise." in text


def test_score_table_keeps_variables(survey):
    scores = run_one_wave(survey, variables=VARIABLES, scores={"keep": ["party", "voted"]}).scores
    assert scores["party"].value_counts()["Left"] == (survey["pid"] < 2).sum()
    assert scores["voted"].isna().tolist() == (survey["vote"] == "Refused").tolist()


def test_new_rows_are_scored_from_source_columns(survey):
    items = {"q1": {}, "q2": {}, "log_wage": {"scale": {"continuous": True}}}
    result = run_one_wave(survey, variables=VARIABLES, items=items)
    np.testing.assert_allclose(
        result.score(survey[["q1", "q2", "wage"]][::-1])["PC1"], result.scores["PC1"][::-1]
    )


def test_wave_may_lack_a_derived_item(survey):
    items = {"q1": {}, "q2": {}, "q3": {}, "log_wage": {"scale": {"continuous": True}}}
    settings = {"variables": VARIABLES, "items": items, "waves": {"b": {"lacks": ["log_wage"]}}}
    result = run_study(settings, {"replicates": 0}, a=survey, b=survey.drop(columns="wage"))
    assert result.table("items").query("wave == 'b'")["item"].tolist() == ["q1", "q2", "q3"]


def test_crossed_strata_keep_rows_outside_the_filter(survey):
    data = survey.assign(region=survey["id"] % 2, urban=survey["id"] % 3, psu=survey["id"] % 60)
    settings = {"design": {"weight": "w", "strata": "stratum", "psu": "psu"}, "where": {"age": {"max": 24}}}
    actual = run_study(settings | {"variables": {"stratum": {"cross": ["region", "urban"]}}}, a=data)
    expected = run_study(settings, a=data.assign(stratum=data["id"] % 6))
    assert_frame_equal(actual.table("trend"), expected.table("trend"))


def test_extract_has_source_columns_and_reproduces_results(survey, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey.to_csv("one.csv", index=False)
    result = run_in_memory(
        variables=VARIABLES,
        where={"party": "Left"},
        group="voted",
        scores={"keep": ["log_wage"]},
        archive={"data": "extract"},
    )
    relocated_study = relocate_study(result.results, tmp_path)
    extract = pd.read_parquet("one.parquet").replace("", None)
    assert set(extract) - set(ITEMS) - {"w"} == {"pid", "vote"}
    assert extract["vote"].notna().tolist() == (survey["pid"] < 2).tolist()
    rerun = surveypca.run(relocated_study.settings | {"waves": {"one": {"source": "one.parquet"}}})
    for name in ("trend", "variable_missing"):
        assert_frame_equal(rerun.table(name), result.table(name))
