"""Run `init` on each file in tests/inputs, and clean the wave with the unedited study file."""

import re

import numpy as np
import pandas as pd
import pytest

from surveypca.config.load import parse_study, read_settings
from surveypca.errors import InputError
from surveypca.scaffold.command import initialize_study
from tests.helpers import ROOT, clean_first_wave, make_clean_wave

INPUT_DIRECTORY = ROOT / "tests/inputs"
CASES = pd.read_csv(INPUT_DIRECTORY / "expected.csv", dtype=str, keep_default_na=False, index_col="file")
INVALID_NAMES = [
    *CASES.index[CASES["respondents"] == ""],
    "one-row-for-each-answer.csv",
    "one-invalid-utf8-byte.csv",
]


def load_case_wave(data_path, case, output_directory):
    if case["study"]:
        extra_settings = dict([case["study"].split(": ")]) if case["study"] != "plain" else {}
        return make_clean_wave(data_path, items=["q1", "q2", "q3", "q4"], **extra_settings)
    initialize_study(data_path, case["init"].split()[1:] or None, None, output_directory / "s.yaml", None)
    # The expected values are those of the complete cases.
    study = parse_study(read_settings(output_directory / "s.yaml") | {"analysis": {"missing": "partial"}})
    return clean_first_wave(
        study.expand_split_waves({"main": ["Baseline"]}) if study.waves["main"].split else study
    )


@pytest.mark.parametrize("name", CASES.index.drop(INVALID_NAMES))
def test_wave_matches_expected_values(tmp_path, name):
    case = CASES.loc[name]
    wave = load_case_wave(INPUT_DIRECTORY / name, case, tmp_path)
    assert (wave.sample.row_count, wave.sample.item_count) == (int(case["respondents"]), int(case["items"]))
    if case["eigenvalue"]:
        first_eigenvalue = np.linalg.eigvalsh(wave.pearson_moments.correlation)[-1]
        assert first_eigenvalue == pytest.approx(float(case["eigenvalue"]), abs=2e-4)
    output_texts = [name for group in wave.groups.values() for name in group.names] + [
        wave.passthrough_columns.to_csv()
    ]
    assert re.search(case["shows"], " ".join(output_texts))


@pytest.mark.parametrize("name", INVALID_NAMES)
def test_invalid_input_error_states_cause(tmp_path, name):
    with pytest.raises(InputError, match=CASES.loc[name, "may_stop"]):
        load_case_wave(INPUT_DIRECTORY / name, CASES.loc[name], tmp_path)
