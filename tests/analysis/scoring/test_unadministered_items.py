import re

import numpy as np
import pandas as pd
import pytest

from surveypca.report import outputs
from tests.analysis.studies import get_findings, run_study
from tests.helpers import ITEMS

TWO_SUBSCALES = {"subscales": {"first": ITEMS[:4], "second": ITEMS[4:]}, "design": {}}


def simulate_two_factors(seed):
    rng = np.random.default_rng(seed)
    latent_responses = np.repeat(rng.normal(size=(900, 2)), 4, axis=1) + 0.8 * rng.normal(size=(900, 8))
    return pd.DataFrame(np.clip(np.round(3 + latent_responses), 1, 5), columns=ITEMS).assign(
        group=np.tile(list("abc"), 300)
    )


def get_page_tokens(result):
    """Render the report with all figures, and return its visible text as lowercase tokens."""
    page = outputs.build_report_files(result.results, outputs.render_figures(result.results))[
        "report.html"
    ].decode()
    return re.findall(r"[a-z]+", re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page).lower())


def test_score_is_missing_for_wave_without_its_items():
    result = run_study(
        TWO_SUBSCALES | {"group": "group"},
        {"rotation": "varimax"},
        one=simulate_two_factors(0),
        two=simulate_two_factors(1).drop(columns=ITEMS[4:]),
    )
    second_wave_means = result.table("trend").query("wave == 'two' and group == ''").set_index("component")
    administered_component, unadministered_component = (
        result.loadings.loc["q1", ["RC1", "RC2"]].sort_values(ascending=False).index
    )
    assert second_wave_means.loc[["first", administered_component], ["mean", "change"]].notna().all(axis=None)
    assert (
        second_wave_means.loc[["second", unadministered_component], ["mean", "se", "change", "change_p"]]
        .isna()
        .all(axis=None)
    )
    assert result.scores.query("wave == 'two'")["second"].isna().all()
    assert f"too few to give {unadministered_component} and second" in get_findings(result)
    assert "nan" not in get_page_tokens(result)


def test_score_is_missing_for_group_without_its_items():
    data = simulate_two_factors(0)
    data.loc[data["group"] == "b", ITEMS[4:]] = np.nan
    result = run_study(TWO_SUBSCALES | {"group": "group"}, one=data)
    means = result.table("trend").query("component == 'second'").set_index("group")["mean"]
    assert list(means[["a", "b", "c"]].isna()) == [False, True, False]
    assert list(result.scores["second"].isna()) == list(data["group"] == "b")
    assert "nan" not in get_page_tokens(result)
    assert "“b” of `group` lacks 4 of the 8 items" in " ".join(result.table("checks")["sentence"])


def test_subscale_score_equals_item_mean_exactly():
    data = simulate_two_factors(0)
    assert list(run_study(TWO_SUBSCALES, one=data).scores["first"]) == list(data[ITEMS[:4]].mean(axis=1))


def test_dif_in_one_group_does_not_flag_other_groups():
    data = simulate_two_factors(0)
    data["q3"] = np.where(data["group"] == "b", np.minimum(data["q3"] + 2, 5), data["q3"])
    table = run_study({"group": "group", "design": {}}, one=data).table("group_drift")
    assert set(table.query("verdict != 'ok'")["group"]) == {"b"}


@pytest.mark.parametrize("administered_items", [ITEMS[:4], ITEMS[:2]])
def test_report_renders_when_only_wave_omits_most_model_items(administered_items, tmp_path):
    run_study(TWO_SUBSCALES | {"quantiles": 3}, one=simulate_two_factors(0)).save_model(
        tmp_path / "model.json"
    )
    study = {"baseline": str(tmp_path / "model.json"), "group": "group", "design": {}}
    result = run_study(
        study, {"min_answered": 0.25}, two=simulate_two_factors(1)[[*administered_items, "group"]]
    )
    assert "nan" not in get_page_tokens(result)
    assert "too few to give" in get_findings(result)
