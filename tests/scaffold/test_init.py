import numpy as np
import pandas as pd
import pytest

from surveypca.config.load import load_study, parse_study, read_settings
from surveypca.errors import InputError
from surveypca.scaffold.command import initialize_study
from tests.helpers import (
    ITEMS,
    SHARED,
    clean_first_wave,
    make_survey,
    read_published_table,
    requires_shared_data,
    run_cli,
)

AGREEMENT_LABELS = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def initialize_and_load_study(tmp_path, data_path, *item_selectors):
    initialize_study(
        data_path, list(item_selectors) or None, None, tmp_path / "study.yaml", None, weight="none"
    )
    # The expected values are those of the complete cases.
    return parse_study(read_settings(tmp_path / "study.yaml") | {"analysis": {"missing": "partial"}})


def test_init_then_run_builds_report_from_export(tmp_path):
    data = make_survey(200)
    text_items = (
        data[ITEMS].map(lambda code: AGREEMENT_LABELS[code - 1]).add_prefix("Trust: #1 [").add_suffix("]")
    )
    text_items.iloc[0, 0] = "Don't know"
    checkbox_items = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 3))).add_prefix("own_")
    pd.concat([data[["id"]], checkbox_items, text_items, data["w"].rename("weight")], axis=1).to_csv(
        tmp_path / "my export.csv", index=False
    )
    assert "2 batteries" in run_cli(tmp_path, "init", "my export.csv")
    yaml_text = (tmp_path / "my-export.yaml").read_text("utf-8")
    assert load_study(tmp_path / "my-export.yaml").design.weight == "weight"
    run_cli(tmp_path, "run", "my-export.yaml")
    covariance = np.cov(data[ITEMS][1:].T, aweights=data["w"][1:])
    sd = np.sqrt(np.diag(covariance))
    expected = np.linalg.eigvalsh(covariance / np.outer(sd, sd))[::-1]
    np.testing.assert_allclose(
        read_published_table(tmp_path, "eigenvalues", "my-export")["eigenvalue"], expected
    )
    assert "already exists" in run_cli(tmp_path, "init", "my export.csv", expect_success=False)
    assert (tmp_path / "my-export.yaml").read_text("utf-8") == yaml_text


@pytest.mark.parametrize("item_selectors", [["q2", "q3", "Q4"], ["q2,q3,q4"], ["q2..q4"], ["q2:q4"]])
def test_selects_items_by_name_or_range(tmp_path, item_selectors):
    make_survey().to_csv(tmp_path / "data.csv", index=False)
    assert list(initialize_and_load_study(tmp_path, tmp_path / "data.csv", *item_selectors).items) == [
        "q2",
        "q3",
        "q4",
    ]


def test_unknown_label_order_fails_until_edited(tmp_path):
    make_survey()[ITEMS].map(lambda code: "vwxyz"[code - 1] * 3).to_csv(tmp_path / "data.csv", index=False)
    study = initialize_and_load_study(tmp_path, tmp_path / "data.csv")
    with pytest.raises(InputError, match=r"start with `#   \?:`"):
        clean_first_wave(study)


@requires_shared_data
@pytest.mark.parametrize(
    ("file_name", "items", "case"),
    [
        ("SAQ.sav", [], "read-spss-saq"),
        ("ess7_gb.sav", ["trst*"], "read-spss-user-missing"),
        ("GSS2014.DTA", ["con*"], "read-stata"),
        ("DPQ_J.XPT", ["DPQ010..DPQ090"], "read-sas-xport"),
        ("nonvoters_data.csv", ["Q8_*"], "read-missing-codes"),
    ],
)
def test_unedited_drafts_of_real_files_match_expected_eigenvalues(tmp_path, file_name, items, case):
    wave = clean_first_wave(initialize_and_load_study(tmp_path, SHARED / file_name, *items))
    expected = pd.read_csv(SHARED.parent / "cases/expected.csv").query(
        "case == @case and column == 'eigenvalue'"
    )["value"]
    np.testing.assert_allclose(
        np.linalg.eigvalsh(wave.pearson_moments.correlation)[::-1], expected, atol=1e-6
    )


def test_draft_records_selected_worksheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
        for sheet_name, row_count in (("Pilot", 30), ("Main", 200)):
            make_survey(row_count)[ITEMS].to_excel(writer, sheet_name=sheet_name, index=False)
    study = initialize_and_load_study(tmp_path, tmp_path / "book.xlsx")
    assert clean_first_wave(study).sample.row_count == 200


def test_continuous_item_does_not_inherit_ordinal_missing_codes(tmp_path):
    data = make_survey(200)[ITEMS].assign(hours=np.arange(200) % 80 / 2)
    data.loc[:9, "q1"] = 9
    data.to_csv(tmp_path / "data.csv", index=False)
    study = initialize_and_load_study(tmp_path, tmp_path / "data.csv", *data.columns)
    assert clean_first_wave(study).sample.row_count == 190
