"""Rules for the number of components or common factors to retain."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surveypca.parallel import map_in_threads, split_range
from surveypca.stats.correlation.matrix import CorrelationEstimate
from surveypca.stats.decomposition.eigen import add_to_diagonal, compute_eigenpairs, get_diagonal
from surveypca.stats.decomposition.null_distribution import NullSampler
from surveypca.stats.diagnostics.sampling_adequacy import SINGULAR_TOLERANCE
from surveypca.stats.survey.sample import Matrix, Vector

# Stack of correlation matrices → their eigenvalues, in descending order
SpectrumFunction = Callable[[np.ndarray], Matrix]

FIRST_ROUND_BUDGET = 2**28  # draws × items³; covers all of 1,000 draws for up to 64 items


@dataclass(frozen=True)
class ParallelAnalysisResult:
    """The observed eigenvalues and critical values of a parallel analysis."""

    eigenvalues: Vector
    critical_values: Vector  # 95th percentile of each eigenvalue under independence
    draw_count: int

    @property
    def retained_count(self) -> int:
        """The number of eigenvalues before the first that does not exceed its critical value."""
        tolerance = 1e-10 * abs(self.eigenvalues[0])
        return int(np.argmin(np.r_[self.eigenvalues > self.critical_values + tolerance, False]))


def run_component_parallel_analysis(
    estimate: CorrelationEstimate, null_sampler: NullSampler, draw_count: int, seed: int
) -> ParallelAnalysisResult:
    """Run a parallel analysis of principal components.

    A nominal item's indicators have nonzero within-item eigenvalues, so the null is scaled by the largest of
    them.
    """
    observed = _compute_eigenvalues(estimate.matrix)
    if estimate.has_nominal:
        within_item_eigenvalue = estimate.contrasts.compute_max_within_item_eigenvalue(estimate.matrix)
        null_space_dimension = len(observed) - estimate.contrasts.layout.max_rank

        def compute_spectrum(matrices: np.ndarray) -> Matrix:
            return np.pad(
                within_item_eigenvalue * _compute_eigenvalues(matrices), ((0, 0), (0, null_space_dimension))
            )

    else:

        def compute_spectrum(matrices: np.ndarray) -> Matrix:
            return _compute_eigenvalues(matrices * np.outer(estimate.scale, estimate.scale))

    result = _run_parallel_analysis(observed, compute_spectrum, null_sampler, draw_count, seed)
    return ParallelAnalysisResult(observed, np.maximum(result.critical_values, 0), result.draw_count)


def run_factor_parallel_analysis(
    estimate: CorrelationEstimate, null_sampler: NullSampler, draw_count: int, seed: int
) -> ParallelAnalysisResult:
    """Run a parallel analysis of the reduced matrix. The null draws are reduced in the same way."""
    is_singular = is_singular_matrix(estimate.correlation)

    def compute_spectrum(matrices: np.ndarray) -> Matrix:
        return _compute_eigenvalues(reduce_correlations(matrices, is_singular))

    return _run_parallel_analysis(
        compute_spectrum(estimate.correlation.copy()), compute_spectrum, null_sampler, draw_count, seed
    )


def is_singular_matrix(correlation: Matrix) -> bool:
    return bool(np.linalg.eigvalsh(correlation)[0] < SINGULAR_TOLERANCE)


def reduce_correlations(matrices: np.ndarray, is_singular: bool) -> np.ndarray:
    """Replace the diagonal of `matrices` with squared multiple correlations, in place, and return them.

    For a singular matrix those are all 1, so each item's largest absolute correlation is used.
    """
    if is_singular:
        return add_to_diagonal(matrices, np.abs(add_to_diagonal(matrices, -np.ones(1))).max(axis=-1))
    # The ridge and the clipping handle a null draw that is singular or indefinite.
    uniqueness = 1 / get_diagonal(np.linalg.inv(add_to_diagonal(matrices, np.full(1, 1e-12))))
    return add_to_diagonal(matrices, -np.where(uniqueness <= 1 + 1e-9, uniqueness, 0).clip(0))


def _compute_eigenvalues(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(matrices)[..., ::-1]


def _run_parallel_analysis(
    observed: Vector,
    compute_spectrum: SpectrumFunction,
    null_sampler: NullSampler,
    draw_count: int,
    seed: int,
) -> ParallelAnalysisResult:
    """Compare `observed` with null eigenvalues.

    Draws of a large matrix are expensive, so stop after the first round if more could not change the count.
    """

    def draw_batch(batch: slice) -> Matrix:
        return compute_spectrum(
            null_sampler(batch.stop - batch.start, np.random.default_rng([seed, batch.start]))
        )

    def summarize_draws(null_eigenvalues: Matrix) -> ParallelAnalysisResult:
        return ParallelAnalysisResult(
            observed, np.quantile(null_eigenvalues, 0.95, axis=0), len(null_eigenvalues)
        )

    p = len(observed)
    batches = split_range(draw_count, int(np.clip(2**17 // p**2, 2, 500)))
    first_round = [
        batch for batch in batches if batch.start < max(FIRST_ROUND_BUDGET // p**3, draw_count // 20, 16)
    ]
    null_eigenvalues = np.vstack(list(map_in_threads(draw_batch, first_round, "parallel analysis")))
    result = summarize_draws(null_eigenvalues)
    z_scores = (observed - null_eigenvalues.mean(axis=0)) / np.maximum(null_eigenvalues.std(axis=0), 1e-300)
    is_conclusive = (z_scores[: result.retained_count] > 6).all() and (
        z_scores[result.retained_count :][:1] < 0
    ).all()
    if is_conclusive or len(first_round) == len(batches):
        return result
    return summarize_draws(
        np.vstack(
            [null_eigenvalues, *map_in_threads(draw_batch, batches[len(first_round) :], "parallel analysis")]
        )
    )


def count_by_kaiser(estimate: CorrelationEstimate, eigenvalues: Vector) -> int:
    """Count the components that explain more variance than a single item (Kaiser's criterion)."""
    if estimate.has_nominal:
        return int(
            (
                eigenvalues > estimate.contrasts.compute_max_within_item_eigenvalue(estimate.matrix) + 1e-10
            ).sum()
        )
    return int((eigenvalues > eigenvalues.mean()).sum())


def count_by_cumulative_variance(eigenvalues: Vector, proportion: float) -> int:
    """Count the components needed to explain at least `proportion` of the variance."""
    return int(np.searchsorted(np.cumsum(eigenvalues), (proportion - 1e-12) * eigenvalues.sum())) + 1


def count_by_map(estimate: CorrelationEstimate) -> int:
    """Return the component count that minimises the average squared partial correlation (Velicer's MAP)."""
    residual = estimate.contrasts.transform_correlation(estimate.correlation).copy()
    eigenvalues, eigenvectors = compute_eigenpairs(residual)
    map_criteria = []
    for eigenvalue, eigenvector in zip(eigenvalues[:-1], eigenvectors.T, strict=False):
        residual_variance = np.diag(residual)
        if residual_variance.min() < 1e-10:
            break
        map_criteria.append((1 / residual_variance) @ np.square(residual) @ (1 / residual_variance))
        residual -= np.outer(eigenvalue * eigenvector, eigenvector)
    return int(np.argmin(map_criteria))
