"""The families of tests that Holm's correction covers.

The first component is the primary outcome: its tests are never adjusted for those of the other scores.
"""

import numpy as np
import pandas as pd

from surveypca.model.schema import Model
from surveypca.stats.survey.estimate import adjust_holm

SIGNIFICANCE_LEVEL = 0.05


def get_score_families(score_names: pd.Series, model: Model) -> pd.Series:
    """Return 0 for the primary score, 1 for the other reported scores, and 2 for the rest."""
    return (score_names != model.reported_score_names[0]).astype(int) + ~score_names.isin(
        model.reported_score_names
    )


def adjust_p_values(table: pd.DataFrame, p_column: str, model: Model, *key_columns: str) -> pd.Series:
    """Return `p_column`, Holm-adjusted within each score family and each value of `key_columns`."""
    families = [get_score_families(table["component"], model), *(table[name] for name in key_columns)]
    return table.groupby(families)[p_column].transform(lambda p: adjust_holm(p.to_numpy()))


def is_significant_in_family(p_value: float, other_p_values: pd.Series) -> bool:
    """Return whether `p_value` is significant after Holm's correction. An untested (NaN) one counts as such."""
    return not adjust_holm(np.r_[p_value, other_p_values])[0] >= SIGNIFICANCE_LEVEL
