import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surveypca import InputError, limits
from surveypca.report.context import ReportContext
from surveypca.report.figures.trend import compute_wave_positions
from tests.analysis.studies import get_findings, render_page, run_study
from tests.helpers import make_survey
from tests.simulation.population import ITEMS, draw_sample

SPLIT = {"waves": {"all": {"split": "year"}}}


def make_long_data(*years):
    return pd.concat([make_survey(300, year).assign(year=year) for year in years], ignore_index=True)


def test_split_matches_separate_files_and_is_unchanged_by_a_new_wave():
    two_wave_result, three_wave_result = (
        run_study(SPLIT | {"id": "id"}, all=make_long_data(*years))
        for years in ([2012, 2010], [2012, 2010, 2020])
    )
    separate_files_result = run_study(
        {"id": "id"}, **{str(year): make_survey(300, year) for year in (2010, 2012)}
    )
    columns = ["wave", "mean", "se", "change", "change_se"]
    for result in (three_wave_result, separate_files_result):
        pd.testing.assert_frame_equal(
            result.table("trend")[columns].head(4), two_wave_result.table("trend")[columns], check_exact=True
        )
        assert_array_equal(result.scores["PC1"][:600], two_wave_result.scores["PC1"])
    assert_allclose(
        np.diff(compute_wave_positions(ReportContext(three_wave_result.results))), [2, 8], atol=0.01
    )


def test_wave_with_omitted_items_is_scored_and_marked():
    data = make_long_data(2010, 2012, 2014).astype(dict.fromkeys(ITEMS, float))
    data.loc[data["year"] == 2014, ["q1", "q2"]] = np.nan
    data.loc[data["year"] == 2012, ITEMS[1:]] = np.nan
    result = run_study(SPLIT, all=data)
    row, last_wave = result.table("trend").query("wave == '2014'").iloc[0], data[data["year"] == 2014]
    assert row["mean"] == pytest.approx(np.average(result.score(last_wave)["PC1"], weights=last_wave["w"]))
    assert row["items"] == 6
    assert "2014 has only" in get_findings(result)
    assert "2014‡" in result.plot("trend")._repr_svg_()
    assert "2012 had too few answers" in render_page(result)


def test_missing_column_with_close_match_must_be_declared():
    waves = {"one": make_survey(), "two": make_survey(seed=1).rename(columns={"q8": "q_8"})}
    with pytest.raises(InputError, match="did you mean `q_8`"):
        run_study(**waves)
    assert run_study({"waves": {"two": {"lacks": ["q8"]}}}, **waves).table("trend")["items"].tolist() == [
        8,
        8,
        7,
        7,
    ]
    with pytest.raises(InputError, match="missing: auto"):
        run_study({"waves": {"two": {"lacks": ["q8"]}}}, {"missing": "listwise"}, **waves)


@pytest.mark.parametrize("wave_settings", [{"where": {"year": 1}}, {"split": "year"}])
def test_survey_design_uses_only_rows_of_the_wave(wave_settings):
    samples = [
        draw_sample("clustered", 1000, np.random.default_rng(year)).assign(year=year) for year in (1, 2, 3)
    ]
    data = pd.concat([sample.assign(stratum=sample["stratum"] + 100 * sample["year"]) for sample in samples])
    design = {"design": {"weight": "w", "strata": "stratum", "psu": "psu"}}
    checks = run_study(design | {"waves": {"all": wave_settings}}, all=data).table("checks")
    assert "40 PSUs in 20 strata" in checks.query("check == 'design'")["sentence"].iloc[0]


def test_wave_overrides_survey_design():
    clustered_data = draw_sample("clustered", 1000, np.random.default_rng(0))
    result = run_study(
        {"waves": {"two": {"design": {"strata": "stratum", "psu": "psu"}}}},
        one=make_survey(1000),
        two=clustered_data,
    )
    rows = result.table("trend").query("component == 'PC1'")
    assert_allclose((rows["upper"] - rows["mean"]) / rows["se"], [1.964, 2.086], atol=0.003)
    assert rows["mean"].iloc[1] == pytest.approx(
        np.average(result.score(clustered_data)["PC1"], weights=clustered_data["w"])
    )


def test_supports_composite_id():
    data = make_survey().assign(cluster=np.arange(300) // 10, household=np.arange(300) % 10)
    result = run_study({"id": ["cluster", "household"], "panel": True}, one=data, two=data[::-1])
    assert result.table("trend")["change_se"].max() < 1e-6
    with pytest.raises(InputError, match="`cluster` with `household` repeats"):
        run_study({"id": ["cluster", "household"]}, one=data.assign(household=np.arange(300) % 9))


def test_rejects_split_exceeding_wave_limit():
    with pytest.raises(InputError, match=f"past the limit of {limits.MAX_WAVES} waves"):
        run_study({"waves": {"all": {"split": "id"}}}, all=make_survey(limits.MAX_WAVES + 1))
