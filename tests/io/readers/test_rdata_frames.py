import pickle

import numpy as np
import pytest

from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers import read_table
from tests.helpers import ROOT

WORKSPACE_PATH = ROOT / "tests/inputs/workspace.RData"


def read_column(name):
    table = pickle.loads(pickle.dumps(read_table(WORKSPACE_PATH, [name], ReadOptions())))
    return table.cells[name], table.metadata[name]


def test_deferred_strings_keep_integer_digits():
    assert read_column("id")[0].fillna("none").tolist() == ["100000", "2", "none", "4"]


def test_unordered_factor_keeps_level_order():
    cells, metadata = read_column("party")
    assert cells.tolist()[:2] == ["Right", "Left"]
    assert (metadata.levels, metadata.order) == (("Right", "Centre", "Left"), ())


def test_tagged_na_keeps_value_label():
    cells, metadata = read_column("trust")
    assert [metadata.get_label(cell) for cell in cells] == ["Low", "Refused", "High", ""]
    assert [metadata.is_declared_missing(cell) for cell in cells] == [False, True, False, False]


def test_declared_zero_code_is_missing():
    cells, metadata = read_column("psu")
    assert [metadata.is_missing(cell) for cell in cells] == [True, False, False, True]


def test_rejects_duplicate_name_only_if_requested():
    assert list(read_table(WORKSPACE_PATH, None, ReadOptions()).cells)[2:4] == ["note (1)", "note (2)"]
    assert read_column("note (2)")[0].tolist() == [5, 6, 7, 8]
    with pytest.raises(InputError, match=r"write `note \(1\)`"):
        read_column("note")


def test_reads_list_column_as_missing():
    assert np.isnan(read_column("nested")[0]).all()
