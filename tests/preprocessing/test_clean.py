import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from surveypca.errors import InputError
from tests.helpers import make_clean_wave, make_survey
from tests.simulation.population import ITEMS


@pytest.fixture
def clean_frame(tmp_path):
    def clean_as_csv(data, wave=None, **settings):
        data.to_csv(tmp_path / "data.csv", index=False)
        return make_clean_wave(tmp_path / "data.csv", wave, **settings)

    return clean_as_csv


def make_edited_survey(**cells):
    """Return a survey with the leading cells of each column in `cells` replaced."""
    data = make_survey(100).astype(object)
    for name, values in cells.items():
        data.loc[: len(values) - 1, name] = values
    return data


def test_sample_flow_counts_every_row(clean_frame):
    data = make_edited_survey(
        w=[0, None, 1, 1, 1, 1], group=["a", "a", "?", "a", "a", "a"], q1=[1, 1, 1, 9, None, 2]
    ).assign(site=["in"] * 90 + ["out"] * 10)
    data.loc[5, ITEMS] = None
    scale, group = (
        {"range": [1, 5], "missing": {9: "Refused"}},
        {"column": "group", "missing": "?", "required": True},
    )
    wave = clean_frame(data, {"where": {"site": "IN"}}, scale=scale, group=group, design={"weight": "w"})
    flow = wave.sample_flow.set_index("step")
    steps = [
        "not selected by `where`",
        "answered no item",
        "no weight",
        "zero weight",
        "no group",
        "skipped an item",
    ]
    assert list(flow["removed"][steps]) == [10, 1, 1, 1, 1, 2]
    assert list(flow["remaining"].iloc[[0, -1]]) == [100, 84] == [100, wave.sample.row_count]
    assert {reason: number for item, reason, number in wave.provenance.missing_counts if item == "q1"} == {
        "Refused": 1,
        "blank": 2,
    }


def test_keeps_rows_missing_an_optional_group(clean_frame):
    assert clean_frame(make_edited_survey(group=[None] * 5), group="group").sample.row_count == 100


def test_lists_or_drops_invalid_responses(clean_frame):
    data = make_edited_survey(q1=[8, 9, 9], q2=[1, 1, 1, "dunno"], q3=[2.5])
    with pytest.raises(
        InputError,
        match=r'(?s)3 items .* 1–5.*q1: 8 × 1 and 9 × 2.*q2: "dunno" × 1.*q3: 2.5 × 1.*missing: \[8, 9',
    ):
        clean_frame(data)
    wave = clean_frame(data, cleaning={"invalid": "drop"})
    assert wave.sample_flow.set_index("step")["flagged"]["invalid answers blanked"] == 5
    assert wave.sample.row_count == 96


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (make_edited_survey().rename(columns={"q3": "q_3"}), {}, r"q3 \(did you mean `q_3`"),
        (make_edited_survey(q2=[3] * 100), {}, "same answer to `q2`"),
        (make_edited_survey(q2=[None] * 100), {}, "nobody answered `q2`"),
        (make_edited_survey(id=[7]), {"id": "id"}, "`id` repeats .* rows 2 and 8"),
        (make_edited_survey().head(2), {}, "only 2 rows"),
        (make_edited_survey().head(0), {}, "no rows"),
        (make_edited_survey(w=[1, -2]), {"design": {"weight": "w"}}, "negative .* row 3"),
        (make_edited_survey(w=[1, "heavy"]), {"design": {"weight": "w"}}, '"heavy" × 1 is not a number'),
        (
            make_edited_survey(group=["a", None]),
            {"design": {"psu": "group"}},
            "psu `group` is empty in row 3",
        ),
        (make_edited_survey(), {"group": {"column": "group", "levels": ["a", "b", "c"]}}, 'also has "d"'),
        (make_survey(300), {"group": "id"}, "more than 200 distinct values"),
        (make_edited_survey(q1=[99]), {"scale": {}}, r"scale: \{range: \[1, 5\], missing: \[99\]\}"),
        (make_edited_survey(q1=[-1]), {"scale": {}}, r"missing: \[-1\]"),
        (
            make_edited_survey(q1=[None] * 50, q2=[*[1, 2] * 25, *[None] * 50]),
            {"analysis": {"missing": "pairwise"}},
            "`q1` with `q2`",
        ),
    ],
)
def test_error_identifies_invalid_data(clean_frame, data, settings, message):
    with pytest.raises(InputError, match=f"(?s)wave one, .*data.csv: .*{message}"):
        clean_frame(data, **settings)


def test_continuous_scale_accepts_any_number(clean_frame):
    assert (
        clean_frame(make_edited_survey(q1=[99, 98]), scale={"continuous": True}).sample.responses[0, 0] == 99
    )


def test_detects_straight_lining_before_reverse_coding(clean_frame):
    data = make_edited_survey(**dict.fromkeys(ITEMS, (5, 5)))
    data.loc[1, "q1"] = 1
    wave = clean_frame(
        data, items={item: {"reverse": item == "q1"} for item in ITEMS}, cleaning={"straight_liners": "drop"}
    )
    assert list(wave.full_sample.responses[:2, 0]) == [1, 5]
    assert list(wave.analysed_mask[:2]) == [False, True]


def test_applies_wave_rename_reverse_and_recode(clean_frame):
    data = make_survey(100)
    recoded_data = (data[ITEMS] - 1).assign(q2=5 - data["q2"]).rename(columns={"q1": "V1"})
    wave = {
        "columns": {"q1": "v1"},
        "scale": {"range": [0, 4]},
        "recode": {number: number + 1 for number in range(5)},
        "reverse": "q2",
    }
    assert_array_equal(clean_frame(recoded_data, wave).sample.responses, data[ITEMS])


def test_uses_spss_missing_codes_and_value_labels(tmp_path):
    data = make_survey(100)[ITEMS].assign(sex=np.arange(100) % 2).astype(float)
    data.loc[:2, "q1"] = [8, 9, 9]
    labels = {"q1": {1: "Never", 5: "Always", 8: "Refused", 9: "Don't know"}, "sex": {0: "Male", 1: "Female"}}
    options = {
        "column_labels": {"q1": "How often?"},
        "variable_value_labels": labels,
        "missing_ranges": {"q1": [8]},
    }
    pyreadstat.write_sav(data, path := tmp_path / "data.sav", **options)
    with pytest.raises(InputError, match='9 "Don\'t know" × 2'):
        make_clean_wave(path, scale={})
    with pytest.raises(InputError, match='gives "Never" the code 1'):
        make_clean_wave(path, scale={"values": ["Always", "b", "c", "d", "Never"], "missing": 9})
    wave = make_clean_wave(path, scale={"range": [1, 5], "missing": "don’t know"}, group="sex")
    assert [number for _, _, number in wave.provenance.missing_counts] == [1, 2]
    assert (wave.provenance.metadata["q1"].wording, wave.groups["sex"].names) == (
        "How often?",
        ["Male", "Female"],
    )


def test_join_counts_unmatched_rows_and_rejects_duplicate_keys(clean_frame, tmp_path):
    data = make_survey(100)
    design = data[["id", "w"]].iloc[:5:-1].assign(id=lambda rows: rows["id"].map("{:04}".format))
    wave = {"join": {"source": str(tmp_path / "design.csv"), "key": "id"}}
    design.to_csv(tmp_path / "design.csv", index=False)
    joined_wave = clean_frame(data.drop(columns="w"), wave, design={"weight": "w"})
    assert joined_wave.sample_flow.set_index("step")["flagged"]["no match in joined file"] == 6
    np.testing.assert_allclose(joined_wave.sample.weights, data["w"][6:] / data["w"][6:].mean())
    pd.concat([design, design.head(1)]).to_csv(tmp_path / "design.csv", index=False)
    with pytest.raises(InputError, match="would multiply rows"):
        clean_frame(data.drop(columns="w"), wave, design={"weight": "w"})


def test_numeric_label_list_defines_codes(clean_frame):
    data = (make_survey(100)[ITEMS] - 1).assign(q1=lambda frame: frame["q1"].clip(1))
    assert_array_equal(clean_frame(data, scale={"values": ["0", "1", "2", "3", "4"]}).sample.responses, data)
    with pytest.raises(InputError, match=r"q1: . could be the code . or the label of code"):
        clean_frame(data, scale={"values": {code + 1: str(code) for code in range(5)}})


def test_accepts_comma_separated_lists(clean_frame):
    wave = clean_frame(
        make_edited_survey(q1=[98, 99]), items="q1, q2, q3", scale={"range": [0, 100], "missing": "98, 99"}
    )
    assert wave.sample.responses.shape == (98, 3)


def test_reversed_wave_labels_require_reverse_setting(clean_frame):
    labels = ["Never", "Rarely", "Sometimes", "Often", "Always"]
    data, wave = make_survey(50), {"scale": {"values": labels[::-1]}}
    with pytest.raises(InputError, match='"Always" has a different code in this wave'):
        clean_frame(data, wave, scale={"values": labels})
    reversed_wave = clean_frame(data, wave | {"reverse": ITEMS}, scale={"values": labels})
    assert_array_equal(reversed_wave.sample.responses, 6 - data[ITEMS])


def test_rejects_endpoint_labelled_as_nonresponse(tmp_path):
    data, path = make_survey(100)[ITEMS], tmp_path / "data.sav"
    pyreadstat.write_sav(data, path, variable_value_labels={"q1": {1: "Never", 5: "Don't know"}})
    with pytest.raises(InputError, match='q1: 5 "Don\'t know"'):
        make_clean_wave(path)
    assert make_clean_wave(path, scale={"range": [1, 5], "values": {5: "Don't know"}}).sample.row_count == 100
    assert (
        make_clean_wave(path, {"recode": {"Don't know": "missing"}}).sample.row_count
        == (data["q1"] < 5).sum()
        < 100
    )


def test_column_mapped_by_join_comes_from_joined_file(clean_frame, tmp_path):
    data = make_survey(50)
    pd.DataFrame({"id": data["id"], "final": data["id"] / 25.5}).to_csv(tmp_path / "weights.csv")
    join = {"source": str(tmp_path / "weights.csv"), "key": "id", "columns": {"w": "final"}}
    np.testing.assert_allclose(
        clean_frame(data, {"join": join}, design={"weight": "w"}).sample.weights, data["id"] / 25.5
    )


def test_validates_ordinal_and_continuous_scales_with_equal_bounds_separately(clean_frame):
    items = {"q1": {}, "q2": {"scale": {"range": [0, 10], "continuous": True}}}
    with pytest.raises(InputError, match=r"(?s)1 item has .*q1: 2.5 × 1"):
        clean_frame(make_edited_survey(q1=[2.5], q2=[2.5]), items=items, scale={"range": [0, 10]})


def test_treats_declared_missing_psu_code_as_missing(tmp_path):
    data = make_survey(100)[ITEMS].assign(psu=np.arange(100) % 10)
    pyreadstat.write_sav(data, tmp_path / "data.sav", missing_ranges={"psu": [0]})
    with pytest.raises(InputError, match="psu `psu` is empty in rows 1, 11"):
        make_clean_wave(tmp_path / "data.sav", design={"psu": "psu"})


@pytest.mark.parametrize(
    ("column", "design", "is_detected"),
    [
        ("WTMEC2YR", {}, True),
        ("pspwght", {}, True),
        ("weight", {"weight": "none"}, False),
        ("weight_kg", {}, False),
    ],
)
def test_detects_unused_weight_unless_weight_is_none(clean_frame, column, design, is_detected):
    wave = clean_frame(make_survey(50).rename(columns={"w": column}), design=design)
    assert wave.provenance.unused_weight_columns == ([column] if is_detected else [])
