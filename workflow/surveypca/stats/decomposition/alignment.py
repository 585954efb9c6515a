"""Alignment of the columns of one solution with those of another."""

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from surveypca.stats.survey.sample import Matrix, Vector


def compute_tucker_congruence(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return Tucker's congruence coefficient for each pair of corresponding columns."""
    norm_product = np.linalg.norm(left, axis=-2) * np.linalg.norm(right, axis=-2)
    return (left * right).sum(axis=-2) / np.maximum(norm_product, 1e-300)


def get_sign_alignment(columns: np.ndarray, reference: Matrix) -> np.ndarray:
    """Return ±1 for each column, such that its inner product with its `reference` column is non-negative."""
    return np.where((columns * reference).sum(axis=-2) < 0, -1.0, 1.0)


def match_columns(columns: Matrix, reference: Matrix) -> Vector:
    """Return an index into `columns` for each `reference` column, maximising total absolute congruence."""
    similarity = np.abs(compute_tucker_congruence(reference.T[:, :, None], columns[None]))
    best_indices = similarity.argmax(axis=1)
    if len(set(best_indices)) == len(best_indices):
        return best_indices
    return linear_sum_assignment(similarity, maximize=True)[1]
