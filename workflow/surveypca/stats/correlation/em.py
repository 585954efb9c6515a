"""Weighted maximum-likelihood moments of incomplete rows, by EM (Dempster, Laird and Rubin, 1977)."""

from collections import deque

import numpy as np

from surveypca.stats.correlation.conditional_moments import MIN_EIGENVALUE, IncompleteRows
from surveypca.stats.correlation.pearson import EmDiagnostics, Moments, smooth_correlation, to_correlation
from surveypca.stats.survey.sample import Matrix, Sample, compute_effective_n

TOLERANCE = 1e-6  # largest change of a standardised moment in one iteration
MAX_ITERATIONS = 300
ANDERSON_MEMORY = 6
# With fewer joint responses per column, the likelihood may have its supremum at a singular matrix.
SMALL_SAMPLE_RATIO = 20
SINGULAR_EIGENVALUE = 1e-3


def estimate_em_moments(sample: Sample, start: Moments) -> Moments:
    """Return the moments that maximise the weighted normal likelihood of the observed responses.

    `start` holds the pairwise moments, whose correlations must all be defined. If a small sample has no
    nonsingular maximum, a ridge prior shrinks the correlations toward 0 (Schafer, 1997, section 5.2.3).
    """
    if not sample.has_missing:
        return start
    rows, effective_n = IncompleteRows(sample, start.mean, start.sd), compute_effective_n(sample.weights)
    initial_moments = np.eye(sample.item_count + 1)
    initial_moments[1:, 1:] = smooth_correlation(start.correlation)
    if np.linalg.eigvalsh(initial_moments)[0] < 0.05:
        initial_moments = shrink_moments(initial_moments, 0.2)
    # Enough complete rows bound the likelihood, so a singular estimate then means that items are collinear.
    is_small_sample = (
        start.pairwise_n.min() < SMALL_SAMPLE_RATIO * sample.item_count
        and rows.complete_count <= 2 * sample.item_count
    )
    prior_weight = 0.0
    second_moments, is_converged = _iterate_em(
        rows, initial_moments, 0, SINGULAR_EIGENVALUE if is_small_sample else -np.inf
    )
    if is_small_sample and not is_converged:
        prior_count = max(1, sample.item_count / 10)
        prior_weight = prior_count / (prior_count + effective_n)
        second_moments, is_converged = _iterate_em(rows, initial_moments, prior_weight, -np.inf)
    mean = second_moments[0, 1:]
    covariance = second_moments[1:, 1:] - np.outer(mean, mean)
    correlation = np.clip(to_correlation((covariance + covariance.T) / 2), -1, 1)
    np.fill_diagonal(correlation, 1)
    return Moments(
        start.mean + start.sd * mean,
        start.sd * np.sqrt(np.diag(covariance) / (1 - 1 / np.diag(start.pairwise_n))),
        correlation,
        start.pairwise_n,
        EmDiagnostics(is_converged, prior_weight),
    )


def compute_null_effective_n(sample: Sample, moments: Moments) -> Matrix:
    """Return the effective n of each EM correlation if the items are independent.

    To first order, it is the pair's own. But an item's missing responses are predicted from q other items,
    with slopes that are pure error. With n responses and a proportion f missing, that adds f q / (n − q) to
    the relative variance of the item's correlations.
    """
    response_counts = np.diag(moments.pairwise_n)
    response_rates = np.minimum(response_counts / compute_effective_n(sample.weights), 1)
    predictor_counts = response_rates.sum() - response_rates
    residual_df = np.maximum(response_counts - predictor_counts, predictor_counts)
    excess_variance = (1 - response_rates) * predictor_counts / residual_df
    return 1 + (moments.pairwise_n - 1) / (1 + excess_variance[:, None] + excess_variance)


def shrink_moments(second_moments: Matrix, prior_weight: float) -> Matrix:
    """Multiply the covariances by 1 − `prior_weight`, leaving the means and variances unchanged."""
    prior = np.outer(second_moments[0], second_moments[0])
    np.fill_diagonal(prior, np.diag(second_moments))
    return second_moments + prior_weight * (prior - second_moments)


def _iterate_em(
    rows: IncompleteRows, second_moments: Matrix, prior_weight: float, min_eigenvalue: float
) -> tuple[Matrix, bool]:
    """Return the fixed point and whether it was reached. Stop if an eigenvalue is below `min_eigenvalue`.

    Anderson acceleration extrapolates from the last iterates (Walker and Ni, 2011).
    """
    history: deque[tuple[Matrix, Matrix]] = deque(maxlen=ANDERSON_MEMORY)
    for _ in range(MAX_ITERATIONS):
        update = shrink_moments(rows.update_moments(second_moments), prior_weight)
        change, smallest_eigenvalue = update - second_moments, np.linalg.eigvalsh(update)[0]
        if smallest_eigenvalue < min_eigenvalue:
            break
        if np.abs(change).max() < TOLERANCE:
            return update, True
        if history and np.linalg.norm(change) > np.linalg.norm(history[-1][1]):
            history.clear()
        history.append((update, change))
        second_moments = update
        if len(history) > 1:
            update_steps, change_steps = np.diff(np.array(history), axis=0).swapaxes(0, 1)
            coefficients = np.linalg.lstsq(change_steps.reshape(len(change_steps), -1).T, change.ravel())[0]
            extrapolation = update - np.tensordot(coefficients, update_steps, 1)
            # EM cannot leave a singular matrix, so an extrapolation must not jump toward one.
            if np.linalg.eigvalsh(extrapolation)[0] > max(smallest_eigenvalue / 2, MIN_EIGENVALUE):
                second_moments = extrapolation
    return update, False
