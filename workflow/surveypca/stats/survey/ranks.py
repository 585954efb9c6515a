"""Ranks of group means, with marginal confidence intervals (Mogstad, Romano, Shaikh & Wilhelm, 2024)."""

import numpy as np

from surveypca.stats.survey.estimate import Estimate, adjust_holm
from surveypca.stats.survey.replication import compute_t_test_p_value
from surveypca.stats.survey.sample import Matrix, Vector


def estimate_ranks(means: Estimate, group_mask: Vector) -> tuple[Matrix, Matrix, Matrix]:
    """Return the ranks of the group × column `means`, from 1 for the highest, and their 95% bounds.

    A group's interval excludes the ranks of the groups that differ from it in pairwise t tests, with Holm's
    correction over its own comparisons. Groups outside `group_mask` are not ranked, and get NaN.
    """
    (error,) = means.errors.values()
    ranks, lower, upper = np.full((3, *means.value.shape), np.nan)
    for column, values in enumerate(means.value.T):
        if len(groups := np.flatnonzero(group_mask & ~np.isnan(values))) < 2:
            continue
        differences = values[groups] - values[groups, None]  # each row: the other groups minus this one
        ranks[groups, column] = 1 + (differences > 0).sum(axis=1)
        if not len(deviations := error.deviations[:, groups, column]):
            continue
        covariance = deviations.T @ deviations
        variance = np.diag(covariance)
        df_terms = variance**2 / error.degrees_of_freedom[groups, column]
        with np.errstate(invalid="ignore", divide="ignore"):
            se = np.sqrt(variance + variance[:, None] - 2 * covariance)
            welch_df = (variance + variance[:, None]) ** 2 / (df_terms + df_terms[:, None])
        p_values = compute_t_test_p_value(differences, se, welch_df)
        is_significant = np.apply_along_axis(adjust_holm, 1, p_values) < 0.05
        lower[groups, column] = 1 + (is_significant & (differences > 0)).sum(axis=1)
        upper[groups, column] = len(groups) - (is_significant & (differences < 0)).sum(axis=1)
    return ranks, lower, upper
