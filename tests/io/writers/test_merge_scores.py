"""Check each scored copy by rescoring the responses in its rows with the frozen model."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from surveypca.config.source import ReadOptions
from surveypca.io.readers import READERS, read_table
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.io.writers.append_columns import COPY_FUNCTIONS, AppendedColumns, SourceFile
from tests.helpers import REFERENCE, make_survey
from tests.io.writers.helpers import export_scores
from tests.simulation.population import ITEMS

ATTACH = {"attach": True}


def assert_scores_match_responses(export, table, rows=slice(None), column="PC1"):
    expected = export.result.score(table.loc[rows])["PC1"]
    assert expected.notna().sum() > 50
    np.testing.assert_allclose(table.loc[rows, column].astype(float), expected, atol=1e-9)


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8", ","), ("utf-16", "\t"), ("cp1252", ";")])
def test_delimited_copy_preserves_lines_and_appends_cells(tmp_path, encoding, separator):
    data = (
        make_survey()
        .drop(columns="w")
        .assign(comment=np.resize(['said "très bien"\nand left', "déjà vu, café"], 300))
    )
    header, body = data.to_csv(index=False, sep=separator, lineterminator="\r\n").split("\r\n", 1)
    question_row = separator.join(f"How about {name}?" for name in data)
    lines = ["Exported on Monday", header, question_row, *body.split("\r\n")]
    lines.insert(40, "")
    (tmp_path / "one.csv").write_text("\r\n".join(lines), encoding, newline="")
    waves = {"one": {"source": "one.csv", "read": {"encoding": encoding}}}
    export = export_scores(tmp_path, waves=waves, scores=ATTACH)
    copied_lines = (export.directory / "one-scored.csv").read_bytes().decode(encoding).split("\r\n")
    assert all(
        copied_line.startswith(source_line)
        for source_line, copied_line in zip(lines, copied_lines, strict=True)
    )
    settings = {"sep": separator, "encoding": encoding, "decimal": "," if separator == ";" else "."}
    table = pd.read_csv(export.directory / "one-scored.csv", skiprows=[0, 2], **settings)
    assert list(table) == [*data, "PC1", "PC2", "no_score"]
    assert_scores_match_responses(export, table)


def test_short_rows_are_padded_before_appending(tmp_path):
    lines = make_survey().assign(note=np.resize(["", "x"], 300)).to_csv(index=False).splitlines()
    with gzip.open(tmp_path / "one.csv.gz", "wt") as file:
        file.write("\n".join(line.rstrip(",") for line in lines))
    export = export_scores(tmp_path, "one.csv.gz", scores=ATTACH)
    assert_scores_match_responses(export, pd.read_csv(export.directory / "one-scored.csv"))


def test_long_spss_file_gets_one_copy_with_labels_preserved(tmp_path):
    data = make_survey(600).assign(
        year=np.resize([2024, 2025, 2026], 600), adult=np.resize([1, 1, 1, 0], 600)
    )
    data = data.assign(PC1=0.5, born=pd.Timestamp("1990-05-17")).astype({"q1": float})
    data.loc[::7, "q1"] = 9
    settings = {
        "column_labels": {"q1": "Première question"},
        "variable_value_labels": {"q1": {1: "Never", 9: "Refused"}, "group": {"a": "Group A"}},
        "missing_ranges": {"q1": [{"lo": 8, "hi": 9}, -1], "group": ["d"]},
        "variable_measure": {"q1": "ordinal"},
    }
    pyreadstat.write_sav(data, tmp_path / "long.sav", file_label="A synthetic survey", **settings)
    waves = {"all": {"source": "long.sav", "split": "year", "where": {"adult": 1}}}
    export = export_scores(tmp_path, waves=waves, scores=ATTACH)
    source_table, source_metadata = pyreadstat.read_sav(tmp_path / "long.sav", user_missing=True)
    copied_table, copied_metadata = pyreadstat.read_sav(
        export.directory / "long-scored.sav", user_missing=True
    )
    pd.testing.assert_frame_equal(copied_table[list(source_table)], source_table)
    for name in ("column_names_to_labels", "variable_value_labels", "missing_ranges", "variable_measure"):
        assert getattr(source_metadata, name).items() <= getattr(copied_metadata, name).items()
    assert copied_metadata.file_label == "A synthetic survey"
    adult_mask = copied_table["adult"] == 1
    assert (
        copied_table["in_wave"] == copied_table["year"].astype(int).astype(str).where(adult_mask, "")
    ).all()
    assert copied_table.loc[~adult_mask, "PC1_2"].isna().all()
    assert_scores_match_responses(export, copied_table.replace({"q1": {9: np.nan}}), adult_mask, "PC1_2")
    assert "the new `PC1` is `PC1_2`" in export.warnings[0]


def test_stata_copy_preserves_extended_missing_values(tmp_path):
    data = (
        make_survey()
        .astype({"q1": float})
        .astype({"q1": object})
        .assign(essay=np.resize(["long " * 500, ""], 300))
    )
    data.loc[200::3, "q1"] = "d"
    data["late"] = pd.Categorical(["i"] * 200 + [1.0] * 100, pd.Index([1.0, "i"], dtype=object))
    labels = {"q1": {1: "Never", "d": "Don't know"}}
    pyreadstat.write_dta(
        data,
        tmp_path / "one.dta",
        variable_value_labels=labels,
        missing_user_values={"q1": ["d"], "late": ["i"]},
    )
    export = export_scores(tmp_path, "one.dta", scores=ATTACH)
    table, metadata = pyreadstat.read_dta(export.directory / "one-scored.dta", user_missing=True)
    assert table[list(data)].to_dict("list") == data.to_dict("list")
    assert metadata.variable_value_labels == labels
    assert_scores_match_responses(export, pyreadstat.read_dta(export.directory / "one-scored.dta")[0])


def test_wide_format_waves_get_separate_columns(tmp_path):
    second_wave = make_survey(seed=1)[ITEMS].add_suffix("_later")
    make_survey().join(second_wave).to_parquet(tmp_path / "wide.parquet")
    columns = dict(zip(ITEMS, second_wave, strict=True))
    waves = {"1": {"source": "wide.parquet"}, "2": {"source": "wide.parquet", "columns": columns}}
    export = export_scores(tmp_path, waves=waves, scores=ATTACH)
    table = pd.read_parquet(export.directory / "wide-scored.parquet")
    assert_scores_match_responses(export, table, column="PC1_1")
    assert_scores_match_responses(
        export, table.assign(**{item: table[columns[item]] for item in ITEMS}), column="PC1_2"
    )


def test_each_worksheet_is_copied_without_evaluating_formulas(tmp_path):
    columns = {item: f"later_{item}" for item in ITEMS}
    with pd.ExcelWriter(
        tmp_path / "book.xlsx", engine_kwargs={"options": {"strings_to_formulas": False}}
    ) as writer:
        make_survey().assign(note="=1+1").to_excel(
            writer, sheet_name="first", index=False, startrow=2, startcol=1
        )
        make_survey(200, seed=1).rename(columns=columns).to_excel(writer, sheet_name="second", index=False)
    waves = {"1": {"source": "book.xlsx"}, "2": {"source": "book.xlsx", "columns": columns}}
    export = export_scores(tmp_path, waves=waves, id="id", scores=ATTACH)
    first_sheet = pd.read_excel(export.directory / "book-scored.xlsx", skiprows=2, engine="openpyxl")
    assert set(first_sheet["note"]) == {"=1+1"}
    assert_scores_match_responses(export, first_sheet)
    second_sheet = pd.read_excel(
        export.directory / "book_2-scored.xlsx", sheet_name="second", engine="openpyxl"
    )
    assert_scores_match_responses(
        export, second_sheet.rename(columns={column: item for item, column in columns.items()})
    )
    assert export.result.scores["id"].dtype == "Int64"


@pytest.mark.parametrize(
    ("source_suffix", "output_suffix"), [("rds", "rds"), ("rda", "rda"), ("sas7bdat", "dta"), ("xpt", "xpt")]
)
def test_r_and_sas_copies_preserve_columns(tmp_path, source_suffix, output_suffix):
    source = REFERENCE / f"synthetic.{source_suffix}"
    if source_suffix == "xpt":
        source = tmp_path / source.name
        pyreadstat.write_xport(make_survey(4), source, column_labels={"q1": "First"})
    source_table = read_table(source, None, ReadOptions())
    scores = pd.DataFrame({"PC1": [0.5, -1.25], "why": ["", "skipped"]}, index=[1, 3])
    appended_columns = AppendedColumns(scores, {"PC1": ColumnMetadata("Trust"), "why": ColumnMetadata()})
    source_file = SourceFile(source, ReadOptions(), list(source_table.cells))
    COPY_FUNCTIONS[READERS[source.suffix]](source_file, appended_columns, tmp_path / f"copy.{source_suffix}")
    copied_table = read_table(tmp_path / f"copy.{output_suffix}", None, ReadOptions())
    pd.testing.assert_frame_equal(copied_table.cells[list(source_table.cells)], source_table.cells)
    assert source_table.metadata.items() <= copied_table.metadata.items()
    assert copied_table.metadata["PC1"].wording == "Trust"
    np.testing.assert_array_equal(copied_table.cells["PC1"][:3], [0.5, np.nan, -1.25])
    assert copied_table.cells["why"][3] == "skipped"
