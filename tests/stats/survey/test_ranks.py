import numpy as np
from numpy.testing import assert_array_equal

from surveypca.stats.survey.estimate import Estimate, ReplicateDeviations
from surveypca.stats.survey.ranks import estimate_ranks


def rank_means(means, deviations, group_mask=True):
    values = np.array(means, float)[:, None]
    errors = ReplicateDeviations(np.asarray(deviations, float)[..., None], np.full(values.shape, 1000))
    return np.hstack(estimate_ranks(Estimate(values, {"one": errors}), np.asarray(group_mask)))


def test_interval_spans_the_groups_that_do_not_differ():
    assert_array_equal(rank_means([0, 10, 11, 20], np.eye(4)), [[4, 4, 4], [3, 2, 3], [2, 2, 3], [1, 1, 1]])


def test_error_that_all_groups_share_does_not_widen_the_intervals():
    assert_array_equal(rank_means([0, 1], [[9, 9], [0.1, 0]]), [[2, 2, 2], [1, 1, 1]])


def test_masked_group_leaves_no_gap_in_the_ranks():
    assert_array_equal(rank_means([0, 10, 20], np.eye(3), [True, False, True])[:, 0], [2, np.nan, 1])


def test_intervals_cover_the_true_ranks_of_close_means():
    rng, true_means = np.random.default_rng(0), np.linspace(2, 0, 15)
    true_ranks = np.arange(1, 16)
    trials = np.array([rank_means(rng.normal(true_means), np.eye(15)) for _ in range(200)])
    assert ((trials[..., 1] <= true_ranks) & (true_ranks <= trials[..., 2])).mean(axis=0).min() >= 0.95
