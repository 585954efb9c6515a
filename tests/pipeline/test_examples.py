import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.helpers import (
    SHARED,
    get_final_message,
    list_executed_rules,
    read_published_table,
    requires_shared_data,
    run_cli,
)

pytestmark = pytest.mark.xdist_group("checkout")


def test_optional_study_is_skipped_offline_with_notice(checkout):
    notice = "save it as data/raw/kaggleConspiracyTheoriesData.csv"
    index = (checkout / "reports/index.html").read_text("utf-8")
    assert notice in get_final_message((checkout / "output.txt").read_text())
    assert notice in index
    assert 'href="plane/report.html"' in index
    assert 'href="demo-tracker/report.html"' in index
    assert not (checkout / "reports/oliver-wood").exists()


def test_second_run_only_retries_download(checkout):
    output = run_cli(checkout, "--cores", "4", module="snakemake")
    assert list_executed_rules(output) == ["prepare_inputs"]
    assert "was skipped" in get_final_message(output)


def test_snakemake_report_is_written(checkout, tmp_path):
    run_cli(checkout, "--report", tmp_path / "workflow.html", module="snakemake")
    assert "write_report" in (tmp_path / "workflow.html").read_text("utf-8")


def test_tracker_detects_simulated_change_and_dif_item(checkout):
    drift = read_published_table(checkout, "drift", "demo-tracker").query(
        "verdict != 'ok' and check == 'overall' and item != ''"
    )
    assert drift[["wave", "item"]].to_numpy().tolist() == [["2026", "hours"]]
    loadings = read_published_table(checkout, "loadings", "demo-tracker").query(
        "wave == '2024' and component.str.startswith('RC')"
    )
    assert list(loadings.loc[loadings.groupby("item", sort=False)["loading"].idxmax(), "component"]) == list(
        np.repeat(["RC1", "RC2", "RC3"], 4)
    )
    trend = (
        read_published_table(checkout, "trend", "demo-tracker")
        .query("wave == '2026' and group == ''")
        .set_index("component")
    )
    assert trend.loc["RC3", "change"] == pytest.approx(0.33, abs=0.1)
    assert trend.loc["RC3", "change_p_holm"] < 0.001
    assert list(trend.loc[["RC1", "RC2", "RC3"], "comparable"]) == ["ok", "warn", "ok"]  # `hours` is in RC2
    parts = (
        read_published_table(checkout, "drivers", "demo-tracker")
        .query("wave == '2026'")
        .groupby("component")["contribution"]
        .sum()
    )
    np.testing.assert_allclose(parts, trend["change"][parts.index])


def test_scores_are_exported_for_every_row_in_each_format(checkout):
    directory = checkout / "data/processed/demo-tracker/scores"
    scores = pd.read_parquet(directory / "scores.parquet")
    assert len(scores) == 4500
    assert (scores["RC1"].isna() == scores["reason"].notna()).all()
    for other in (
        pd.read_csv(directory / "scores.csv"),
        pyreadstat.read_dta(directory / "scores.dta")[0],
        pyreadstat.read_sav(directory / "scores.sav")[0],
    ):
        np.testing.assert_allclose(
            other[["RC1", "segment"]].astype(float), scores[["RC1", "segment"]].astype(float)
        )


def test_every_output_is_labelled_synthetic(checkout):
    for study in ("plane", "demo-tracker", "wealth"):
        directory = checkout / "reports" / study
        for path in (
            directory / "report.html",
            *directory.glob("figures/*.svg"),
            *directory.glob("tables/*.csv"),
        ):
            assert "synthetic" in path.read_text("utf-8").lower(), path


@requires_shared_data
def test_oliver_and_wood_from_download_to_findings(tmp_path):
    run_cli(tmp_path, "examples", "reports/oliver-wood/report.html", SURVEYPCA_MIRROR=str(SHARED))
    page = (tmp_path / "reports/oliver-wood/report.html").read_text("utf-8")
    for finding in (
        ".4256",
        ".2027",
        ".09081",
        "toward “Strongly agree” on all 8 items",
        "highest for Very Conservative (0.96 SD",
        "lowest for Very Liberal (−0.79 SD",
    ):
        assert finding in page
    assert len(page.encode()) < 2e6
