"""Biplot data from the reference wave's scores. Only `sample_scores` describes single respondents."""

from itertools import combinations

import numpy as np
import pandas as pd

from surveypca import limits
from surveypca.analysis.scoring.scored_wave import ScoredWave
from surveypca.analysis.table_schema import concat_frames, to_long_frame
from surveypca.model.schema import Model
from surveypca.stats.density_contours import trace_density_contours
from surveypca.stats.survey.domain_means import compute_weighted_covariance

MAX_ROWS = 100_000
MAX_POINTS = 10_000
MAX_COMPONENTS_FOR_ALL_PAIRS = 6  # above this component count, only adjacent components are paired
CONTOUR_COVERAGES = (0.9, 0.75, 0.5, 0.25)  # the proportion of respondents inside each contour


def _list_component_pairs(model: Model, requested_pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    names = model.main_component_names if len(model.main_component_names) > 1 else model.component_names[:2]
    pairs = list(combinations(names, 2))
    if len(names) > MAX_COMPONENTS_FOR_ALL_PAIRS:
        pairs = [
            *zip(names[::2], names[1::2], strict=False),
            *([(names[-2], names[-1])] if len(names) % 2 else []),
        ]
    return list(
        dict.fromkeys(
            [*pairs, *(pair for pair in requested_pairs if set(pair) <= set(model.component_names))]
        )
    )


def _sample_row_indices(reference_wave: ScoredWave, max_count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(
        len(reference_wave.scores), min(len(reference_wave.scores), max_count), replace=False
    )


def compute_density_contours(
    reference_wave: ScoredWave, model: Model, requested_pairs: list[tuple[str, str]], seed: int
) -> pd.DataFrame:
    """Return one row for each closed density contour of a pair of components, with its `vertices`.

    Every contour encloses at least `MIN_GROUP_SIZE` respondents.
    """
    row_indices = _sample_row_indices(reference_wave, MAX_ROWS, seed)
    scores, weights = reference_wave.scores[row_indices], reference_wave.weights[row_indices]
    contours = [
        (*pair, coverage, vertices.tolist())
        for pair in _list_component_pairs(model, requested_pairs)
        for coverage, vertices in trace_density_contours(
            scores[:, [model.component_names.index(name) for name in pair]],
            weights,
            CONTOUR_COVERAGES,
            limits.MIN_GROUP_SIZE,
        )
    ]
    return pd.DataFrame(contours, columns=["x", "y", "coverage", "vertices"])


def sample_scores(reference_wave: ScoredWave, model: Model, seed: int) -> pd.DataFrame:
    """Return a random sample of individual scores. Call this only for synthetic data or `report.points`."""
    row_indices, levels = (
        _sample_row_indices(reference_wave, MAX_POINTS, seed),
        next(iter(reference_wave.groups.values()), None),
    )
    group = np.array([*levels.names, ""], object)[levels.level_indices[row_indices]] if levels else ""
    scores = pd.DataFrame(
        reference_wave.scores[row_indices, : len(model.component_names)], columns=model.component_names
    )
    return scores.assign(group=group)


def compute_group_moments(reference_wave: ScoredWave, model: Model) -> pd.DataFrame | None:
    """Return the score means and covariances in each level of the first grouping."""
    levels, frames = next(iter(reference_wave.groups.values()), None), []
    for level_index in np.flatnonzero(levels.level_counts > 1) if levels else ():
        assert levels
        row_indices = np.flatnonzero(levels.level_indices == level_index)
        mean, covariance = compute_weighted_covariance(
            reference_wave.scores.take(row_indices, axis=0)[:, : len(model.component_names)],
            reference_wave.weights[row_indices],
        )
        axes = {
            "group": [levels.names[level_index]],
            "component": model.component_names,
            "other": model.component_names,
        }
        frames.append(to_long_frame(axes, mean=mean[:, None], covariance=covariance))
    return concat_frames(frames) if frames else None
