import numpy as np
import pandas as pd
import pytest

from tests.helpers import make_survey, run_in_memory


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.2"]),
        (["1.9", "1.10", "2.1"], ["1.9", "1.10", "2.1"]),
        (["1.10", "2.25", "3.00"], [1.1, 2.25, 3]),
        (["1.5", "2.0", "3.25"], [1.5, 2, 3.25]),
    ],
)
def test_kept_column_is_numeric_only_if_no_code_is_lost(tmp_path, texts, expected):
    make_survey(90).assign(district=np.tile(texts, 30)).to_csv(tmp_path / "a.csv", index=False)
    result = run_in_memory(waves={"a": {"source": str(tmp_path / "a.csv")}}, scores={"keep": ["district"]})
    assert list(pd.unique(result.scores["district"])) == expected
