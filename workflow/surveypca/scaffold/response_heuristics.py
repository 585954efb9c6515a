"""Heuristics on the response data that detect missing-value codes, derived columns and reverse-keyed
items."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surveypca.scaffold.profile_columns import MISSING_CODE_PATTERN
from surveypca.stats.decomposition.rotation import rotate_loadings
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import to_text

# A code with a higher proportion in any item is a valid response. "Don't know" is usually coded above the scale.
MAX_PROPORTION_BELOW_SCALE, MAX_PROPORTION_ABOVE_SCALE = 0.12, 0.25
MIN_ADJACENT_COUNT = 10
SALIENT_LOADING = 0.3  # minimum absolute loading


def _standardize_columns(responses: Matrix) -> Matrix:
    """Return column-wise z-scores, with 0 for missing values and constant columns."""
    observed_mask = ~np.isnan(responses)
    observed_counts = np.maximum(observed_mask.sum(axis=0), 1)
    deviations = np.where(observed_mask, responses - np.nansum(responses, axis=0) / observed_counts, 0)
    sd = np.sqrt((deviations**2).sum(axis=0) / observed_counts)
    return deviations / np.where(sd > 0, sd, 1)


def compute_pairwise_correlations(responses: Matrix) -> Matrix:
    z_scores, observed_mask = _standardize_columns(responses), (~np.isnan(responses)).astype(float)
    return z_scores.T @ z_scores / np.maximum(observed_mask.T @ observed_mask, 1)


@dataclass(frozen=True)
class MissingCodeStatistics:
    """Evidence that the lowest or highest code of a scale is a missing-value code."""

    has_uniform_rate: bool  # its rate is similar in all items, regardless of their keying
    frequency_ratio: float  # frequency of the adjacent code relative to this one; maximum over items
    inconsistency_z: float  # how much less extreme its respondents are than the adjacent code's, in SEs
    clustering_ratio: float  # its rate given the same code on another item, relative to its base rate
    has_dropout_pattern: bool  # respondents who use it use no other code


def classify_extreme_code(
    responses: Matrix, endpoint: float, adjacent_code: float
) -> Literal["valid", "ambiguous", "probable", "missing"]:
    """Classify the code `endpoint` by the evidence that it is a missing-value code.

    No statistic suffices alone: an extreme response style also makes valid endpoints cluster within
    respondents, and disagree with their other responses. The thresholds were tuned on real batteries, with
    and without injected missing-value codes. The highest code needs more evidence than a 0, because a valid
    top category is often rare.
    """
    statistics = _compute_missing_code_statistics(responses, endpoint, adjacent_code)
    if statistics is None:
        return "valid"
    # The z statistic is unreliable in the long tail of a skewed variable, such as a count.
    if endpoint > adjacent_code and np.count_nonzero(responses == adjacent_code) < MIN_ADJACENT_COUNT:
        return "valid"
    if not statistics.has_uniform_rate:
        return "probable" if endpoint > adjacent_code and statistics.inconsistency_z > 6 else "valid"
    frequency_ratio, inconsistency_z, is_clustered = (
        statistics.frequency_ratio,
        statistics.inconsistency_z,
        statistics.clustering_ratio > 20,
    )
    if endpoint < adjacent_code:
        is_conclusive = (frequency_ratio > 6 and inconsistency_z > -1.5) or (
            frequency_ratio > 1.8 and (inconsistency_z > 2 or (is_clustered and inconsistency_z > 0))
        )
        is_ambiguous = inconsistency_z > -1
    else:
        is_conclusive = inconsistency_z > 4 or (
            frequency_ratio > 2.5 and (inconsistency_z > 3 or (is_clustered and inconsistency_z > 1.5))
        )
        is_ambiguous = frequency_ratio > 2.5 and (
            inconsistency_z > 1.5 or (frequency_ratio > 8 and inconsistency_z > 0)
        )
    if is_conclusive or statistics.has_dropout_pattern:
        return "missing"
    if endpoint > adjacent_code and inconsistency_z > (2 if frequency_ratio > 2.5 else 2.5):
        return "probable"
    return "ambiguous" if is_ambiguous else "valid"


def _compute_missing_code_statistics(
    responses: Matrix, endpoint: float, adjacent_code: float
) -> MissingCodeStatistics | None:
    """Compute the statistics for `endpoint`; None if it is unobserved, or common in any item."""
    endpoint_mask, adjacent_mask, observed_mask = (
        responses == endpoint,
        responses == adjacent_code,
        ~np.isnan(responses),
    )
    item_counts, response_counts = endpoint_mask.sum(axis=0), np.maximum(observed_mask.sum(axis=0), 1)
    max_proportion = MAX_PROPORTION_ABOVE_SCALE if endpoint > adjacent_code else MAX_PROPORTION_BELOW_SCALE
    max_counts = max_proportion * response_counts
    if not endpoint_mask.any() or (item_counts > max_counts + 2 * np.sqrt(max_counts)).any():
        return None
    proportion = item_counts.sum() / response_counts.sum()
    chi_square = ((item_counts - proportion * response_counts) ** 2 / (proportion * response_counts)).sum()
    row_counts = endpoint_mask.sum(axis=1)
    dropout_count = np.count_nonzero((row_counts == observed_mask.sum(axis=1)) & (row_counts >= 3))
    return MissingCodeStatistics(
        # Allow for sampling error, and for rates that differ by a third.
        has_uniform_rate=chi_square < 3 * len(item_counts) + 0.1 * item_counts.sum(),
        frequency_ratio=(adjacent_mask.sum(axis=0) / (item_counts + 2)).max(),
        inconsistency_z=_compute_inconsistency_z(
            responses, endpoint_mask, adjacent_mask, np.sign(endpoint - adjacent_code)
        ),
        clustering_ratio=(row_counts * (row_counts - 1)).sum()
        / (item_counts.sum() * (len(item_counts) - 1))
        / proportion,
        has_dropout_pattern=bool(dropout_count >= 3 and dropout_count >= 0.9 * np.count_nonzero(row_counts)),
    )


def _compute_inconsistency_z(
    responses: Matrix, endpoint_mask: Matrix, adjacent_mask: Matrix, direction: float
) -> float:
    """Return the z statistic for the adjacent code's respondents being more extreme than the endpoint's.

    Each respondent's position on an item is predicted from their responses to the other items.
    """
    other_responses = np.where(endpoint_mask, np.nan, responses)
    weights = compute_pairwise_correlations(other_responses)
    np.fill_diagonal(weights, 0)
    weight_sums = ~np.isnan(other_responses) @ np.abs(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        predictions = np.where(
            weight_sums > 0, _standardize_columns(other_responses) @ weights / weight_sums, np.nan
        )
    position = direction * _standardize_columns(predictions)
    endpoint_means, adjacent_means = (
        _compute_row_means(position, mask & (weight_sums > 0)) for mask in (endpoint_mask, adjacent_mask)
    )
    if len(endpoint_means) == 0 or len(adjacent_means) == 0:
        return 0
    return float(
        (adjacent_means.mean() - endpoint_means.mean())
        / np.sqrt(1 / len(endpoint_means) + 1 / len(adjacent_means))
    )


def _compute_row_means(values: Matrix, mask: Matrix) -> Vector:
    """Return each row's mean of `values` where `mask` is True, omitting rows with no such cell."""
    counts, sums = mask.sum(axis=1), np.where(mask, values, 0).sum(axis=1)
    return sums[counts > 0] / counts[counts > 0]


def find_continuous_missing_codes(responses: Matrix) -> list[float]:
    """Return missing-value codes, such as −9 or 999, that lie outside the range of the other responses."""
    values = np.unique(responses[np.isfinite(responses)])
    integer_values = values[values % 1 == 0]
    candidates = [
        value for value in integer_values.tolist() if MISSING_CODE_PATTERN.fullmatch(to_text(value))
    ]
    other_values = np.setdiff1d(values, candidates)
    if len(other_values) < 5:
        return []
    margin = (other_values[-1] - other_values[0]) / 2
    negative_codes = [code for code in candidates if code < 0]
    # A few negative values in non-negative data are codes; a consecutive run up to −1 is part of the scale.
    is_consecutive = len(negative_codes) > 1 and negative_codes == list(range(-len(negative_codes), 0))
    are_negatives_missing = (
        other_values[0] >= 0 and other_values[-1] > 10 and (len(negative_codes) < 3 or not is_consecutive)
    )
    return [
        code
        for code in candidates
        if (code < 0 and are_negatives_missing)
        or not other_values[0] - margin <= code <= other_values[-1] + margin
    ]


def find_derived_columns(responses: Matrix, candidate_mask: list[bool]) -> list[int]:
    """Return the indices of candidates that are linear combinations of other columns, and of duplicates."""
    complete_cases = responses[~np.isnan(responses).any(axis=1)]
    if len(complete_cases) < responses.shape[1] + 10:
        return []
    z_scores = _standardize_columns(complete_cases)
    order = np.argsort(candidate_mask, kind="stable")
    residual_variances = np.diag(np.linalg.qr(z_scores[:, order], mode="r")) ** 2 / len(z_scores)
    derived_indices = []
    for sorted_index in np.flatnonzero(residual_variances < 2e-3):
        column_index = int(order[sorted_index])
        absolute_correlations = np.abs(z_scores[:, order[:sorted_index]].T @ z_scores[:, column_index]) / len(
            z_scores
        )
        is_duplicate = absolute_correlations.max(initial=0) > 1 - 1e-9 and len(z_scores) >= 30
        if z_scores[:, column_index].any() and (candidate_mask[column_index] or is_duplicate):
            derived_indices.append(column_index)
    return derived_indices


def find_reverse_keyed_items(responses: Matrix) -> list[int]:
    """Return the indices of items whose varimax loading has the minority sign on their primary component."""
    item_count = responses.shape[1]
    sample_size = max(1, np.median(np.count_nonzero(~np.isnan(responses), axis=0)))
    eigenvalues, eigenvectors = np.linalg.eigh(compute_pairwise_correlations(responses))
    retained_mask = eigenvalues > (1 + np.sqrt(item_count / sample_size)) ** 2  # Marchenko–Pastur upper bound
    if item_count < 3 or not retained_mask.any():
        return []
    loadings = eigenvectors[:, retained_mask] * np.sqrt(eigenvalues[retained_mask])
    # Negatively worded items can form a method factor even in a unidimensional scale.
    if (np.abs(loadings[:, -1]) >= 0.35).mean() >= 0.9:
        loadings = loadings[:, -1:]
    elif retained_mask.sum() > 1:
        loadings = loadings @ rotate_loadings(loadings[None], "varimax").transform[0]
    primary_components = np.abs(loadings).argmax(axis=1)
    reversed_indices: list[int] = []
    for component in range(loadings.shape[1]):
        item_indices = np.flatnonzero(
            (primary_components == component)
            & (np.abs(loadings[:, component]) >= max(SALIENT_LOADING, 2.5 / np.sqrt(sample_size)))
        )
        signs = np.sign(loadings[item_indices, component])
        if len(item_indices) > 1:
            reversed_indices += item_indices[signs != (np.sign(signs.sum()) or signs[0])].tolist()
    return sorted(reversed_indices)
