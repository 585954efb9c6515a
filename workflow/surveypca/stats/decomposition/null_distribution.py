"""The null distribution of a sample's correlation matrix under independence, for parallel analysis."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from surveypca.parallel import sum_rows
from surveypca.stats.correlation.indicator_coding import OrthogonalContrasts
from surveypca.stats.correlation.matrix import CorrelationEstimate
from surveypca.stats.correlation.pearson import Moments, to_correlation
from surveypca.stats.decomposition.eigen import add_to_diagonal
from surveypca.stats.survey.replicate_weights import ReplicateWeights
from surveypca.stats.survey.replication import Replication
from surveypca.stats.survey.sample import Matrix, Sample, Vector, compute_effective_n, to_float

# (draw count, rng) → stack of null correlation matrices
NullSampler = Callable[[int, np.random.Generator], np.ndarray]

MIN_NORMAL_CELL_COUNT = 25  # below this expected count, a contingency-table cell is not approximately normal
DESIGN_EFFECT_PAIR_COUNT = 120  # item pairs over which the design effect is averaged


def make_null_sampler(
    estimate: CorrelationEstimate, sample: Sample | None, design_effect: float, seed: int
) -> NullSampler:
    """Return a sampler of null correlation matrices. With nominal items, they are those of the contrasts.

    `sample` is None for a published matrix, which is assumed to come from a simple random sample.
    """
    if sample and estimate.has_nominal:
        return _make_nominal_sampler(estimate, sample, design_effect)
    weights = sample.weights if sample else np.ones(min(round(estimate.null_effective_n[0, 0]), 100_000))
    sampler = _make_wishart_sampler(estimate, weights, design_effect)
    if estimate.estimate_permuted:
        return _make_sparse_sampler(estimate, sampler, design_effect, seed)
    return sampler


def _make_wishart_sampler(
    estimate: CorrelationEstimate, weights: Vector, design_effect: float
) -> NullSampler:
    """Return a Wishart sampler. Unlike permuting the data, its cost is independent of the sample size.

    Each correlation's variance reflects the weights, the missing responses and the estimator.
    """
    p = len(estimate.scale)
    # A respondent with a very large weight affects all correlations at once, so is simulated individually.
    is_influential = (weights > 1.5 * weights.mean()) & (weights**2 > np.square(weights).sum() / 200)
    wishart_df = max(compute_effective_n(weights[~is_influential]) - 1, 2)
    wishart_df = wishart_df if wishart_df > p else round(wishart_df)
    influential_scales = np.sqrt(weights[is_influential] * wishart_df / weights[~is_influential].sum())
    simulated_df = (wishart_df + (influential_scales**2).sum()) ** 2 / (
        wishart_df + (influential_scales**4).sum()
    )
    sd_ratio = np.sqrt(simulated_df / np.maximum((estimate.null_effective_n - 1) / design_effect, 1))
    np.fill_diagonal(sd_ratio, 1)

    def draw_matrices(draw_count: int, rng: np.random.Generator) -> np.ndarray:
        root = _draw_wishart_root(p, wishart_df, draw_count, rng)
        if len(influential_scales):
            root = np.concatenate(
                [root, rng.standard_normal((draw_count, p, len(influential_scales))) * influential_scales],
                axis=2,
            )
        return to_correlation(root @ root.mT) * sd_ratio

    return draw_matrices


def _make_sparse_sampler(
    estimate: CorrelationEstimate, normal_sampler: NullSampler, design_effect: float, seed: int
) -> NullSampler:
    """Return a sampler that maps each normal draw to the same quantile of a permutation distribution.

    That distribution is pooled over pairs with similar effective n. The mapping preserves both the heavy
    tails and the dependence between pairs, without re-estimating the matrix for each draw.
    """
    assert estimate.estimate_permuted
    rng = np.random.default_rng(seed)
    j, k = np.tril_indices(len(estimate.scale), -1)
    order = np.argsort(estimate.null_effective_n[j, k], kind="stable")
    j, k = j[order], k[order]
    permutation_count = int(np.clip(5_000 // len(j), 1, 100))
    permuted_correlations = np.column_stack(
        [estimate.estimate_permuted(rng)[j, k] for _ in range(permutation_count)]
    ).ravel()
    quantile_count = min(len(permuted_correlations), 200)
    quantiles = np.sort(
        permuted_correlations[: len(permuted_correlations) // quantile_count * quantile_count].reshape(
            -1, quantile_count
        )
    ) * np.sqrt(design_effect)
    pool_index = np.minimum(np.arange(len(j)) * permutation_count // quantile_count, len(quantiles) - 1)
    sd = np.maximum((estimate.null_effective_n[j, k] - 1) / design_effect, 1) ** -0.5

    def draw_matrices(draw_count: int, rng: np.random.Generator) -> np.ndarray:
        matrices = normal_sampler(draw_count, rng)
        rank = np.minimum(ndtr(matrices[:, j, k] / sd) * quantile_count, quantile_count - 1).astype(int)
        matrices[:, j, k] = matrices[:, k, j] = quantiles[pool_index, rank]
        return matrices

    return draw_matrices


def _make_nominal_sampler(estimate: CorrelationEstimate, sample: Sample, design_effect: float) -> NullSampler:
    """Return a sampler of contrast correlations that simulates each cell of the contingency tables.

    The cell of two rare categories has few or no respondents, and may include a large weight. Each cell
    therefore has the variance and skewness implied by its respondents' weights, and is a scaled Poisson count
    if skewed.
    """
    contrasts = estimate.contrasts
    p = len(estimate.scale)
    j, k = np.nonzero(np.tril(~contrasts.layout.same_item_mask))
    pair_df = np.maximum(estimate.null_effective_n[j, k] - 1, 1)
    variance, skew = _compute_moment_factors(sample, contrasts)
    weights = sample.weights
    weight_skew = np.sum(weights**3) * weights.sum() / np.sum(weights**2) ** 2
    sd = np.sqrt(np.minimum(variance[j] * variance[k] * design_effect / pair_df, 1))
    cell_skew = skew[j] * skew[k] * weight_skew / np.sqrt(pair_df)
    is_skewed = np.abs(cell_skew) > MIN_NORMAL_CELL_COUNT**-0.5
    expected_counts = cell_skew[is_skewed] ** -2

    def draw_matrices(draw_count: int, rng: np.random.Generator) -> np.ndarray:
        z = rng.standard_normal((draw_count, len(j)))
        z[:, is_skewed] = (
            rng.poisson(expected_counts, (draw_count, len(expected_counts))) - expected_counts
        ) * cell_skew[is_skewed]
        cells = np.zeros((draw_count, p, p))
        cells[:, j, k] = cells[:, k, j] = z * sd
        matrices = contrasts.basis.T @ cells @ contrasts.basis
        # The correlations among three items are dependent in one sample. This term restores that third
        # moment.
        matrices += (
            matrices @ matrices * (contrasts.item_index[:, None] != contrasts.item_index) * (weight_skew / 3)
        )
        return add_to_diagonal(matrices, np.ones(1))

    return draw_matrices


def _compute_moment_factors(sample: Sample, contrasts: OrthogonalContrasts) -> tuple[Vector, Vector]:
    """Return the factors by which each standardised column scales a weighted sum's variance and skewness."""
    is_nominal = contrasts.layout.is_nominal
    centre = np.where(is_nominal, 0, contrasts.mean)
    scale = np.where(is_nominal, np.sqrt(np.abs(contrasts.mean)), contrasts.sd)

    def sum_block(rows: slice) -> Matrix:
        z = (to_float(sample.responses[rows]) - centre) / scale
        is_observed = ~np.isnan(z)
        z[~is_observed] = 0
        squared_weights, cubed_weights = sample.weights[rows] ** 2, sample.weights[rows] ** 3
        return np.stack(
            [
                squared_weights @ (z * z),
                squared_weights @ is_observed,
                cubed_weights @ (z * z * z),
                cubed_weights @ is_observed,
            ]
        )

    second_moment, squared_weight_sum, third_moment, cubed_weight_sum = sum_rows(
        sum_block, sample.row_count, sample.item_count
    )
    return second_moment / squared_weight_sum, third_moment / cubed_weight_sum / (
        second_moment / squared_weight_sum
    ) ** 1.5


def _draw_wishart_root(
    p: int, degrees_of_freedom: float, draw_count: int, rng: np.random.Generator
) -> np.ndarray:
    if degrees_of_freedom <= p:
        root = rng.standard_normal((draw_count, p, int(degrees_of_freedom)))
    else:  # Bartlett's decomposition
        root = np.zeros((draw_count, p, p))
        lower_triangle_mask = np.broadcast_to(np.tri(p, k=-1, dtype=bool), root.shape)
        diagonal_index = np.arange(p)
        root[lower_triangle_mask] = rng.standard_normal(draw_count * p * (p - 1) // 2)
        root[:, diagonal_index, diagonal_index] = np.sqrt(
            rng.chisquare(degrees_of_freedom - diagonal_index, (draw_count, p))
        )
    return root


def estimate_design_effect(sample: Sample, pearson: Moments) -> float:
    """Return the design effect of PSUs on a null correlation: 1 + (m − 1)ρ², for intraclass correlation ρ."""
    if sample.design.replicate_factors:
        return _estimate_replicate_design_effect(
            sample, pearson, ReplicateWeights(sample.design.replicate_factors, sample.design.cluster_index)
        )
    if not sample.design.has_psus:
        return 1.0
    cluster_index = sample.design.cluster_index
    weights = sample.weights
    squared_weight_sum = np.square(weights).sum()
    within_cluster_pair_weight = np.square(np.bincount(cluster_index, weights)).sum() - squared_weight_sum
    if within_cluster_pair_weight <= 1e-9 * squared_weight_sum:
        return 1.0
    intraclass_correlations = []
    for x, mean, sd in zip(sample.responses.T, pearson.mean, pearson.sd, strict=True):
        z = np.nan_to_num(to_float(x) - mean) * (weights / sd)
        intraclass_correlations.append(
            (np.square(np.bincount(cluster_index, z)).sum() - np.square(z).sum()) / within_cluster_pair_weight
        )
    return float(
        1 + max(np.mean(intraclass_correlations), 0) ** 2 * within_cluster_pair_weight / squared_weight_sum
    )


def _estimate_replicate_design_effect(sample: Sample, pearson: Moments, replication: Replication) -> float:
    """Return the replicate variance of a subset of correlations, divided by their unclustered variance."""
    first_items, second_items = np.triu_indices(sample.item_count, 1)
    pair_indices = np.unique(np.linspace(0, len(first_items) - 1, DESIGN_EFFECT_PAIR_COUNT).astype(int))
    first_items, second_items = first_items[pair_indices], second_items[pair_indices]

    def compute_influence(pairs: slice) -> Matrix:
        """Return each row's weighted influence on the correlations of `pairs`."""
        x, y = (
            (to_float(sample.responses[:, item_indices]) - pearson.mean[item_indices])
            / pearson.sd[item_indices]
            for item_indices in (first_items[pairs], second_items[pairs])
        )
        row_influence = np.nan_to_num(
            x * y - pearson.correlation[first_items[pairs], second_items[pairs]] * (x * x + y * y) / 2
        )
        return row_influence * sample.weights[:, None]

    # Use fewer pairs in a very large sample, where each costs more and is more precise.
    stride = int(np.ceil(sample.row_count * len(first_items) / 2**23))
    influence = compute_influence(slice(None, None, stride))
    variance = np.square(
        replication.compute_standard_error(replication.compute_sums(influence)[:, 0], influence.sum(axis=0))
    )
    return max(float(variance.sum() / max(np.square(influence).sum(), 1e-300)), 1.0)
