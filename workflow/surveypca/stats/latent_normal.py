"""Simulate responses from one multivariate normal population, discretised like the observed items.

This is the NORTA method (normal to anything): thresholds reproduce each ordinal column's distribution, and
the latent correlations reproduce the observed Pearson correlations.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtr, ndtri

from surveypca.stats.correlation.pearson import Moments
from surveypca.stats.survey.sample import Matrix, Sample, Vector, to_float

MAX_CATEGORY_COUNT = 30  # a column with more distinct values is simulated as normal
MAX_MARGINAL_ROWS = 20_000
HERMITE_TERM_COUNT, BISECTION_COUNT = 30, 12


def simulate_latent_normal(
    sample: Sample, moments: Moments, row_count: int, rng: np.random.Generator
) -> Matrix:
    """Return `row_count` rows with the `moments` and the ordinal columns' distributions of `sample`."""
    stride = sample.row_count // MAX_MARGINAL_ROWS + 1
    marginals = [
        _estimate_thresholds(column, sample.weights[::stride])
        for column in to_float(sample.responses[::stride]).T
    ]
    coefficients = np.array([_compute_hermite_coefficients(marginal) for marginal in marginals])
    eigenvalues, eigenvectors = np.linalg.eigh(_solve_latent_correlations(moments.correlation, coefficients))
    root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    root = (root / np.linalg.norm(root, axis=1, keepdims=True)) @ eigenvectors.T
    latent = rng.standard_normal((row_count, len(root))) @ root.T
    responses: Matrix = moments.mean + moments.sd * latent
    for column_index, marginal in enumerate(marginals):
        if marginal:
            values, thresholds = marginal
            responses[:, column_index] = values[np.searchsorted(thresholds, latent[:, column_index])]
    return responses


def _estimate_thresholds(column: Vector, weights: Vector) -> tuple[Vector, Vector] | None:
    """Return the distinct values and the normal thresholds between them, or None if `column` is continuous."""
    observed_mask = ~np.isnan(column)
    values, value_indices = np.unique(column[observed_mask], return_inverse=True)
    if not 2 <= len(values) <= MAX_CATEGORY_COUNT:
        return None
    cumulative_weights = np.bincount(value_indices, weights[observed_mask]).cumsum()
    return values, ndtri(np.clip(cumulative_weights[:-1] / cumulative_weights[-1], 1e-9, 1 - 1e-9))


def _compute_hermite_coefficients(marginal: tuple[Vector, Vector] | None) -> Vector:
    """Expand the standardised column, a step function of its latent normal, in Hermite polynomials."""
    if marginal is None:
        return np.eye(HERMITE_TERM_COUNT)[0]
    values, thresholds = marginal
    proportions = np.diff(np.r_[0, ndtr(thresholds), 1])
    sd = np.sqrt(proportions @ np.square(values - proportions @ values))
    steps = np.diff(values) / sd * np.exp(-np.square(thresholds) / 2) / np.sqrt(2 * np.pi)
    norms = np.sqrt(factorial(np.arange(1, HERMITE_TERM_COUNT + 1)))
    coefficients: Vector = steps @ hermevander(thresholds, HERMITE_TERM_COUNT - 1) / norms
    return coefficients


def _solve_latent_correlations(pearson: Matrix, coefficients: Matrix) -> Matrix:
    """Invert Mehler's formula, r = Σ aₙ bₙ ρⁿ, by bisection on ρ."""
    latent = np.zeros_like(pearson)
    for iteration in range(1, BISECTION_COUNT + 1):
        implied = np.zeros_like(pearson)
        for term in coefficients.T[::-1]:
            implied = (implied + np.outer(term, term)) * latent
        latent += np.sign(pearson - implied) / 2**iteration
    np.fill_diagonal(latent, 1)
    return latent
