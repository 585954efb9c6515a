"""Test text encodings, dates, compression and the limits on sparse or unbroken input."""

import gzip
from compression import zstd

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from surveypca.config.load import read_settings
from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers import read_table
from surveypca.text import to_text
from tests.helpers import ROOT

DATES_PATH = ROOT / "tests/inputs/dates.rds"


@pytest.mark.parametrize("town", ["Zürich", "Москва", "東京"])
def test_invalid_byte_never_garbles_utf8_text(tmp_path, town):
    rows = [f"{row},{town},ok\n".encode() for row in range(30)]
    rows[7] = b"7,Bern,it\x92s\n"
    (path := tmp_path / "a.csv").write_bytes(b"q,town,note\n" + b"".join(rows))
    with pytest.raises(InputError, match="line 9 has a byte"):
        read_table(path, ["town"], ReadOptions())
    assert len(read_table(path, ["q"], ReadOptions()).cells) == 30
    assert set(read_table(path, ["town"], ReadOptions(encoding="utf-8")).cells["town"]) == {town, "Bern"}


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет с Ёлки", "utf-8"), ("Zürich", "utf-8"), ("café", "cp1252")]
)
def test_reads_text_of_stata_file_without_declared_encoding(tmp_path, text, encoding):
    placeholder, path = "#" * len(text.encode(encoding)), tmp_path / "a.dta"
    pyreadstat.write_dta(pd.DataFrame({"town": [placeholder]}), path, version=12, column_labels=[placeholder])
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), text.encode(encoding)))
    table = read_table(path, ["town"], ReadOptions())
    assert (table.cells["town"][1], table.metadata["town"].wording) == (text, text)


def test_reads_stata_months_and_quarters(tmp_path):
    data, formats = pd.DataFrame({"month": [769.0], "quarter": [257.0]}), {"month": "%tm", "quarter": "%tq"}
    pyreadstat.write_dta(data, tmp_path / "a.dta", variable_format=formats)
    assert read_table(tmp_path / "a.dta", None, ReadOptions()).cells.loc[1].tolist() == ["2024-02", "2024 Q2"]


def test_reads_r_dates_and_times():
    cells = read_table(DATES_PATH, None, ReadOptions()).cells
    assert list(map(to_text, cells.loc[1])) == ["2024-01-01", "2024-01-01", "2024-07-01 00:30:00"]
    assert cells.loc[2].isna().all()


def test_reads_r_file_compressed_with_zstd(tmp_path):
    (path := tmp_path / "a.rds").write_bytes(zstd.compress(gzip.decompress(DATES_PATH.read_bytes())))
    pd.testing.assert_frame_equal(
        *(read_table(file, None, ReadOptions()).cells for file in (path, DATES_PATH))
    )


@pytest.mark.parametrize("references", [["A1", "CQ1048576"], ["A1", "A1048576"], ["XFD1048576"]])
def test_rejects_sparse_sheet(tmp_path, references):
    workbook = openpyxl.Workbook()
    for reference in references:
        workbook.active[reference] = "q1"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="almost empty, but reaches row 1,048,576"):
        read_table(tmp_path / "a.xlsx", None, ReadOptions())


def test_ignores_distant_formatting_and_other_sheets(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [3, 4]):
        workbook.active.append(row)
    workbook.active["CQ1048576"].number_format = "0.0"
    workbook.create_sheet()["CQ1048576"] = "stray"
    workbook.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ["b"], ReadOptions()).cells["b"].tolist() == [2, 4]


@pytest.mark.parametrize(("name", "compress"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_rejects_huge_line(tmp_path, name, compress):
    (tmp_path / name).write_bytes(compress(b"1," * 6 * 2**20))
    with pytest.raises(InputError, match="longer than the limit of 8 MB"):
        read_table(tmp_path / name, None, ReadOptions())


def test_reports_deeply_nested_yaml(tmp_path):
    (tmp_path / "s.yaml").write_text("items: " + "[" * 2000 + "]" * 2000)
    with pytest.raises(InputError, match="nested too deeply"):
        read_settings(tmp_path / "s.yaml")
