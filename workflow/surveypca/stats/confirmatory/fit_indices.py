"""Scaled test statistics and robust fit indices, defined as lavaan's."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import special

from surveypca.stats.confirmatory.discrepancy import (
    Discrepancy,
    MlDiscrepancy,
    WeightedLeastSquares,
    build_normal_weights,
    compute_likelihood_discrepancy,
)
from surveypca.stats.confirmatory.estimation import FactorModelFit

RMSEA_CONFIDENCE = 0.90
ALPHA = 0.05
# The conventional bounds of acceptable fit.
MIN_CFI, MAX_RMSEA, MAX_SRMR = 0.90, 0.08, 0.08


@dataclass(frozen=True)
class FitIndices:
    """A value that is not defined for the model is NaN."""

    chi2: float
    chi2_scaled: float
    df: int
    p: float
    cfi: float
    tli: float
    rmsea: float
    rmsea_lower: float
    rmsea_upper: float
    srmr: float


@dataclass(frozen=True)
class DifferenceTest:
    chi2: float
    df: int
    p: float


@dataclass(frozen=True)
class _Misfit:
    """A likelihood-ratio statistic, and its expectation if the model is true."""

    chi2: float
    expected_chi2: float

    @property
    def noncentrality(self) -> float:
        return self.chi2 - self.expected_chi2


def compute_residual_correlations(fit: FactorModelFit) -> np.ndarray:
    """Return observed less implied covariances, divided by the observed standard deviations."""
    scale = np.sqrt(np.linalg.diagonal(fit.discrepancy.covariance))
    return np.asarray(
        (fit.discrepancy.covariance - fit.parameters.covariance) / scale[:, :, None] / scale[:, None]
    )


def _compute_srmr(fit: FactorModelFit) -> float:
    discrepancy = fit.discrepancy
    residuals = compute_residual_correlations(fit)[:, *np.triu_indices(len(fit.structure.pattern))]
    if len(discrepancy.counts) > 1:
        scale = np.sqrt(np.linalg.diagonal(discrepancy.covariance))
        residuals = np.hstack([residuals, (discrepancy.means - fit.parameters.means) / scale])
    return float(np.average(np.sqrt((residuals**2).mean(axis=1)), weights=discrepancy.counts))


def _compute_baseline_misfit(discrepancy: Discrepancy) -> _Misfit:
    """Return the misfit of the model of uncorrelated items."""
    item_count = discrepancy.covariance.shape[-1]
    chi2 = discrepancy.counts @ compute_likelihood_discrepancy(
        discrepancy.covariance, discrepancy.covariance * np.eye(item_count)
    )
    rows, columns = np.triu_indices(item_count)
    is_pair = rows != columns
    if discrepancy.sampling is None:
        return _Misfit(chi2, len(discrepancy.counts) * is_pair.sum())
    if isinstance(discrepancy, WeightedLeastSquares):
        return _Misfit(chi2, discrepancy.counts[0] * np.trace(discrepancy.sampling.get_group_blocks()[0]))
    variances = np.linalg.diagonal(discrepancy.covariance)
    ratios = (
        np.linalg.diagonal(discrepancy.sampling_blocks)[:, item_count:]
        / variances[:, rows]
        / variances[:, columns]
    )
    return _Misfit(chi2, discrepancy.counts @ ratios @ is_pair)


def _compute_ordinal_statistics(
    fit: FactorModelFit, discrepancy: WeightedLeastSquares
) -> tuple[float, _Misfit]:
    """Return the scaled and shifted statistic, and the likelihood misfit at the least-squares estimates.

    The first is Asparouhov and Muthén's (2010). The second gives Savalei's (2021) robust fit indices.
    """
    jacobian = fit.derivatives.get_covariance_jacobian(*discrepancy.pairs)[0]
    estimator = fit.inverse_information.local[0] @ (jacobian.T * discrepancy.weights)
    projected = discrepancy.sampling.get_group_blocks()[0]
    projected = projected - jacobian @ (estimator @ projected)
    residual_covariance = projected - (projected @ estimator.T) @ jacobian.T
    weighted = residual_covariance * discrepancy.weights
    multiplier = np.sqrt(fit.df / np.vdot(weighted, weighted.T))
    chi2_scaled = max(multiplier * (fit.chi2 - np.trace(weighted)) + fit.df, 0)
    implied, count = fit.parameters.covariance, discrepancy.counts[0]
    chi2 = count * compute_likelihood_discrepancy(discrepancy.covariance, implied)[0]
    if not np.isfinite(chi2):
        return chi2_scaled, _Misfit(np.nan, np.nan)
    normal_weights = build_normal_weights(np.linalg.inv(implied[0]), diagonal_offset=1)
    return chi2_scaled, _Misfit(chi2, count * np.vdot(normal_weights, residual_covariance))


def _solve_noncentrality(chi2: float, df: int, probability: float) -> float:
    """Return the noncentrality at which P(X <= `chi2`) is `probability`, or 0 if there is none."""
    return 0.0 if special.chdtr(df, chi2) < probability else float(special.chndtrinc(chi2, df, probability))


def compute_fit_indices(fit: FactorModelFit) -> FitIndices:
    """Return the fit of a model that has estimates. CFI, TLI and RMSEA follow Brosseau-Liard and Savalei."""
    discrepancy, df = fit.discrepancy, fit.df
    if df == 0:
        return FitIndices(
            fit.chi2, np.nan, 0, np.nan, 1.0, np.nan, np.nan, np.nan, np.nan, _compute_srmr(fit)
        )
    if isinstance(discrepancy, MlDiscrepancy):
        misfit = _Misfit(fit.chi2, fit.expected_chi2)
        chi2_scaled = fit.chi2 * df / fit.expected_chi2
    else:
        chi2_scaled, misfit = _compute_ordinal_statistics(fit, discrepancy)
    group_count, item_count, _ = discrepancy.covariance.shape
    baseline, baseline_df = (
        _compute_baseline_misfit(discrepancy),
        group_count * item_count * (item_count - 1) // 2,
    )
    noncentrality = np.maximum(misfit.noncentrality, 0)
    rmsea_multiplier = group_count / (discrepancy.counts.sum() * df)
    scaling, tail = misfit.expected_chi2 / df, (1 - RMSEA_CONFIDENCE) / 2
    lower, upper = (
        np.sqrt(scaling * _solve_noncentrality(misfit.chi2 / scaling, df, probability) * rmsea_multiplier)
        for probability in (1 - tail, tail)
    )
    return FitIndices(
        chi2=fit.chi2,
        chi2_scaled=np.nan if discrepancy.sampling is None else chi2_scaled,
        df=df,
        p=special.chdtrc(df, chi2_scaled),
        cfi=1 - noncentrality / max(baseline.noncentrality, noncentrality, np.finfo(float).tiny),
        tli=1 - misfit.noncentrality / df * baseline_df / baseline.noncentrality,
        rmsea=np.sqrt(noncentrality * rmsea_multiplier),
        rmsea_lower=lower,
        rmsea_upper=upper,
        srmr=_compute_srmr(fit),
    )


def has_acceptable_fit(p: float, cfi: float, rmsea: float, srmr: float, **_: float) -> bool:
    """Return whether the exact test does not reject, or else CFI and one of RMSEA and SRMR are within bounds."""
    return not p < ALPHA or (not cfi < MIN_CFI and (rmsea <= MAX_RMSEA or srmr <= MAX_SRMR))


def compute_difference_test(restricted: FactorModelFit, unrestricted: FactorModelFit) -> DifferenceTest:
    """Return Satorra and Bentler's (2001) scaled difference test.

    Where its scaling factor is not positive, both traces are taken at the restricted estimates (Satorra, 2000).
    """
    df = restricted.df - unrestricted.df
    if df == 0:
        return DifferenceTest(0.0, 0, 1.0)
    expected = restricted.expected_chi2 - unrestricted.expected_chi2
    if expected <= 0:
        expected = (
            restricted.expected_chi2 - replace(restricted, constraints=unrestricted.constraints).expected_chi2
        )
    chi2 = max(restricted.chi2 - unrestricted.chi2, 0) * df / expected
    return DifferenceTest(chi2, df, special.chdtrc(df, chi2))
