import numpy as np
import pyreadstat
import pytest

from surveypca.io.lexicon import is_nonresponse_label
from tests.analysis.studies import render_page
from tests.helpers import make_clean_wave, make_survey, run_in_memory


@pytest.mark.parametrize(
    "label",
    ["Refused", "Don’t know", "DONT KNOW", "-9. Refusal", "Don't know/Refused (VOL.)", "DK/Ref", "I prefer not to say",
     "(DO NOT READ) Don't know", "Refused to answer", "No sabe / No contesta", "Weiß nicht", "Ne sait pas", "Not sure",
     "Don’t know / Haven’t heard enough", "A refusé de répondre", "na"],
)  # fmt: skip
def test_nonresponse_label_is_recognised(label):
    assert is_nonresponse_label(label)


@pytest.mark.parametrize(
    "label",
    ["Refuse collector", "Declining", "Other/Don't know", "Missing a limb", "Refused entry", "Did not vote", "REF",
     "Flush to unknown place / not sure where", "None", "No", "Undecided", "99", "DK 1986", ""],
)  # fmt: skip
def test_substantive_label_is_not_nonresponse(label):
    assert not is_nonresponse_label(label)


@pytest.fixture
def labelled_path(tmp_path):
    data = make_survey(120).assign(
        voted=np.tile([1, 2, 1, 2, 8, 9], 20), age=np.tile([20, 30, 40, 50, 60, 999], 20)
    )
    labels = {"voted": {1: "Yes", 2: "No", 8: "Don't know", 9: "Refused"}, "age": {999: "Refused"}}
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    return tmp_path / "a.sav"


def test_nonresponse_is_missing_in_every_role(labelled_path):
    wave = make_clean_wave(
        labelled_path,
        variables={"turnout": {"column": "voted", "event": ["Yes"]}, "log_age": {"log": "age"}},
        group=["voted", {"column": "age", "cuts": [35]}],
        supplementary=["voted", "turnout", "log_age"],
        regression={"outcome": {"column": "voted", "event": [1]}, "model": "logistic", "covariates": ["age"]},
    )
    missing_counts = {
        name: (np.isnan(values) if isinstance(values, np.ndarray) else values.level_indices < 0).sum()
        for name, values in (wave.groups | wave.variables).items()
    }
    assert len(missing_counts) == 7
    assert missing_counts == {name: 20 if "age" in name else 40 for name in missing_counts}
    assert wave.provenance.variable_missing_counts == [
        ("age", "Refused", 20),
        ("voted", "Don't know", 20),
        ("voted", "Refused", 20),
    ]


def test_listed_nonresponse_is_kept(labelled_path):
    variables = {
        "answer": {"column": "voted", "levels": [1, 2, 8]},
        "unsure": {"column": "voted", "event": [8]},
    }
    wave = make_clean_wave(
        labelled_path,
        variables=variables,
        group=[{"column": "voted", "levels": [1, 2, 8]}, "answer", "unsure"],
    )
    assert wave.groups["voted"].names == wave.groups["answer"].names == ["Yes", "No", "Don't know"]
    assert wave.groups["unsure"].level_counts.tolist() == [80, 20]
    assert wave.provenance.variable_missing_counts == [("voted", "Refused", 20)]


def test_cleaning_option_keeps_all_nonresponse(labelled_path):
    wave = make_clean_wave(labelled_path, group="voted", cleaning={"nonresponse": "keep"})
    assert wave.groups["voted"].names == ["Yes", "No", "Don't know", "Refused"]


@pytest.mark.parametrize(
    ("cells", "expected_levels"),
    [
        (["DK", "NO", "SE"], ["DK", "NO", "SE"]),
        (["NC", "NY", "Refused"], ["NC", "NY"]),
        (["DK", "NO", "YES"], ["NO", "YES"]),
    ],
)
def test_abbreviation_among_codes_is_a_level(tmp_path, cells, expected_levels):
    make_survey(120).assign(code=cells * 40).to_csv(tmp_path / "a.csv", index=False)
    assert make_clean_wave(tmp_path / "a.csv", group="code").groups["code"].names == expected_levels


def test_grouping_with_only_nonresponse_has_no_levels():
    result = run_in_memory(make_survey().assign(party="Refused"), group="party")
    assert set(result.table("trend")["group"]) == {""}
    assert "“Refused” (300)" in render_page(result)
