"""Studies that combine missing data, derived variables, outcomes, regressions and confirmatory models."""

import numpy as np
import pandas as pd
import pytest

from surveypca import InputError
from tests.analysis.studies import get_findings, run_study
from tests.helpers import ITEMS, make_survey

LEFT_VOTE = {"column": "vote", "event": ["Left"]}


@pytest.mark.parametrize(("variables", "outcome"), [({"left": LEFT_VOTE}, "left"), ({}, LEFT_VOTE)])
def test_event_is_analysed_in_the_waves_that_asked_it(variables, outcome):
    result = run_study(
        {
            "design": {},
            "variables": variables,
            "outcomes": [outcome],
            "regression": {"outcome": outcome, "model": "logistic"},
        },
        one=make_survey(200).assign(vote=["Left", "Right"] * 100),
        two=make_survey(200, seed=2).assign(vote=None),
    )
    assert result.table("outcomes")[["wave", "estimate"]].to_numpy().tolist() == [["one", pytest.approx(0.5)]]
    assert set(result.table("regression")["wave"]) == {"one"}


@pytest.mark.parametrize("missing", ["em", "pairwise"])
def test_later_wave_is_scored_if_an_item_varies_only_among_rows_that_skipped_another(missing):
    later_wave = make_survey(300, seed=2).assign(car=(np.arange(300) < 2) * 1)
    later_wave["q1"] = later_wave["q1"].mask(later_wave.index < 40)
    result = run_study(
        {"design": {}, "items": {item: {} for item in ITEMS} | {"car": {"scale": {"values": [0, 1]}}}},
        {"missing": missing},
        one=make_survey(300).assign(car=lambda data: (data["q1"] > 3) * 1),
        two=later_wave,
    )
    mean = result.table("trend").query("wave == 'two' and component == 'PC1'")["mean"].item()
    assert mean == pytest.approx(result.score(later_wave)["PC1"].mean())
    assert "gave the same answer to car" in get_findings(result)


def test_interaction_with_unrotated_component_names_the_rotated_predictors():
    regression = {"outcome": "id", "interactions": [["PC1", "group"]]}
    analysis = {"components": 2, "rotation": "varimax"}
    with pytest.raises(InputError, match="unrotated `PC1` is collinear with the predictors `RC1` and `RC2`"):
        run_study({"regression": regression}, analysis, one=make_survey()).table("regression")


def test_range_filter_equals_filtered_data_under_em_and_replicate_weights():
    rng = np.random.default_rng(0)
    data = make_survey(500, design="clustered").assign(age=rng.integers(16, 90, 500), y=rng.normal(size=500))
    data[ITEMS] = data[ITEMS].mask(rng.random((500, len(ITEMS))) < 0.05)
    data = data.assign(**{f"r{psu + 1}": data["w"] * (data["psu"] != psu) * 20 / 19 for psu in range(20)})
    settings = {
        "design": {"weight": "w", "replicates": {"columns": "r1..r20", "type": "jk1"}},
        "outcomes": ["y"],
        "confirm": True,
    }
    adults = data[data["age"] >= 30]
    result = run_study(settings | {"where": {"age": {"min": 30}}}, {"weighted": False}, one=data)
    expected_result = run_study(settings, {"weighted": False}, one=adults)
    assert result.model.missing == "em"
    for name in ("loadings", "confirmatory_fit", "confirmatory_loadings", "outcomes"):
        pd.testing.assert_frame_equal(result.table(name), expected_result.table(name), atol=1e-5, obj=name)
    scored_rows = adults[result.score(adults)["PC1"].notna()]
    mean, *replicates = (
        np.average(scored_rows["y"], weights=weights)
        for _, weights in scored_rows.filter(regex=r"^(w|r\d+)$").items()
    )
    expected_se = np.sqrt(19 / 20 * np.square(np.subtract(replicates, mean)).sum())
    assert result.table("outcomes")[["estimate", "se"]].iloc[0].tolist() == pytest.approx(
        [mean, expected_se], rel=1e-4
    )
