"""Leverage: the largest share of a column's, or a pair of columns', variation that one row accounts for."""

import numpy as np

from surveypca.stats.correlation.pearson import Moments
from surveypca.stats.survey.sample import Matrix, Sample, Vector, get_missing_mask, to_float

COLLINEARITY_TOLERANCE = 1e-10  # on 1 − r²; an exact duplicate adds no dimension


def compute_max_leverage(x: Vector, others: Matrix, weights: Vector) -> Vector:
    """Return the largest hat value of the weighted design (1, `x`, column), for each column of `others`.

    Rows with NaN in either column are excluded. With `x` as the column, this is the leverage on `x` alone.
    """
    is_observed = ~np.isnan(others) & ~np.isnan(x)[:, None]
    pair_weights = is_observed * weights[:, None]
    pair_weights /= np.maximum(pair_weights.sum(axis=0), 1e-300)

    def standardize_columns(values: Matrix) -> Matrix:
        values = np.where(is_observed, values, 0)
        deviations = (values - (pair_weights * values).sum(axis=0)) * np.sqrt(pair_weights)
        norms = np.linalg.norm(deviations, axis=0)
        return deviations / np.where(norms > 1e-12 * np.abs(values).max(axis=0), norms, np.inf)

    first, second = standardize_columns(x[:, None]), standardize_columns(others)
    squared_residuals = np.square(second - (first * second).sum(axis=0) * first)
    residual_sums = squared_residuals.sum(axis=0)
    residual_leverage = squared_residuals / np.where(
        residual_sums > COLLINEARITY_TOLERANCE, residual_sums, np.inf
    )
    return (pair_weights + np.square(first) + residual_leverage).max(axis=0)


def find_high_leverage_columns(sample: Sample, moments: Moments, threshold: float) -> list[tuple[int, ...]]:
    """Return the single columns, then the pairs of other columns, with a leverage above `threshold`.

    A pair's leverage is at most (h₁ + h₂) / (1 − |r|), which excludes most pairs without reading the rows.
    """
    responses, weights = sample.responses, sample.weights
    observed_mask = ~get_missing_mask(responses) if sample.has_missing else True
    extremes = [
        reduce(responses, axis=0, where=observed_mask, initial=initial)
        for reduce, initial in zip(
            (np.min, np.max), (127, -127) if responses.dtype == np.int8 else (np.inf, -np.inf), strict=True
        )
    ]
    max_squared_z = np.square((np.array(extremes) - moments.mean) / moments.sd).max(axis=0)
    max_weight_share = weights.max() / weights.sum() * moments.pairwise_n.max() / moments.pairwise_n
    bounds = max_weight_share * (
        1 + np.add.outer(max_squared_z, max_squared_z) / np.maximum(1 - np.abs(moments.correlation), 1e-12)
    )
    np.fill_diagonal(bounds, np.diag(max_weight_share) * (1 + max_squared_z))
    candidate_mask = bounds > threshold / 2  # the bound is approximate if responses are missing

    def find_partners(index: int, candidates: Vector) -> list[int]:
        x, others = to_float(responses[:, index]), to_float(responses[:, candidates])
        return candidates[compute_max_leverage(x, others, weights) > threshold].tolist()

    single_indices = [
        index
        for index in np.flatnonzero(np.diag(candidate_mask)).tolist()
        if find_partners(index, np.array([index]))
    ]
    candidate_mask = np.triu(candidate_mask, 1)
    candidate_mask[single_indices] = candidate_mask[:, single_indices] = False
    return [
        *((index,) for index in single_indices),
        *(
            (index, partner)
            for index in np.flatnonzero(candidate_mask.any(axis=1)).tolist()
            for partner in find_partners(index, np.flatnonzero(candidate_mask[index]))
        ),
    ]
