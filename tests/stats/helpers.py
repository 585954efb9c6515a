import numpy as np
import pandas as pd


def make_block_loadings(factor_loadings, items_per_factor):
    """Return simple-structure loadings, with `items_per_factor` items for each of `factor_loadings`."""
    return np.kron(np.diag(factor_loadings), np.ones((items_per_factor, 1)))


def simulate_responses(loadings, factor_correlation, n, rng):
    """Simulate `n` normal responses from a factor model with equicorrelated factors."""
    matrix = (
        loadings @ (factor_correlation + (1 - factor_correlation) * np.eye(loadings.shape[1])) @ loadings.T
    )
    np.fill_diagonal(matrix, 1)
    return pd.DataFrame(rng.standard_normal((n, len(matrix))) @ np.linalg.cholesky(matrix).T).add_prefix("q")


def get_check(result, name):
    return next((check for _, check in result.results.checks if check.name == name), None)
