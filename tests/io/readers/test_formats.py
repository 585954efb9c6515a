import csv
import gzip
import shutil
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from surveypca import limits
from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers import read_table
from surveypca.stats.survey.sample import to_float
from tests.helpers import REFERENCE, make_clean_wave, make_survey
from tests.simulation.population import ITEMS
from tests.simulation.writers import WRITERS

LABELS = ["None", "NA", "Très peu", "Some, or more", "A lot"]


def make_incomplete_survey(seed):
    rng = np.random.default_rng(seed)
    data = make_survey(int(rng.integers(40, 90)), seed)[[*ITEMS, "w"]].round(3)
    data[ITEMS] = data[ITEMS].mask(rng.random((len(data), 8)) < 0.04).astype(float)
    return data


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(("seed", "uses_labels"), [(0, False), (1, False), (2, True)])
def test_every_format_round_trips_responses(tmp_path, suffix, seed, uses_labels):
    data, path = make_incomplete_survey(seed), tmp_path / f"data.{suffix}"
    label_columns = {
        item: data[item].map(dict(enumerate(LABELS, 1))).fillna("") for item in ITEMS if uses_labels
    }
    WRITERS[suffix](data.assign(**label_columns), path)
    wave = make_clean_wave(path, scale={"values": LABELS}, design={"weight": "w"})
    assert_array_equal(to_float(wave.full_sample.responses), data[ITEMS])
    np.testing.assert_allclose(wave.full_sample.weights, data["w"] / data["w"].mean())


@pytest.mark.parametrize("suffix", ["rds", "rda", "sas7bdat"])
def test_reads_files_written_by_r(suffix):
    table = read_table(REFERENCE / f"synthetic.{suffix}", ["a", "b", "c"], ReadOptions())
    codes = {"Low": 1, "Mid": 2, "High": 3}
    actual = [
        [np.nan if metadata.is_missing(cell) else codes.get(cell, cell) for cell in table.cells[name]]
        for name, metadata in table.metadata.items()
    ]
    assert_array_equal(actual, [[1, 3, 2, np.nan], [1, 2, 3, np.nan], [1, 2, np.nan, 3]])
    assert table.metadata["c"].wording == ("" if suffix == "sas7bdat" else "Wording of c")


def make_replacer(old, new):
    return lambda text: text.replace(old, new).encode()


def make_row_inserter(*rows):
    return lambda text: text.replace("\n", "\n" + "\n".join(rows) + "\n", 1).encode()


CSV_VARIANTS = {
    "windows line ends": make_replacer("\n", "\r\n"),
    "old Mac line ends": make_replacer("\n", "\r"),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
    "upper case": lambda text: text.upper().encode(),
    "spaces": make_replacer(",", " , "),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "title": lambda text: f"Survey of 2024\n\nExported, as it was\n{text}".encode(),
    "blank rows": make_replacer("\n", "\n\n,,,,,,,,,,\n"),
    "question rows": make_row_inserter(
        ",".join(f"Question {n}?" for n in range(11)), ",".join(f"{{'ImportId': 'Q{n}'}}" for n in range(11))
    ),
    "note": lambda text: f"{text}\nSource: our survey\n".encode(),
    "last empty cells left off": make_replacer(",\n", "\n"),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_result_is_invariant_to_csv_dialect_and_encoding(tmp_path, variant):
    data = make_incomplete_survey(0).assign(
        région=lambda rows: np.array(["Île de Ré", "Genève"])[rows.index % 2]
    )
    data["comment"] = np.where(data.index % 3, "", "déjà vu")
    (tmp_path / "clean.csv").write_text(text := data.to_csv(index=False, lineterminator="\n"), "utf-8")
    (tmp_path / "saved.csv").write_bytes(CSV_VARIANTS[variant](text))
    reference_wave, variant_wave = (
        make_clean_wave(tmp_path / name, group="région", design={"weight": "w"})
        for name in ("clean.csv", "saved.csv")
    )
    assert_array_equal(variant_wave.pearson_moments.correlation, reference_wave.pearson_moments.correlation)
    assert_array_equal(
        variant_wave.groups["région"].level_indices[variant_wave.analysed_mask],
        reference_wave.groups["région"].level_indices[reference_wave.analysed_mask],
    )
    assert_array_equal(variant_wave.sample.design.cluster_index, reference_wave.sample.design.cluster_index)


def test_detects_two_row_header_on_second_sheet(tmp_path):
    data = make_survey(40)
    rows = [
        ["id", "Do you agree?", *[""] * 7, "group"],
        ["", *ITEMS, "Response"],
        *data[["id", *ITEMS, "group"]].to_numpy(),
    ]
    with pd.ExcelWriter(tmp_path / "book.xlsx") as workbook:
        pd.DataFrame([["Notes on q1"]]).to_excel(workbook, sheet_name="Notes")
        pd.DataFrame(rows).to_excel(
            workbook, sheet_name="Data", header=False, index=False, startrow=2, startcol=1
        )
    wave = make_clean_wave(tmp_path / "book.xlsx", id="id", group="group")
    assert_array_equal(wave.sample.responses, data[ITEMS])
    assert wave.groups["group"].names == ["a", "b", "c", "d"]


@pytest.mark.parametrize("suffix", [*WRITERS, "sas7bdat"])
def test_truncated_or_empty_file_raises_one_line_error(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    if suffix in WRITERS:
        WRITERS[suffix](make_survey(60)[[*ITEMS, "w"]], path)
    else:
        shutil.copyfile(REFERENCE / "synthetic.sas7bdat", path)
    full_content = path.read_bytes()
    truncation_offset = (
        full_content.index(b"\n", len(full_content) // 2) + 6
        if suffix in ("csv", "tsv", "tab")
        else len(full_content) * 2 // 3 + 1
    )
    for content, message in ((full_content[:truncation_offset], "is truncated"), (b"", "empty")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message) as exception_info:
            make_clean_wave(path)
        assert "\n" not in str(exception_info.value)


@pytest.mark.parametrize(
    ("actual_suffix", "claimed_suffix", "message"),
    [
        ("sav", "csv", "an SPSS file"),
        ("xlsx", "csv", "a workbook"),
        ("dta", "sav", "a Stata file"),
        ("csv", "xlsx", "cannot be read as a .xlsx"),
        ("csv", "doc", "known extension"),
    ],
)
def test_reports_mismatched_extension(tmp_path, actual_suffix, claimed_suffix, message):
    WRITERS[actual_suffix](make_survey(20)[ITEMS], tmp_path / f"data.{actual_suffix}")
    with pytest.raises(InputError, match=message):
        make_clean_wave((tmp_path / f"data.{actual_suffix}").rename(tmp_path / f"data.{claimed_suffix}"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('1,2,3,4,5,1,2,3,"so I said', "quotation mark on line 72"),
        ("1,2,3,4,5,1,2,3,a,b", "line 72 has 10 cells"),
        ("1,2,3,4,5,1,2,", "line 72 has 8 cells"),
    ],
)
def test_rejects_malformed_row(tmp_path, row, message):
    lines = make_survey(100)[ITEMS].assign(comment="").to_csv(index=False).splitlines()
    (tmp_path / "data.csv").write_text("\n".join([*lines[:71], row, *lines[71:], ""]))
    with pytest.raises(InputError, match=message):
        make_clean_wave(tmp_path / "data.csv")


@pytest.mark.parametrize("separator", ",\t")
def test_rejects_unmatched_quotes_spanning_rows(tmp_path, separator):
    data = make_survey(100)[ITEMS].assign(comment="")
    data.loc[[20, 70], "comment"] = ['"too long', 'I am 5 ft 10"']
    data.to_csv(tmp_path / "data.csv", index=False, sep=separator, quoting=csv.QUOTE_NONE, quotechar="'")
    with pytest.raises(InputError, match="line 22 is not closed until line 72"):
        make_clean_wave(tmp_path / "data.csv")
    data.loc[20, "comment"] = "one, two, three, four, five, six, seven, eight, nine, ten\n" * 3
    data.loc[30, "comment"] = "ends with a line break\n"
    data.to_csv(tmp_path / "data.csv", index=False, sep=separator)
    assert make_clean_wave(tmp_path / "data.csv").sample.row_count == 100


def test_reads_space_delimited_text_and_rejects_row_names(tmp_path):
    data = make_survey(80)[ITEMS]
    data.to_csv(tmp_path / "data.txt", sep=" ", index=False)
    assert_array_equal(make_clean_wave(tmp_path / "data.txt").sample.responses, data)
    data.to_csv(tmp_path / "data.txt", sep=" ", index_label=False)
    with pytest.raises(InputError, match="row names"):
        make_clean_wave(tmp_path / "data.txt")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_drops_total_and_mean_footer_rows(tmp_path, suffix):
    data = make_survey(70)[ITEMS]
    footer = pd.DataFrame([data.sum() * np.nan, data.sum(), data.mean().round(2)])
    WRITERS[suffix](pd.concat([data, footer]), tmp_path / f"data.{suffix}")
    wave = make_clean_wave(tmp_path / f"data.{suffix}", scale={"continuous": True})
    assert_array_equal(wave.sample.responses, data)
    assert wave.sample_flow.set_index("step")["removed"]["question text and notes"] == 2


def test_reads_r_frame_with_matrix_columns():
    table = read_table(REFERENCE / "matrices.rds", ["a", "scaled"], ReadOptions())
    assert_array_equal(table.cells.T, [[1, 3, 2], [-1, 1, 0]])


def test_ambiguous_comma_requires_decimal_setting(tmp_path):
    data = make_survey(80)[ITEMS].assign(q1=[f"{1 + row % 9},{100 + 7 * row}" for row in range(80)])
    data.to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(InputError, match="decimal or a thousands mark"):
        make_clean_wave(tmp_path / "data.csv", scale={"continuous": True})
    for decimal_mark, expected in ((",", 1.1), (".", 1100)):
        assert (
            make_clean_wave(
                tmp_path / "data.csv", {"read": {"decimal": decimal_mark}}, scale={"continuous": True}
            ).sample.responses[0, 0]
            == expected
        )


def test_rejects_file_over_decompressed_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22))
    with pytest.raises(InputError, match="unpacks to more than"):
        make_clean_wave(tmp_path / "data.csv.gz")


def test_rejects_sheet_over_cell_limit(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "q1"
    workbook.save(tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="too large"):
        make_clean_wave(tmp_path / "data.xlsx")
