import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from openpyxl.chart import BarChart, Reference

from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.parse_cells import is_blank, parse_identifiers
from surveypca.io.readers import delimited, read_grid, read_table
from surveypca.io.readers.raw_table import ColumnMetadata
from tests.helpers import ROOT, make_clean_wave, make_survey
from tests.simulation.population import ITEMS
from tests.simulation.writers import WRITERS

INPUT_DIRECTORY = ROOT / "tests/inputs"


@pytest.mark.parametrize(
    "cell", ["", " ", "NA", "n/a", "NaN", "null", ".", "#N/A", None, np.nan, "0", "None", "x"]
)
def test_cell_parsers_agree_on_missing_values(cell):
    expected = cell not in ("0", "None", "x")
    column = pd.Series([cell], dtype=object)
    assert (ColumnMetadata().is_missing(cell), is_blank(column)[0], parse_identifiers(column).isna()[0]) == (
        expected,
    ) * 3


def test_scale_or_label_overrides_null_marker():
    assert not ColumnMetadata().is_missing("NA", valid_keys={"na"})
    assert not ColumnMetadata(labels={"na": "North America"}).is_missing("NA")
    assert ColumnMetadata(labels={"na": "Not applicable"}).is_missing("NA")
    assert ColumnMetadata().is_missing("", valid_keys={""})


def test_skips_chart_sheet_and_reads_requested_hidden_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    hidden_sheet = workbook.create_sheet("old", 0)
    for sheet, row_count in ((workbook["Sheet"], 3), (hidden_sheet, 9)):
        for row in [["a", "b"], *[[1, 2]] * row_count]:
            sheet.append(row)
    hidden_sheet.sheet_state = "hidden"
    chart = BarChart()
    chart.add_data(Reference(hidden_sheet, 1, 1, 1, 2))
    workbook.create_chartsheet("chart", 0).add_chart(chart)
    workbook.active = workbook["Sheet"]
    workbook.save(path := tmp_path / "book.xlsx")
    assert len(read_table(path, None, ReadOptions()).cells) == 3
    assert len(read_table(path, ["a"], ReadOptions(sheet="old")).cells) == 9


def test_reports_password_protection(tmp_path):
    (tmp_path / "a.xlsx").write_bytes(
        b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
    )
    (tmp_path / "a.sav").write_bytes(b"\x1c" + bytes(7) + b"ENCRYPTEDSAV" + bytes(99))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "a,b\n1,2\n")
        archive.getinfo("a.csv").flag_bits |= 1
    for name in ("a.xlsx", "a.sav", "a.zip"):
        with pytest.raises(InputError, match="protected by a password"):
            read_table(tmp_path / name, None, ReadOptions())


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("can't start new thread"),
        pa.ArrowException("Unknown error: std::bad_alloc"),
    ],
)
def test_allocation_failure_raises_memory_error(monkeypatch, error):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(delimited, "_read_columns", raise_error)
    with pytest.raises(MemoryError):
        read_table(INPUT_DIRECTORY / "escaped-quote.tab", None, ReadOptions())


def test_rejects_invalid_spss_byte_only_in_requested_column(tmp_path):
    path = tmp_path / "a.sav"
    data = pd.DataFrame({"q": [1.0, 2.0], "town": ["Genève", "Zürich"], "note": ["caf# noir", "ok"]})
    pyreadstat.write_sav(data, path, column_labels=["Très bien?", "", "R#gion"])
    path.write_bytes(path.read_bytes().replace(b"caf# ", b"caf\xe9 ").replace(b"R#g", b"R\xe9g"))
    table = read_table(path, ["q", "town"], ReadOptions())
    assert (table.metadata["q"].wording, table.cells["town"].tolist()) == ("Très bien?", ["Genève", "Zürich"])
    with pytest.raises(InputError, match="`note` is not utf-8"):
        read_table(path, ["note"], ReadOptions())
    assert read_table(path, ["note"], ReadOptions(encoding="latin-1")).cells["note"][1] == "café noir"


def test_rejects_invalid_csv_byte_only_in_requested_column(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("town,note\nGenève,ok\n".encode() + b"Bern,caf\xe9 noir\n")
    assert read_table(path, None, ReadOptions(encoding="utf-8")).cells["town"].tolist() == ["Genève", "Bern"]
    with pytest.raises(InputError, match="`note` is not utf-8"):
        read_table(path, ["note"], ReadOptions(encoding="utf-8"))


@pytest.mark.parametrize(
    ("suffix", "display_format"), [("sav", "DATE11"), ("sav", "DATETIME20"), ("dta", "%td"), ("dta", "%tc")]
)
def test_reads_file_with_out_of_range_dates(tmp_path, suffix, display_format):
    data = pd.DataFrame({"q": [1.0, 2.0], "ended": [9e14, -9e14]})
    WRITERS[suffix](data, path := tmp_path / f"a.{suffix}", variable_format={"ended": display_format})
    assert read_table(path, None, ReadOptions()).cells["q"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "cell", "text"),
    [
        ("a.tab", r'"a \"b\""', 'a "b"'),
        ("a.tab", r'"C:\\"', "C:\\"),
        ("a.txt", r'"a \"b\" c"', 'a "b" c'),
        ("a.txt", r'"C:\"', "C:\\"),
        ("a.txt", r'"{""a"": ""\""b\""""}"', r'{"a": "\"b\""}'),
    ],
)
def test_parses_escaped_and_doubled_quotes(tmp_path, name, cell, text):
    (tmp_path / name).write_text(f'note\tq\n"x"\t1\n{cell}\t2\n"y"\t3\n')
    cells = read_table(tmp_path / name, ["note", "q"], ReadOptions()).cells
    assert cells["q"].tolist() == ["1", "2", "3"]
    assert cells["note"].iloc[1].replace("\\\\", "\\") == text


@pytest.mark.parametrize("separator", "\t;|")
def test_separator_detection_ignores_commas_in_cells(tmp_path, separator):
    data = pd.DataFrame({f"Here, now, q{n}": np.arange(30) + 0.5 for n in range(4)})
    data.to_csv(tmp_path / "a.csv", sep=separator, decimal=",", index=False)
    assert list(read_table(tmp_path / "a.csv", None, ReadOptions()).cells) == list(data)


FOOTERS = {
    "deviations": lambda data: [data.std().round(2)],
    "correlations first": lambda data: [data.corrwith(data.sum(axis=1)).round(3), data.sum()],
    "full summary": lambda data: [
        data.count(),
        data.min(),
        data.median(),
        data.max(),
        data.var().round(3),
    ],
    "extremes first": lambda data: [data.min(), data.max(), data.mean()],
}


@pytest.mark.parametrize("footer", FOOTERS)
@pytest.mark.parametrize("row_count", [70, 1500])
def test_drops_summary_statistic_rows(tmp_path, footer, row_count):
    data = make_survey(row_count)[ITEMS]
    pd.concat([data, pd.DataFrame(FOOTERS[footer](data))]).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(make_clean_wave(tmp_path / "a.csv", scale={"continuous": True}).sample.responses, data)


@pytest.mark.parametrize("seed", range(20))
def test_footer_detection_keeps_all_respondents(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(12, 80), rng.integers(2, 9)
    values = (
        rng.integers(rng.choice([2, 5, 100]), size=shape) if seed % 2 else rng.normal(size=shape).round(2)
    )
    data = pd.DataFrame(values, columns=ITEMS[: shape[1]])
    data.to_csv(tmp_path / "a.csv", index=False)
    assert make_clean_wave(
        tmp_path / "a.csv", items=list(data), scale={"continuous": True}
    ).sample.row_count == len(data)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "sav"])
def test_reads_replicate_weights_as_float32(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 2**10)
    monkeypatch.setattr(delimited, "TEXT_BUFFER_ROWS", 100)
    data = make_survey(500)[["q1", "w"]].round(4)
    data.loc[7, "w"] = np.nan
    WRITERS[suffix](data, path := tmp_path / f"a.{suffix}")
    weights = read_table(path, ["q1", "w"], ReadOptions(), ["w"]).cells["w"]
    assert weights.dtype == np.float32
    assert_array_equal(weights, data["w"].astype(np.float32))


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_read_grid_preserves_ragged_rows(tmp_path, separator):
    rows = [["a", "1"], ["b", ".5", "1"], ["c", ".4", ".3", "1"]]
    (tmp_path / "r.txt").write_text("\n".join(map(separator.join, rows)))
    assert read_grid(tmp_path / "r.txt", ReadOptions()) == rows
