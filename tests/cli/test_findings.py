import json

import pytest

from surveypca import paths
from surveypca.cli.findings import print_findings
from surveypca.io import files


@pytest.fixture
def capture_findings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def print_summaries(names=("s",), **overrides):
        summary = {
            "title": "Trust",
            "is_synthetic": False,
            "headline": "Two components.",
            "latest_change": "",
            "severity": "",
        }
        for name in names:
            files.write_file(
                paths.get_summary_path(name),
                json.dumps(summary | {"findings": [], "warnings": []} | overrides),
            )
        print_findings([paths.INDEX, *map(paths.get_report_path, names)])
        return capsys.readouterr().out

    return print_summaries


def test_reserves_lines_for_warnings_and_counts_omissions(capture_findings):
    output = capture_findings(
        findings=[f"Finding {index}." for index in range(40)],
        warnings=[f"warn: {index}." for index in range(40)],
    )
    assert len(output.splitlines()) <= 15
    omitted_counts = 40 - output.count("Finding"), 40 - output.count("warn:")
    assert "The report has {} more findings and {} more cautions.".format(*omitted_counts) in output
    assert max(omitted_counts) < 37


def test_always_prints_latest_change(capture_findings):
    latest_change = "Trust rose " + "and rose " * 60 + "again."
    overrides = {
        "latest_change": latest_change,
        "severity": "fail",
        "findings": [latest_change, "Two components."],
        "warnings": ["fail: x"] * 9,
    }
    assert "again." in capture_findings(**overrides)
    assert capture_findings(["a", "b"], **overrides).count("fail: Trust rose") == 2


def test_strips_escape_sequences_and_labels_synthetic_data(capture_findings):
    output = capture_findings(title="\x1b[2J", findings=["a\x1b]0;b\x07"], is_synthetic=True)
    assert "\x1b" not in output
    assert "Synthetic data" in output
