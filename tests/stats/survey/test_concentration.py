import numpy as np
from numpy.testing import assert_allclose

from surveypca.stats.survey.concentration import compute_concentration

POPULATION_SHARES = np.array([0.25, 0.5, 1])


def compute_by_definition(y, scores, weights):
    weights = weights / weights.sum()
    ranks = (np.sign(scores[:, None] - scores) + 1) / 2 @ weights
    return 2 * weights @ ((y - weights @ y) * (ranks - 0.5)) / (weights @ y)


def test_pseudovalues_are_the_index_plus_its_derivative_in_each_weight():
    rng = np.random.default_rng(0)
    y, scores, weights = rng.gamma(2, size=40), np.sort(rng.integers(8, size=40)), rng.uniform(0.5, 2, 40)
    pseudovalues = compute_concentration(y[:, None], scores, weights, POPULATION_SHARES).concentration[:, 0]
    index = compute_by_definition(y, scores, weights)
    derivatives = [
        (compute_by_definition(y, scores, weights + step) - index) / 1e-6 for step in 1e-6 * np.eye(40)
    ]
    assert_allclose(np.average(pseudovalues, weights=weights), index)
    assert_allclose(pseudovalues - index, weights.sum() * np.array(derivatives), atol=1e-5)


def test_event_in_the_upper_half_only_has_the_maximum_erreygers_index():
    y = np.repeat([[0.0], [1.0]], 4, axis=0)
    result = compute_concentration(y, np.arange(8), np.ones(8), POPULATION_SHARES)
    assert_allclose([result.erreygers.mean(), result.concentration.mean()], [1, 0.5])
    assert_allclose(result.curve[:, 0], [0, 0, 1])


def test_tied_scores_give_the_line_of_equality():
    result = compute_concentration(np.arange(8.0)[:, None], np.zeros(8), np.ones(8), POPULATION_SHARES)
    assert_allclose(result.concentration, 0, atol=1e-12)
    assert_allclose(result.curve[:, 0], POPULATION_SHARES)
