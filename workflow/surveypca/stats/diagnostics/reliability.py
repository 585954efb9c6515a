"""Internal consistency and item analysis. A covariance argument typed `np.ndarray` may be a stack."""

from dataclasses import dataclass

import numpy as np

from surveypca.stats.correlation.pearson import to_correlation
from surveypca.stats.decomposition.eigen import get_diagonal
from surveypca.stats.decomposition.extraction import Minres, UnrotatedSolution
from surveypca.stats.survey.sample import Matrix, Vector


def compute_scoring_key(loadings: Matrix) -> Matrix:
    """Return the item × column scoring key: the sign of each item's primary loading, and 0 elsewhere."""
    is_primary = np.abs(loadings).argmax(axis=1)[:, None] == np.arange(loadings.shape[1])
    return np.where(loadings < 0, -1, 1) * is_primary


def _compute_alpha_from_variances(
    item_count: int, item_variance_sum: np.ndarray, total_variance: np.ndarray
) -> np.ndarray:
    """Return Cronbach's alpha from the sum of the item variances and the variance of the sum score."""
    if item_count < 2:
        return np.full(np.shape(total_variance), np.nan)
    return (
        item_count
        / (item_count - 1)
        * (
            1
            - item_variance_sum / np.where(total_variance > 1e-12 * item_variance_sum, total_variance, np.nan)
        )
    )


def compute_cronbach_alpha(covariance: np.ndarray) -> np.ndarray:
    """Return Cronbach's alpha of the sum score."""
    return _compute_alpha_from_variances(
        covariance.shape[-1], get_diagonal(covariance).sum(axis=-1), covariance.sum(axis=(-2, -1))
    )


def _compute_rest_score_moments(covariance: Matrix) -> tuple[Vector, Vector]:
    """Return each item's covariance with the sum of the other items, and the variance of that sum."""
    item_variance = np.diag(covariance)
    rest_covariance = covariance.sum(axis=1) - item_variance
    return rest_covariance, covariance.sum() - item_variance - 2 * rest_covariance


def compute_item_rest_correlations(covariance: Matrix) -> Vector:
    """Return each item's correlation with the sum of the other items."""
    rest_covariance, rest_variance = _compute_rest_score_moments(covariance)
    return (
        rest_covariance
        / np.sqrt(np.diag(covariance))
        / np.sqrt(np.where(rest_variance > 0, rest_variance, np.nan))
    )


def compute_alpha_if_deleted(covariance: Matrix) -> Vector:
    return _compute_alpha_from_variances(
        len(covariance) - 1,
        np.trace(covariance) - np.diag(covariance),
        _compute_rest_score_moments(covariance)[1],
    )


@dataclass(frozen=True)
class Omega:
    """McDonald's omega, from a one-factor minres solution of the item correlations."""

    value: float
    factor: UnrotatedSolution

    @classmethod
    def from_covariance(cls, covariance: Matrix) -> Omega:
        """Estimate omega. The loadings of two items are not identified, and remain equal."""
        factor = Minres().fit(to_correlation(covariance), 1)
        return cls(float(_compute_omega(factor.loadings[:, 0], np.diag(covariance))), factor)

    def compute_replicates(self, covariances: np.ndarray) -> Vector:
        loadings = Minres().refit(to_correlation(covariances), self.factor)
        return _compute_omega(loadings[..., 0], get_diagonal(covariances))


def _compute_omega(loadings: np.ndarray, variance: np.ndarray) -> np.ndarray:
    common_variance = np.square((loadings * np.sqrt(variance)).sum(axis=-1))
    return common_variance / (common_variance + (np.maximum(1 - loadings**2, 0) * variance).sum(axis=-1))


def compute_reliability_interval(
    coefficient: np.ndarray, margin_of_error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a confidence interval that is symmetric in log(1 − `coefficient`), and therefore below 1."""
    error_proportion = np.maximum(1 - coefficient, 1e-12)
    factor = np.exp(np.minimum(margin_of_error / error_proportion, 20))
    return 1 - error_proportion * factor, 1 - error_proportion / factor
