"""Sampling adequacy of a correlation matrix: collinearity, KMO and Bartlett's test.

`item_index` maps each row of the matrix to its item. The contrasts of a nominal item are aggregated.
"""

import numpy as np
from scipy.special import chdtrc

from surveypca.stats.survey.sample import Matrix, Vector

# A smaller eigenvalue indicates an exact linear dependency, or one left by smoothing
SINGULAR_TOLERANCE = 1e-5


def find_collinear_items(correlation: Matrix, item_index: Vector) -> Vector:
    """Return the indices of the items involved in an exact linear dependency."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    return np.unique(
        item_index[np.square(eigenvectors[:, eigenvalues < SINGULAR_TOLERANCE]).sum(axis=1) > 1e-4]
    )


def compute_kmo(correlation: Matrix, item_index: Vector) -> tuple[float, Vector]:
    """Return the Kaiser-Meyer-Olkin measure, overall and per item (MSA).

    It is the sum of squared correlations, divided by that sum plus the sum of squared partial correlations.
    """
    between_item_mask = item_index[:, None] != item_index
    precision = np.linalg.inv(correlation)
    eigenvalues, eigenvectors = np.linalg.eigh(precision * ~between_item_mask)
    inverse_root = (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T
    correlation_squares, partial_squares = (
        np.bincount(item_index, np.square(matrix * between_item_mask).sum(axis=0))
        for matrix in (correlation, inverse_root @ precision @ inverse_root)
    )
    total_squares = np.maximum(correlation_squares + partial_squares, 1e-300)
    return float(correlation_squares.sum() / total_squares.sum()), correlation_squares / total_squares


def run_bartlett_test(
    correlation: Matrix, item_index: Vector, sample_size: float
) -> tuple[float, int, float]:
    """Return χ², the degrees of freedom and the p-value of Bartlett's test of sphericity."""
    statistic = -max(sample_size - 1 - (2 * len(item_index) + 5) / 6, 0) * np.linalg.slogdet(correlation)[1]
    degrees_of_freedom = int((item_index[:, None] != item_index).sum()) // 2
    return float(statistic), degrees_of_freedom, float(chdtrc(degrees_of_freedom, max(statistic, 0)))
