"""Test drafts and runs on labelled files whose codes differ from what their labels mean."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from surveypca.errors import InputError
from surveypca.stats.survey.sample import to_float
from tests.helpers import clean_first_wave, make_clean_wave
from tests.scaffold.helpers import AGREEMENT_LABELS, make_item_names, simulate_ordinal_items

ITEMS = make_item_names("q")
RESPONSES = simulate_ordinal_items(ITEMS)


def write_labelled(directory, codes, labels=AGREEMENT_LABELS, data=RESPONSES):
    """Write `data` with response k stored as `codes[k - 1]`. `codes` may have one row for each item."""
    code_rows = np.broadcast_to(np.array(codes, float), (len(ITEMS), len(labels)))
    columns = {item: row[data[item] - 1] for item, row in zip(ITEMS, code_rows, strict=True)}
    value_labels = {
        item: dict(zip(row.tolist(), map(str, labels), strict=True))
        for item, row in zip(ITEMS, code_rows, strict=True)
    }
    pyreadstat.write_sav(pd.DataFrame(columns), directory / "a.sav", variable_value_labels=value_labels)
    return directory / "a.sav"


def read_responses(study):
    return to_float(clean_first_wave(study).full_sample.responses)


@pytest.mark.parametrize(
    "codes",
    [
        [5, 2, 3, 1, 4],
        [1, 2, 6, 7, 8],
        [1, 2, 5, 3, 4],
        [1, 3, 2, 4, 5],
        [1, 2, 3, 4, 8],
        [1, 14, 15, 16, 23],
        [[1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [1, 2, 6, 7, 8], [5, 2, 3, 1, 4], [1, 2, 3, 4, 5]],
        np.arange(1, 26).reshape(5, 5),
    ],
)
def test_draft_numbers_labels_in_order(run_init, tmp_path, codes):
    assert_array_equal(read_responses(run_init(write_labelled(tmp_path, codes))), RESPONSES)


def test_descending_scale_keeps_its_direction(run_init, tmp_path):
    assert_array_equal(read_responses(run_init(write_labelled(tmp_path, [9, 8, 6, 2, 1]))), 6 - RESPONSES)


def test_alphabetical_dont_know_is_not_a_midpoint(run_init, tmp_path):
    labels = ["Strongly disagree", "Disagree", "Don't know", "Agree", "Strongly agree"]
    study = run_init(write_labelled(tmp_path, [5, 2, 3, 1, 4], labels), *ITEMS)
    assert_array_equal(read_responses(study), RESPONSES.replace({3: np.nan, 4: 3, 5: 4}))


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([0, 1, 2, 4, 8], ["Never", "1 time", "2 times", "3-5 times", "6-10 times"]),
        ([1, 2, 3, 4, 5], ["Never", "Rarely", "Sometimes", "Occasionally", "Always"]),
        ([1, 2, 3, 4, 5], ["Very bad", "Bad", "Not sure", "Good", "Very good"]),
        ([5, 4, 3, 2, 1], AGREEMENT_LABELS),
    ],
)
def test_deliberate_codes_are_kept(run_init, tmp_path, codes, labels):
    study = run_init(write_labelled(tmp_path, codes, labels))
    assert_array_equal(read_responses(study), np.array(codes)[RESPONSES - 1])


def test_alphabetical_labels_of_unknown_order_need_codes(run_init, tmp_path):
    with pytest.raises(InputError, match="recode"):
        run_init(
            write_labelled(tmp_path, [2, 4, 1, 5, 3], ["Nigdy", "Rzadko", "Czasem", "Zwykle", "Okazyjnie"])
        )
    assert "Nigdy: CODE" in run_init.text


@pytest.mark.parametrize(("codes", "cause"), [([5, 2, 3, 1, 4], "out of order"), ([1, 2, 6, 7, 8], "uneven")])
def test_run_rejects_misleading_codes_unless_listed(tmp_path, codes, cause):
    path = write_labelled(tmp_path, codes)
    with pytest.raises(InputError, match=rf"(?s){cause}.*range: \[1, 5\].*recode: .*Agree: 4"):
        make_clean_wave(path, items=ITEMS, scale={"range": [1, max(codes)]})
    assert make_clean_wave(path, items=ITEMS, scale={"values": codes}).sample.row_count == len(RESPONSES)


def test_number_in_study_is_a_code_in_every_role(tmp_path):
    data = RESPONSES.assign(g=RESPONSES.index % 3 + 1).astype(float)
    labels = {name: {code: str(code + 1) for code in range(1, 6)} for name in data}
    pyreadstat.write_sav(data, path := tmp_path / "a.sav", variable_value_labels=labels)
    wave = make_clean_wave(
        path, items=ITEMS, scale={"range": [1, 4], "missing": [5]}, group={"column": "g", "missing": [3]}
    )
    assert_array_equal(to_float(wave.full_sample.responses), RESPONSES.replace(5, np.nan))
    assert wave.groups["g"].names == ["2", "3"]
    for wave_settings, code in (({"where": {"g": 2}}, 2), ({"split": "g", "only": "2"}, 1)):
        wave = make_clean_wave(path, wave_settings, items=ITEMS)
        assert_array_equal(wave.sample.responses, RESPONSES[data["g"] == code])


def test_unlabelled_code_above_labelled_scale_is_missing(run_init, tmp_path):
    data = RESPONSES.astype(float)
    data.iloc[:3, 0] = 6
    labels = {item: {1: "Not at all", 5: "Very much"} for item in ITEMS}
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    assert list(run_init(tmp_path / "a.sav").scale.missing) == ["6"]


def test_no_opinion_is_the_midpoint_of_codes_with_a_gap(run_init, tmp_path):
    labels = ["Strongly disagree", "Disagree", "No opinion", "Agree", "Strongly agree"]
    assert_array_equal(read_responses(run_init(write_labelled(tmp_path, [1, 2, 6, 7, 8], labels))), RESPONSES)
