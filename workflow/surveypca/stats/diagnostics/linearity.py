"""Tests of linearity of each item's conditional mean, given the response to another item."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from surveypca.stats.correlation.contingency import OrdinalCoding
from surveypca.stats.correlation.pearson import Moments
from surveypca.stats.survey.sample import Matrix, Sample, to_float


@dataclass(frozen=True)
class Linearity:
    """Deviation from linearity for each item pair. Matrices are predictor × response, with a NaN diagonal."""

    eta2_minus_r2: Matrix  # nonlinear proportion of the variance
    null_expectation: Matrix  # expected η² − r² from sampling error alone
    p_value: Matrix
    coding: OrdinalCoding  # coding of the predictors
    proportions: np.ndarray  # category × predictor × response
    means: np.ndarray  # category × predictor × response, in the response's units


def run_linearity_test(
    sample: Sample, coding: OrdinalCoding, pearson: Moments, design_effect: float = 1.0
) -> Linearity:
    category_count, p = coding.category_codes.shape

    def read_response_terms(rows: slice) -> Matrix:
        y = (to_float(sample.responses[rows]) - pearson.mean) / pearson.sd
        if not sample.has_missing:
            return np.column_stack([y, np.ones(len(y))])
        is_observed = ~np.isnan(y)
        y[~is_observed] = 0
        return np.hstack([y, is_observed, y * y])

    category_totals = coding.sum_by_category(read_response_terms)
    weight = np.broadcast_to(category_totals[..., p : 2 * p], (category_count, p, p))
    with np.errstate(invalid="ignore", divide="ignore"):
        proportions = weight / weight.sum(axis=0)
        means = np.nan_to_num(category_totals[..., :p] / weight)
        grand_mean = (proportions * means).sum(axis=0)
        if sample.has_missing:
            variance = category_totals[..., 2 * p :].sum(axis=0) / weight.sum(axis=0) - grand_mean**2
        else:
            variance = 1 - 1 / pearson.pairwise_n
        x = coding.category_values[:, :, None] - (proportions * coding.category_values[:, :, None]).sum(
            axis=0
        )
        eta2 = (proportions * (means - grand_mean) ** 2).sum(axis=0) / variance
        r2 = (proportions * x * means).sum(axis=0) ** 2 / (proportions * x**2).sum(axis=0) / variance
        eta2_minus_r2 = np.maximum(eta2 - r2, 0)
        np.fill_diagonal(eta2_minus_r2, np.nan)
        nonempty_count = (weight > 0).sum(axis=0)
        residual_df = pearson.pairwise_n / design_effect - nonempty_count
        null_expectation = np.where(
            residual_df > 0, (nonempty_count - 2) * np.maximum(1 - eta2, 1e-12) / residual_df, eta2_minus_r2
        )
        is_testable = (nonempty_count > 2) & (residual_df > 0)
        p_values = np.where(
            is_testable, fdtrc(nonempty_count - 2, residual_df, eta2_minus_r2 / null_expectation), 1.0
        )
        p_values[np.isnan(eta2_minus_r2)] = np.nan
    return Linearity(
        eta2_minus_r2, null_expectation, p_values, coding, proportions, means * pearson.sd + pearson.mean
    )
