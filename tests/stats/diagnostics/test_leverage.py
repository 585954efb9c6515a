from itertools import combinations

import numpy as np
import pytest

from surveypca.stats.correlation.pearson import compute_moments
from surveypca.stats.diagnostics.leverage import find_high_leverage_columns
from surveypca.stats.survey.sample import Sample


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_hat_matrix_of_every_column_and_pair(seed):
    rng = np.random.default_rng(seed)
    responses, weights = rng.standard_t(1.5, (25, 5)), rng.uniform(0.5, 2, 25)
    responses[:, 1] = responses[:, 0] + 0.1 * rng.standard_cauchy(25)

    def is_high(indices):
        design = np.column_stack([np.ones(25), responses[:, indices]]) * np.sqrt(weights)[:, None]
        return np.diag(design @ np.linalg.pinv(design)).max() > 0.9

    single_indices = [index for index in range(5) if is_high([index])]
    pairs = combinations(sorted(set(range(5)) - set(single_indices)), 2)
    expected = [*((index,) for index in single_indices), *filter(is_high, pairs)]
    sample = Sample.from_responses(responses, weights)
    assert find_high_leverage_columns(sample, compute_moments(sample), 0.9) == expected
