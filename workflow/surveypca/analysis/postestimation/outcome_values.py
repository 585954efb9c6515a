"""An outcome as the columns whose means are estimated: its values, or an indicator of each category."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from surveypca.analysis.comparison.aligned_waves import align_levels
from surveypca.analysis.postestimation.variables import Variable, get_observed_mask
from surveypca.errors import InputError
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import format_quoted_list


@dataclass(frozen=True)
class OutcomeValues:
    """One wave's values. `categories` and `is_proportion` are the same in every wave."""

    values: Vector  # category indices if `is_categorical`
    observed_mask: Vector
    categories: list[str]  # [""] for a numeric or 0/1 variable
    is_proportion: bool

    @property
    def is_categorical(self) -> bool:
        return self.categories != [""]

    def to_matrix(self) -> Matrix:
        """Return row × category values, which are zero in the rows outside `observed_mask`."""
        if self.is_categorical:
            return (self.values[:, None] == np.arange(len(self.categories))).astype(float)
        return np.where(self.observed_mask, self.values, 0.0)[:, None]

    def count_category_respondents(self, matrix: Matrix) -> Vector:
        """Return the size of each category or, if smaller, of the rest; for a number, those off the median."""
        if self.is_categorical:
            counts = matrix.sum(axis=0).astype(int)
            return np.minimum(counts, counts.sum() - counts)
        observed_values = self.values[self.observed_mask]
        return np.array([np.count_nonzero(observed_values != np.median(observed_values))])


def encode_outcome(variable_by_wave: Mapping[str, Variable]) -> dict[str, OutcomeValues]:
    """Return the outcome in each wave that has a value of it."""
    observed = {wave: values for wave, values in variable_by_wave.items() if get_observed_mask(values).any()}
    if not observed:
        raise InputError(
            "no scored respondent has a value; check its `missing`, or remove it from `outcomes`"
        )
    categorical = {
        wave: values for wave, values in observed.items() if isinstance(values, CategoricalVariable)
    }
    numeric = {wave: values for wave, values in observed.items() if isinstance(values, np.ndarray)}
    if categorical and numeric:
        raise InputError(
            f"it is categorical in wave {format_quoted_list(list(categorical), 3)} but numeric in "
            f"{format_quoted_list(list(numeric), 3)}; add `categorical: true` or `categorical: false`"
        )
    if numeric:
        is_binary = all(
            ((values == 0) | (values == 1) | np.isnan(values)).all() for values in numeric.values()
        )
        return {
            wave: OutcomeValues(values, ~np.isnan(values), [""], is_binary)
            for wave, values in numeric.items()
        }
    return {
        wave: _encode_categories(levels)
        for wave, levels in zip(categorical, align_levels(list(categorical.values())), strict=True)
    }


def _encode_categories(levels: CategoricalVariable) -> OutcomeValues:
    """Return a yes/no variable as 0/1, and any other as categories. `levels.codes` are normalised names."""
    observed_mask = levels.level_indices >= 0
    if set(levels.codes) in ({"no", "yes"}, {"false", "true"}):
        is_event = np.isin(levels.codes, ["yes", "true"])[levels.level_indices]
        return OutcomeValues(is_event.astype(float), observed_mask, [""], True)
    return OutcomeValues(levels.level_indices, observed_mask, levels.names, True)
