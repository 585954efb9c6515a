"""The concentration index and curve of a non-negative variable, over the weighted ranks of a score."""

from dataclasses import dataclass

import numpy as np

from surveypca.stats.survey.sample import Matrix, Vector

# Equal response patterns can differ in the last bits of their scores, and must still tie.
TIE_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Concentration:
    """Indices as row × column pseudovalues: the index plus each row's linearised influence on it.

    Their weighted mean is the index, and its standard error includes the sampling error of the ranks.
    """

    concentration: Matrix  # 2 cov(y, rank) / mean(y); NaN if y is all zero
    erreygers: Matrix  # 8 cov(y, rank), for y in [0, 1]
    curve: Matrix  # point × column: the cumulative share of y


def compute_concentration(
    values: Matrix, scores: Vector, weights: Vector, population_shares: Vector
) -> Concentration:
    """Return the indices of each column of `values`, and their curves at `population_shares`.

    `scores` must be sorted in ascending order. Tied scores share their middle rank.
    """
    is_first_of_tie = np.r_[True, np.diff(scores) > TIE_TOLERANCE]
    tie_starts, tie_index = np.flatnonzero(is_first_of_tie), np.cumsum(is_first_of_tie) - 1
    # Column 0 accumulates the weight, and the others the weighted values.
    terms = np.column_stack([weights, values * weights[:, None]]) / weights.sum()
    cumulative = np.vstack([np.zeros(terms.shape[1]), np.add.reduceat(terms, tie_starts).cumsum(axis=0)])
    midpoints, mean = ((cumulative[:-1] + cumulative[1:]) / 2)[tie_index], cumulative[-1, 1:]
    centred_ranks = midpoints[:, 0] - 0.5
    covariance = centred_ranks @ terms[:, 1:]
    # A row contributes its own product, and raises the rank of every row above it.
    influence = values * centred_ranks[:, None] + mean / 2 - midpoints[:, 1:] - 2 * covariance
    curve = np.column_stack(
        [np.interp(population_shares, cumulative[:, 0], totals) for totals in cumulative.T[1:]]
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return Concentration(
            2 * (covariance + influence - covariance * (values / mean - 1)) / mean,
            8 * (covariance + influence),
            curve / mean,
        )
