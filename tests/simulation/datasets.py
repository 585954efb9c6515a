"""Seeded synthetic data sets of any size, and the location of the real ones."""

from pathlib import Path

import numpy as np
import pandas as pd

from surveypca.datasets import (
    discretize_latent,
    make_block_loadings,
    make_thresholds,
    simulate_latent_responses,
    simulate_weights,
)

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared"


def make_item_names(n_items):
    return [f"q{number}" for number in range(1, n_items + 1)]


def simulate_survey(n_rows, n_items, n_categories=5, missing_rate=0.0, seed=1, n_factors=5):
    """Simulate correlated factors, five groups and weights. `n_categories=0` gives continuous items."""
    rng = np.random.default_rng(seed)
    group = rng.integers(5, size=n_rows)
    factor_scores = 0.4 * rng.standard_normal((n_rows, 1)) + 0.9 * rng.standard_normal((n_rows, n_factors))
    latent_responses = simulate_latent_responses(
        factor_scores + 0.3 * np.eye(5, n_factors)[group], make_block_loadings(n_items, n_factors), rng
    )
    responses = pd.DataFrame(
        discretize_latent(latent_responses, make_thresholds(n_items, n_categories))
        if n_categories
        else latent_responses.round(4),
        columns=make_item_names(n_items),
    )
    if missing_rate:
        responses = responses.mask(rng.random(responses.shape) < missing_rate).copy()
    return responses.assign(
        weight=simulate_weights(n_rows, 1.5, rng).round(4), group=np.array(list("abcde"))[group]
    )
