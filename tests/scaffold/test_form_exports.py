"""Test drafts of form exports and hand-typed sheets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from surveypca.errors import InputError
from tests.helpers import clean_first_wave, make_clean_wave
from tests.scaffold.helpers import AGREEMENT_LABELS, make_item_names, simulate_ordinal_items

RESPONSES = simulate_ordinal_items(make_item_names("q", 6))
BOXES = simulate_ordinal_items(make_item_names("own_"), thresholds=[0.2]) - 1


@pytest.mark.parametrize(("checked", "blank"), [("1", ""), ("x", ""), ("1", "NA"), (None, "")])
def test_blank_checkbox_counts_as_no(run_init, checked, blank):
    data = pd.DataFrame(
        {name: np.where(column, checked or f"Has {name}", blank) for name, column in BOXES.items()}
    )
    assert_array_equal(clean_first_wave(run_init(data)).sample.responses, BOXES)


def test_dont_know_checkbox_excludes_its_rows(run_init):
    data = BOXES.replace({0: "", 1: "Ticked"}).assign(own_6="")
    data.iloc[:9] = ["", "", "", "", "", "Don't know"]
    assert_array_equal(clean_first_wave(run_init(data)).sample.responses, BOXES[9:])


def test_unnamed_exclusive_option_is_not_an_item(run_init):
    assert list(run_init(BOXES.assign(own_6=1 - BOXES.max(axis=1))).items) == list(BOXES)


def test_indicators_of_one_choice_stay_items(run_init):
    indicators = pd.get_dummies(RESPONSES["q1"], prefix="floor", dtype=int).iloc[:, 1:]
    assert list(run_init(indicators).items) == list(indicators)


def test_unopened_form_is_excluded_in_a_label_export(run_init):
    data = BOXES.replace({0: "Unchecked", 1: "Checked"}).assign(**{"Complete?": "Complete"})
    data.iloc[:40] = ["Unchecked"] * 5 + ["Incomplete"]
    assert_array_equal(clean_first_wave(run_init(data)).sample.responses, BOXES[40:] + 1)


def test_unused_completion_status_excludes_no_row(run_init):
    assert not run_init(BOXES.assign(form_complete=0)).waves["main"].where


def test_unworded_attention_check_is_excluded_unless_named(run_init):
    data = RESPONSES.assign(q3=np.where(RESPONSES.index % 12, 2, RESPONSES.index % 5 + 1))
    assert "q3" not in run_init(data).items
    assert "q3" in run_init(data, *data).items


def test_skewed_item_about_attention_is_kept(run_init):
    data = RESPONSES.rename(columns={"q3": "q3_trouble_paying_attention"})
    assert len(run_init(data).items) == 6


@pytest.mark.parametrize(
    "template", ["{label} ({letters})", "({letters}) {label}", "{letters} = {label}", "{letters}"]
)
def test_abbreviated_labels_are_ordered(run_init, template):
    labels = [
        template.format(label=label, letters=letters)
        for label, letters in zip(AGREEMENT_LABELS, ["SD", "D", "N", "A", "SA"], strict=True)
    ]
    study = run_init(RESPONSES.map(lambda code: labels[code - 1]))
    assert_array_equal(clean_first_wave(study).sample.responses, RESPONSES)


def test_numbered_no_opinion_is_the_midpoint(run_init):
    labels = ["1 - Strongly disagree", "2 - Disagree", "3 - No opinion", "4 - Agree", "5 - Strongly agree"]
    study = run_init(RESPONSES.map(lambda code: labels[code - 1]))
    assert_array_equal(clean_first_wave(study).sample.responses, RESPONSES)


@pytest.mark.parametrize(
    "header",
    [
        "No,Service,,,Loyalty,,\n,1,2,3,1,2,3",
        "No,Service,Service,Service,Loyalty,Loyalty,Loyalty\n,1,2,3,1,2,3",
        "Title,,,,,,\nNo,Item,,,,,\n,1,2,3,4,5,6",
        ",Service,,,Loyalty,,\nNo,1,2,3,1,2,3",
    ],
)
def test_typed_two_row_header(run_init, tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\n{RESPONSES.set_axis(range(1, 301)).to_csv(header=False)}")
    assert_array_equal(clean_first_wave(run_init(tmp_path / "a.csv")).sample.responses, RESPONSES)


def test_unnamed_column_does_not_make_first_respondent_a_header(run_init, tmp_path):
    RESPONSES.assign(**{"": 7.5}).to_csv(tmp_path / "a.csv", index=False)
    assert_array_equal(clean_first_wave(run_init(tmp_path / "a.csv")).sample.responses, RESPONSES)


@pytest.mark.parametrize("id_columns", [[], ["id"]])
def test_imputed_last_rows_are_respondents(tmp_path, id_columns):
    data = RESPONSES.astype(float)
    data.iloc[-10:] = np.random.default_rng(0).uniform(1, 5, (10, 6)).round(2)
    data.to_csv(path := tmp_path / "a.csv", index_label="id")
    wave = make_clean_wave(path, items=list(data), id=id_columns, scale={"continuous": True})
    assert_array_equal(wave.sample.responses, data)


def test_row_of_means_is_dropped_only_without_an_id(tmp_path):
    settings = {"items": list(RESPONSES), "id": "id", "scale": {"continuous": True}}
    responses = RESPONSES.clip(lower=3)
    for caption in ("Mean", 300):
        data = pd.concat([responses, responses.mean().round(1).to_frame(caption).T])
        data.to_csv(tmp_path / f"{caption}.csv", index_label="id")
    assert make_clean_wave(tmp_path / "Mean.csv", **settings).sample.row_count == 300
    with pytest.raises(InputError, match=r"row 302 look like summary statistics.*`id` has an id"):
        make_clean_wave(tmp_path / "300.csv", **settings)


@pytest.mark.parametrize("names", [["id", "time", "question", "answer"], ["who", "when", "what", "how"]])
def test_error_for_long_file_advises_reshaping(run_init, names):
    data = pd.concat([RESPONSES[:30].assign(time=time) for time in (1, 2, 3)]).reset_index()
    with pytest.raises(InputError, match="reshape"):
        run_init(data.melt(["index", "time"]).set_axis(names, axis=1))


@pytest.mark.parametrize("footer", ["Exported in 2024,,,,,", "Total," + ",".join(map(str, BOXES.sum()))])
def test_footer_under_checkboxes_is_not_a_respondent(run_init, tmp_path, footer):
    (tmp_path / "a.csv").write_text(BOXES.replace({0: ""}).to_csv(index_label="id") + footer + "\n")
    assert_array_equal(clean_first_wave(run_init(tmp_path / "a.csv")).sample.responses, BOXES)


@pytest.mark.parametrize("failed_response", [3, np.nan])
def test_almost_constant_attention_check_does_not_split_battery(run_init, failed_response):
    data = RESPONSES.assign(q4=np.where(RESPONSES.index % 30, 2, failed_response))
    assert list(run_init(data).items) == ["q1", "q2", "q3", "q5", "q6"]


def test_gap_in_unlabelled_codes_draws_a_warning(run_init):
    run_init(RESPONSES.replace({3: 4, 4: 5, 5: 6}))
    assert "Nobody gave 3." in run_init.text
