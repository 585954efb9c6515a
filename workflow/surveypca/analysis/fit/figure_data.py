"""Data for the reference wave's explanatory figures."""

from functools import partial

import numpy as np
import pandas as pd
from pandera.typing import DataFrame

from surveypca.analysis.fit.solution import Solution
from surveypca.analysis.fit.tables import FigureData, SubsampleStabilityTable
from surveypca.analysis.table_schema import to_long_frame
from surveypca.config.analysis import KnownPlaneConfig
from surveypca.stats.correlation.matrix import compute_column_scale
from surveypca.stats.diagnostics.subsample_stability import (
    compute_subsample_congruence,
    simulate_plane_recovery,
)
from surveypca.stats.survey.sample import count_observed, to_float

PLANE_SAMPLE_SIZES = [10, 30, 100, 300, 1_000, 3_000, 10_000]


def build_figure_data(solution: Solution, is_synthetic: bool) -> FigureData | None:
    """Return the figure data, or None unless `solution` is a PCA of respondent-level data.

    Individual respondents are included only if `is_synthetic`.
    """
    if not solution.optional_sample or solution.is_common_factor:
        return None
    if solution.optional_sample.item_count != 3:
        return FigureData(_tabulate_subsample_stability(solution))
    first_eigenvector, second_eigenvector = solution.components.principal_vectors[:, :2].T
    axes = pd.DataFrame(
        [first_eigenvector, second_eigenvector, np.cross(first_eigenvector, second_eigenvector)],
        columns=list("xyz"),
    )
    return FigureData(
        _tabulate_subsample_stability(solution), _sample_3d_points(solution) if is_synthetic else None, axes
    )


def _tabulate_subsample_stability(solution: Solution) -> DataFrame[SubsampleStabilityTable]:
    settings, columns = solution.settings, solution.association.contrasts.layout
    component_count = min(max(solution.components.retained_count, 1), 6)
    scale = partial(compute_column_scale, settings.matrix, columns)
    sample_sizes, congruences = compute_subsample_congruence(
        solution.sample, solution.pearson, scale, component_count, settings.seed
    )
    lower, median, upper = np.quantile(congruences, [0.1, 0.5, 0.9], axis=1)
    axes = {"respondents": sample_sizes.tolist(), "component": solution.components.names[:component_count]}
    return SubsampleStabilityTable.from_frame(
        to_long_frame(axes, congruence=median, lower=lower, upper=upper)
    )


def _sample_3d_points(solution: Solution) -> pd.DataFrame:
    """Return up to 400 evenly spaced complete rows, from the first, scaled as in the analysed matrix."""
    sample, pearson = solution.sample, solution.pearson
    complete_indices = np.flatnonzero(count_observed(sample.responses) == 3)
    row_indices = complete_indices[:: len(complete_indices) // 401 + 1]
    points = (
        (to_float(sample.responses[row_indices]) - pearson.mean) / pearson.sd * solution.association.scale
    )
    return pd.DataFrame(points, columns=list("xyz"))


def tabulate_plane_recovery(plane: KnownPlaneConfig, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    slopes = np.array(plane.slopes)
    angles = np.array(
        [
            [simulate_plane_recovery(slopes, noise, sample_size, rng) for sample_size in PLANE_SAMPLE_SIZES]
            for noise in plane.noise
        ]
    )
    lower, median, upper = np.quantile(angles, [0.25, 0.5, 0.75], axis=-1)
    axes = {"noise": plane.noise, "points": PLANE_SAMPLE_SIZES, "matrix": ["covariance", "correlation"]}
    return to_long_frame(axes, degrees=median, lower=lower, upper=upper)
