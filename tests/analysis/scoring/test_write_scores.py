import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.helpers import make_survey
from tests.io.writers.helpers import export_scores

ALL_FORMATS = ["csv", "parquet", "stata", "spss"]


def test_stata_and_spss_files_preserve_types_and_labels(tmp_path):
    data = make_survey().assign(
        id=lambda frame: frame["id"] + 10**12,
        region=np.resize([1, 2, 99], 300),
        when=pd.Timestamp("2024-03-01"),
    )
    labels = {"region": {1: "North", 2: "South", 99: "Refused"}}
    pyreadstat.write_sav(
        data,
        tmp_path / "one.sav",
        column_labels={"region": "Where do you live?"},
        variable_value_labels=labels,
        missing_ranges={"region": [99]},
    )
    scores = {"formats": ALL_FORMATS, "keep": ["region", "group", "when"]}
    export = export_scores(tmp_path, "one.sav", id="id", components={"PC1": "Trust " * 20}, scores=scores)
    assert b"<release>118</release>" in (export.directory / "scores.dta").read_bytes()[:60]
    for read_file, name in ((pyreadstat.read_dta, "scores.dta"), (pyreadstat.read_sav, "scores.sav")):
        table, metadata = read_file(export.directory / name)
        assert table["id"].tolist() == data["id"].tolist()
        assert metadata.original_variable_types["id"] in ("%14.0f", "F14.0")
        assert table["group"].tolist() == data["group"].tolist()
        assert (table["when"] == data["when"]).all()
        np.testing.assert_array_equal(table["region"], data["region"].replace(99, np.nan))
        np.testing.assert_array_equal(table["PC1"], export.result.scores["PC1"])
        assert metadata.variable_value_labels["region"] == {1: "North", 2: "South"}
        assert metadata.column_names_to_labels["region"] == "Where do you live?"
        assert metadata.column_names_to_labels["PC1"].startswith("Trust Trust")
    assert not export.warnings


@pytest.mark.parametrize(
    ("id_template", "is_number"),
    [("{}", True), ("{:04}", False), ("{}e1", False), ("9007199254740{:03}", False), ("r{}", False)],
)
def test_text_id_is_numeric_only_if_it_round_trips(tmp_path, id_template, is_number):
    ids = [id_template.format(number) for number in range(1, 301)]
    make_survey().assign(id=ids).to_csv(tmp_path / "one.csv", index=False)
    export = export_scores(tmp_path, id="id", scores={"formats": "stata"})
    assert pyreadstat.read_dta(export.directory / "scores.dta")[0]["id"].tolist() == (
        list(map(int, ids)) if is_number else ids
    )


def test_warns_about_unsupported_value_label(tmp_path):
    data = make_survey().assign(dose=np.resize([0.5, 1], 300))
    pyreadstat.write_sav(
        data, tmp_path / "one.sav", variable_value_labels={"dose": {0.5: "Half", 1: "Whole"}}
    )
    export = export_scores(tmp_path, "one.sav", scores={"formats": ALL_FORMATS, "keep": "dose"})
    assert export.warnings == ["scores.dta: this format truncated or dropped value labels of `dose`"]


def test_ids_beyond_float_precision_are_written_as_text(tmp_path):
    data = make_survey().assign(id=lambda frame: frame["id"] + 2**60)
    data.to_parquet(tmp_path / "one.parquet")
    export = export_scores(tmp_path, "one.parquet", id="id", scores={"formats": ALL_FORMATS})
    assert (
        pyreadstat.read_dta(export.directory / "scores.dta")[0]["id"].tolist()
        == data["id"].astype(str).tolist()
    )
    assert pd.read_parquet(export.directory / "scores.parquet")["id"].tolist() == data["id"].tolist()


def test_variable_names_are_sanitized_and_unique(tmp_path):
    unusual_names = ["2nd home?", "2nd home!", "in", "größe", "x" * 70, "wave", "PC1", "=cmd", "stress1"]
    data = make_survey().assign(home=np.arange(300) // 3, person=np.arange(300) % 3)
    data.assign(**{name: index for index, name in enumerate(unusual_names)}).to_csv(
        tmp_path / "one.csv", index=False
    )
    settings = {
        "subscales": {"first two": ["q1", "q2"]},
        "scores": {"formats": ALL_FORMATS, "keep": unusual_names},
    }
    export = export_scores(tmp_path, id=["home", "person"], **settings)
    table, metadata = pyreadstat.read_dta(export.directory / "scores.dta")
    expected_names = [
        "v2nd_home_",
        "v2nd_home__2",
        "vin",
        "größe",
        "x" * 32,
        "wave_2",
        "PC1_2",
        "_cmd",
        "stress1",
    ]
    assert list(table)[:13] == ["wave", "row", "home", "person", *expected_names]
    assert table[expected_names].iloc[0].tolist() == list(range(9))
    assert metadata.column_names_to_labels["v2nd_home__2"] == "2nd home!"
    np.testing.assert_allclose(table["first_two"], data[["q1", "q2"]].mean(axis=1))
    assert "`in` is `vin`" in export.warnings[0]
    assert "'=cmd" in pd.read_csv(export.directory / "scores.csv")


def test_warns_about_ids_changed_by_formula_escaping(tmp_path):
    ids = ["=A1", "-x", "-5", *(f"r{number}" for number in range(297))]
    make_survey().assign(id=ids).to_csv(tmp_path / "one.csv", index=False)
    export = export_scores(tmp_path, id="id", scores={"formats": ALL_FORMATS})
    assert pd.read_csv(export.directory / "scores.csv")["id"][:3].tolist() == ["'=A1", "'-x", "-5"]
    assert pd.read_parquet(export.directory / "scores.parquet")["id"].tolist() == ids
    assert export.warnings[0].startswith("scores.csv: 2 values of `id` got a leading apostrophe")
    assert export.warnings[0] in (export.directory / "notes.txt").read_text()


def test_code_with_conflicting_labels_across_waves_is_written_as_label(tmp_path):
    for name, labels in (("a", {1: "North", 2: "South"}), ("b", {1: "South", 2: "North"})):
        data = make_survey().assign(region=np.resize([1, 2], 300))
        data["size"] = np.resize(np.array([2.5, "a", 4.0], object), 300)
        settings = {"variable_value_labels": {"region": labels}, "missing_user_values": {"size": ["a"]}}
        pyreadstat.write_dta(data, tmp_path / f"{name}.dta", **settings)
    waves = {name: {"source": f"{name}.dta"} for name in "ab"}
    scores = export_scores(tmp_path, waves=waves, scores={"keep": ["region", "size"]}).result.scores
    assert scores.query("row == 1")["region"].tolist() == ["North", "South"]
    np.testing.assert_array_equal(scores["size"][:3], [2.5, np.nan, 4])


def test_each_row_has_quantile_and_segment_or_exclusion_reason(tmp_path):
    data = make_survey(design="simple").astype({f"q{number}": float for number in range(1, 9)})
    data.loc[0, "q1":"q6"] = np.nan
    data.to_csv(tmp_path / "one.csv", index=False)
    export = export_scores(tmp_path, quantiles=4, segments={"k": 2}, scores={"raw": True})
    table = pd.read_csv(export.directory / "scores.csv")
    assert table.loc[0, ["PC1", "segment", "quantile"]].isna().all()
    assert table["reason"].notna().tolist() == [True] + [False] * 299
    by_quantile = table.groupby("quantile")["PC1"]
    assert by_quantile.size().to_dict() == pytest.approx(dict.fromkeys([1, 2, 3, 4], 299 / 4), abs=2)
    assert (by_quantile.max().to_numpy()[:-1] < by_quantile.min().to_numpy()[1:]).all()
    np.testing.assert_allclose(by_quantile.size() / 299, export.result.table("quantiles")["share"])
    assert table["PC1"].var() == pytest.approx(export.result.eigenvalues["PC1"])
    proportions = export.result.table("segment_shares")["share"]
    np.testing.assert_allclose(table["segment"].value_counts(normalize=True).sort_index(), proportions)
