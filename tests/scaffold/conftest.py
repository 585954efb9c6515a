import pandas as pd
import pytest

from surveypca.config.load import load_study
from surveypca.scaffold.command import initialize_study


@pytest.fixture
def run_init(tmp_path):
    def initialize_and_load(data, *item_selectors, number=None, **options):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "data.csv", index=False)
            data = tmp_path / "data.csv"
        (tmp_path / "s.yaml").unlink(missing_ok=True)
        initialize_study(data, list(item_selectors) or None, number, tmp_path / "s.yaml", None, **options)
        initialize_and_load.text = (tmp_path / "s.yaml").read_text("utf-8")
        return load_study(tmp_path / "s.yaml")

    return initialize_and_load
