"""Look up the variables that outcomes and regressions name: columns, groups, scores, quantiles, segments."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.config.postestimation import RoleName
from surveypca.config.variables import VariableConfig
from surveypca.config.wave_spec import VariableRole
from surveypca.errors import InputError
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.model.schema import Model
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.preprocessing.covariates import encode_variable
from surveypca.stats.survey.sample import Vector
from surveypca.text import format_quoted_list

Variable = Vector | CategoricalVariable


@dataclass(frozen=True)
class Classification:
    """The assignment of every scored row to a quantile or a segment."""

    names: list[str]
    indices_by_wave: Mapping[str, Vector]

    @classmethod
    def from_count(cls, class_count: int, indices_by_wave: Mapping[str, Vector]) -> Classification:
        return cls([str(number) for number in range(1, class_count + 1)], indices_by_wave)


@dataclass(frozen=True)
class VariableResolver:
    model: Model
    classifications: Mapping[str, Classification]  # keyed by "quantile" and "segment", if the study has them

    def get_values(self, wave: ScoredWave, variable: VariableConfig, role: RoleName) -> Variable:
        """Return `variable` for the rows of `wave`. `StudyConfig.is_computed` decides what is not a column."""
        name = variable.column
        if self.is_column(wave, variable, role):
            return wave.variables[VariableRole.from_variable(variable, role).key]
        if classification := self.classifications.get(name):
            column = pd.Series(classification.indices_by_wave[wave.wave_name] + 1)
            labels = {str(number): label for number, label in enumerate(classification.names, 1)}
            variable = variable.model_copy(update={"categorical": variable.categorical is not False})
            return encode_variable(
                column, ColumnMetadata(labels=labels), VariableRole.from_variable(variable, role)
            )
        if name in wave.groups and name not in self.model.score_names:
            return wave.groups[name]
        scores = self.get_scores(wave, name)
        if not (variable.cuts or variable.event or role == "domain"):
            return scores
        return encode_variable(
            pd.Series(scores), ColumnMetadata(), VariableRole.from_variable(variable, role)
        )

    def get_levels(self, wave: ScoredWave, variable: VariableConfig) -> CategoricalVariable:
        levels = self.get_values(wave, variable, "domain")
        assert isinstance(levels, CategoricalVariable)
        return levels

    def is_column(self, wave: ScoredWave, variable: VariableConfig, role: RoleName) -> bool:
        return VariableRole.from_variable(variable, role).key in wave.variables

    def get_scores(self, wave: ScoredWave, name: str) -> Vector:
        """Return the score `name`, which is NaN if the wave administered too few of its items."""
        if name not in (score_names := self.model.score_names):
            raise InputError(f"`{name}` is not a score; use one of {format_quoted_list(score_names, 20)}")
        index = score_names.index(name)
        return np.where(wave.get_inestimable_mask()[index], np.nan, wave.scores[:, index])


def get_observed_mask(variable: Variable) -> Vector:
    return variable.level_indices >= 0 if isinstance(variable, CategoricalVariable) else ~np.isnan(variable)
