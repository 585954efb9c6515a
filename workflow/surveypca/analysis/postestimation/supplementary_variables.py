"""Supplementary variables: correlated with the components, but excluded from the fit."""

from collections.abc import Iterator, Sequence

import numpy as np
from pandera.typing import DataFrame

from surveypca.analysis.comparison.aligned_waves import AlignedWaves
from surveypca.analysis.postestimation.tables import SupplementaryTable
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.analysis.table_schema import concat_frames, to_long_frame
from surveypca.config.variables import VariableConfig
from surveypca.config.wave_spec import VariableRole
from surveypca.errors import InputError
from surveypca.model.schema import Model
from surveypca.preprocessing.categorical import CategoricalVariable
from surveypca.stats.survey.domain_means import estimate_column_correlations
from surveypca.stats.survey.replication import compute_margin_of_error
from surveypca.stats.survey.sample import Vector


def correlate_supplementary_variables(
    aligned_waves: AlignedWaves, model: Model, variables: Sequence[VariableConfig]
) -> DataFrame[SupplementaryTable]:
    """Return each variable's correlations with the components, with Fisher's z confidence intervals."""
    frames = []
    for wave in aligned_waves.waves:
        replication, scores = (
            aligned_waves.get_replication(wave),
            wave.scores[:, : len(model.component_names)],
        )
        for name, x in (
            named_column for variable in variables for named_column in _iter_variable_columns(wave, variable)
        ):
            correlations, se = estimate_column_correlations(x, scores, wave.weights, replication)
            correlations = np.clip(correlations, -1 + 1e-12, 1 - 1e-12)
            half_width = compute_margin_of_error(se, replication.compute_degrees_of_freedom(~np.isnan(x))) / (
                1 - correlations**2
            )
            bounds = {
                "lower": np.tanh(np.arctanh(correlations) - half_width),
                "upper": np.tanh(np.arctanh(correlations) + half_width),
            }
            frames.append(
                to_long_frame(
                    {"wave": [wave.wave_name], "variable": [name], "component": model.component_names},
                    correlation=correlations,
                    se=se,
                    **bounds,
                )
            )
    if not frames:
        raise InputError("supplementary: every variable is constant or missing; check the column names")
    return SupplementaryTable.from_frame(concat_frames(frames))


def _iter_variable_columns(wave: ScoredWave, variable: VariableConfig) -> Iterator[tuple[str, Vector]]:
    """Yield a numeric variable unchanged, or a 0/1 indicator per level. Constant variables are omitted."""
    values = wave.variables[VariableRole.from_variable(variable, "predictor").key]
    if not isinstance(values, CategoricalVariable):
        if len(np.unique(values[~np.isnan(values)])) > 1:
            yield variable.column, values
    elif np.count_nonzero(values.level_counts) > 1:
        for level_index in np.flatnonzero(values.level_counts):
            yield (
                f"{variable.column}: {values.names[level_index]}",
                np.where(values.level_indices < 0, np.nan, values.level_indices == level_index),
            )
