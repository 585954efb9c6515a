"""The statistics to which a confirmatory model is fitted, with each respondent's influence on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surveypca.stats.confirmatory.discrepancy import MlDiscrepancy, WeightedLeastSquares
from surveypca.stats.confirmatory.sampling import (
    InfluenceFunction,
    SamplingCovariance,
    count_design_df,
    estimate_sampling_covariance,
)
from surveypca.stats.correlation.contingency import encode_ordinal
from surveypca.stats.correlation.em import estimate_em_moments
from surveypca.stats.correlation.em_influence import EmInfluence
from surveypca.stats.correlation.pearson import compute_moments, to_correlation
from surveypca.stats.survey.sample import MISSING_CODE, Matrix, Sample, SurveyDesign, Vector, to_float
lazy from surveypca.stats.correlation.polychoric import Polychoric
lazy from surveypca.stats.correlation.polyserial import MixedCorrelation

MIN_EIGENVALUE = 1e-6  # of a correlation matrix that maximum likelihood can fit
# A lower bound on n times the variance of a polychoric correlation, whose influence is 0 at the boundary.
MIN_ASYMPTOTIC_VARIANCE = 0.01


@dataclass(frozen=True)
class SampleStatistics:
    means: Vector
    covariance: Matrix  # with divisor n
    compute_influence: InfluenceFunction  # on the means, then on the upper triangle of the covariance
    design: SurveyDesign


def is_positive_definite(covariance: Matrix) -> bool:
    if not (np.isfinite(covariance).all() and (np.diag(covariance) > 0).all()):
        return False
    return bool(np.linalg.eigvalsh(to_correlation(covariance))[0] > MIN_EIGENVALUE)


def estimate_available_moments(sample: Sample) -> SampleStatistics:
    """Estimate each mean and covariance from the rows that have its items."""
    centred, weights = to_float(sample.responses), sample.weights
    is_observed = ~np.isnan(centred)
    # Subtracting an observed value first leaves a constant item with a variance of exactly 0.
    origin = np.fmax.reduce(centred, axis=0)
    centred = np.where(is_observed, centred - origin, 0)
    pair_weights = (is_observed.T * weights) @ is_observed
    with np.errstate(invalid="ignore"):
        means = weights @ centred / np.diag(pair_weights)
        centred -= means * is_observed
        covariance = (centred.T * weights) @ centred / pair_weights
    first, second = np.triu_indices(sample.item_count)
    total_weights = np.r_[np.diag(pair_weights), pair_weights[first, second]]

    def compute_influence(rows: Vector) -> Matrix:
        block = centred[rows]
        products = block[:, first] * block[:, second] - covariance[first, second]
        if sample.has_missing:
            products *= is_observed[rows][:, first] & is_observed[rows][:, second]
        return np.asarray(np.hstack([block, products]) * (weights[rows, None] / total_weights))

    return SampleStatistics(means + origin, covariance, compute_influence, sample.design)


def estimate_likelihood_moments(sample: Sample) -> SampleStatistics | None:
    """Estimate the moments by EM, for two-stage estimation. Return None if they are not identified."""
    pairwise = compute_moments(sample)
    if not (np.isfinite(pairwise.correlation).all() and (pairwise.sd > 0).all()):
        return None
    moments = estimate_em_moments(sample, pairwise)
    if not (influence := EmInfluence(sample, moments)).is_identified:
        return None
    first, second = np.triu_indices(sample.item_count)
    proportions = sample.weights / sample.weights.sum()

    def compute_influence(rows: Vector) -> Matrix:
        on_means, on_covariance = influence.compute_influence(rows)
        return np.asarray(np.hstack([on_means, on_covariance[:, first, second]]) * proportions[rows, None])

    covariance = moments.correlation * np.outer(influence.sd, influence.sd)
    return SampleStatistics(moments.mean, covariance, compute_influence, sample.design)


def build_likelihood(groups: Sequence[SampleStatistics], are_independent: bool = False) -> MlDiscrepancy:
    """Unless `are_independent`, the groups' designs share one numbering of clusters or replicates."""
    designs = [group.design for group in groups]
    if are_independent:
        sampling = SamplingCovariance.from_independent(
            [estimate_sampling_covariance([group.compute_influence], [group.design]) for group in groups]
        )
        design_df = sum(count_design_df([design]) for design in designs)
    else:
        sampling = estimate_sampling_covariance([group.compute_influence for group in groups], designs)
        design_df = count_design_df(designs)
    return MlDiscrepancy(
        np.array([len(group.design.cluster_index) for group in groups]),
        np.stack([group.means for group in groups]),
        np.stack([group.covariance for group in groups]),
        sampling,
        design_df,
    )


def _estimate_latent_correlations(sample: Sample, is_ordinal: Vector) -> tuple[Matrix, InfluenceFunction]:
    first, second = np.triu_indices(sample.item_count, 1)
    if not is_ordinal.all():
        mixed = MixedCorrelation(sample, is_ordinal, compute_moments(sample))
        mixed.prepare_influence()
        return mixed.correlation, lambda rows: np.array(
            [mixed.compute_linear_update(row, sample.weights[row])[first, second] for row in rows[:, None]]
        )
    coding = encode_ordinal(sample)
    polychoric = Polychoric(coding)
    polychoric.prepare_influence(use_outer_product=True)

    def compute_influence(rows: Vector) -> Matrix:
        is_observed = coding.codes[rows] != MISSING_CODE
        categories = np.where(is_observed, coding.codes[rows].astype(int) - coding.category_codes[0], 0)
        influence = polychoric.influence[categories[:, first], first, categories[:, second], second]
        return np.asarray(
            influence * (is_observed[:, first] & is_observed[:, second]) * sample.weights[rows, None]
        )

    return polychoric.correlation, compute_influence


def build_least_squares(sample: Sample, is_ordinal: Vector) -> WeightedLeastSquares:
    """Weight each polychoric correlation by its inverse variance under the weights alone.

    Variances from few PSUs would be too noisy for weights. The test and standard errors use the full design.
    """
    correlation, compute_influence = _estimate_latent_correlations(sample, is_ordinal)
    blocks = np.array_split(np.arange(sample.row_count), sample.row_count // 1024 + 1)
    variances = sum(np.square(compute_influence(rows)).sum(axis=0) for rows in blocks)
    return WeightedLeastSquares(
        np.array([sample.row_count]),
        correlation[None],
        1 / np.maximum(variances, MIN_ASYMPTOTIC_VARIANCE / sample.row_count),
        estimate_sampling_covariance([compute_influence], [sample.design]),
    )
