"""Inequality of an outcome over the ranks of the first component: concentration indices and curves."""

import numpy as np

from surveypca import limits
from surveypca.analysis.comparison.aligned_waves import AlignedWaves
from surveypca.analysis.postestimation import tables
from surveypca.analysis.postestimation.outcome_values import OutcomeValues
from surveypca.analysis.postestimation.variables import VariableResolver
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.analysis.table_schema import to_long_frame
from surveypca.config.postestimation import OutcomeConfig
from surveypca.errors import InputError
from surveypca.stats.survey.concentration import compute_concentration
from surveypca.stats.survey.domain_means import estimate_group_means
from surveypca.stats.survey.sample import Matrix

MAX_CURVE_POINTS = 20


def estimate_inequality(
    aligned_waves: AlignedWaves,
    wave: ScoredWave,
    resolver: VariableResolver,
    outcome: OutcomeValues,
    settings: OutcomeConfig,
) -> tables.PostestimationResults:
    scores = resolver.get_scores(wave, resolver.model.main_component_names[0])
    rows = np.flatnonzero(outcome.observed_mask & ~np.isnan(scores))
    if not len(rows) or np.ptp(outcome.values[rows]) == 0:
        return tables.PostestimationResults()
    rows = rows[np.argsort(scores[rows], kind="stable")]
    values, weights = outcome.to_matrix()[rows], wave.weights[rows]
    bounds = (
        (0, 1) if outcome.is_proportion and (outcome.is_categorical or not settings.range) else settings.range
    )
    _validate_values(values, bounds)
    # Each step of the curve averages three times the minimum cell size or more.
    point_count = int(np.clip(len(rows) // (3 * limits.MIN_GROUP_SIZE), 1, MAX_CURVE_POINTS))
    population_shares = np.arange(1, point_count + 1) / point_count
    result = compute_concentration(values, scores[rows], weights, population_shares)
    pseudovalues = {"concentration": result.concentration} if values.min() >= 0 else {}
    if bounds:
        pseudovalues["erreygers"] = result.erreygers / (bounds[1] - bounds[0])
    indices = estimate_group_means(
        np.hstack(list(pseudovalues.values())),
        weights,
        np.zeros(len(rows), np.int16),
        1,
        aligned_waves.get_replication(wave).select_rows(rows),
        aligned_waves.get_error_source(wave),
    ).estimate.to_columns("value")
    constants = {
        "wave": wave.wave_name,
        "outcome": settings.column,
        "respondents": len(rows),
        "category_respondents": outcome.count_category_respondents(values),
    }
    index_table = to_long_frame(
        {"statistic": pseudovalues, "category": outcome.categories},
        **{name: column.reshape(len(pseudovalues), -1) for name, column in indices.items()},
        **constants,
    )
    curve_table = to_long_frame(
        {"population_share": population_shares, "category": outcome.categories},
        outcome_share=result.curve,
        **constants,
    )
    return tables.PostestimationResults(
        inequality=tables.InequalityTable.from_frame(index_table),
        concentration_curve=tables.ConcentrationCurveTable.from_frame(curve_table)
        if "concentration" in pseudovalues
        else None,
    )


def _validate_values(values: Matrix, bounds: tuple[float, float] | None) -> None:
    if bounds and not bounds[0] <= values.min() <= values.max() <= bounds[1]:
        raise InputError(
            f"its values run from {values.min():g} to {values.max():g}, outside its `range` "
            f"[{bounds[0]:g}, {bounds[1]:g}]; correct `range`, or list missing-value codes under `missing`"
        )
    if not bounds and values.min() < 0:
        raise InputError(
            "it has negative values, for which the concentration index is undefined; list missing-value codes "
            "under `missing`, give its `range` to get the Erreygers index only, or remove `inequality`"
        )
