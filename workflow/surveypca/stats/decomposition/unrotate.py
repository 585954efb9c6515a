"""Recover the unrotated factor matrix from a rotated solution."""

import numpy as np

from surveypca.stats.survey.sample import Matrix, Vector


def recover_unrotated_loadings(pattern: Matrix, structure: Matrix, item_weights: Vector) -> Matrix:
    """Return the L for which LL′ = `pattern` `structure`′ and L′ diag(`item_weights`) L is diagonal.

    The weights are the item variances for least squares, and the reciprocal uniquenesses for maximum
    likelihood. Each column sums to a positive number.
    """
    scale = np.sqrt(item_weights)[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh((pattern * scale) @ (structure * scale).T)
    loadings = (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, ::-1][:, : pattern.shape[1]] / scale
    return loadings * np.where(loadings.sum(axis=0) < 0, -1, 1)
