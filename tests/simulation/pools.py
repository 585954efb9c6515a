"""Synthetic respondent pools, and a Monte Carlo trial of group comparisons."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

import surveypca
from surveypca.datasets import discretize_latent, make_thresholds, simulate_latent_responses, simulate_weights
from tests.simulation.datasets import make_item_names
from tests.simulation.population import LOADINGS, THRESHOLDS

POOL_SIZE = 200_000


@dataclass(frozen=True)
class RespondentPool:
    """A finite population of complete responses."""

    responses: np.ndarray
    bounds: tuple[int, int]
    sample_size: int = 1_000  # default sample size

    @property
    def items(self):
        return make_item_names(self.responses.shape[1])

    def draw_sample(self, rng, size=None, probabilities=None):
        """Sample rows with replacement, and add weights with a design effect near 1.6."""
        row_indices = rng.choice(len(self.responses), size or self.sample_size, p=probabilities)
        return pd.DataFrame(self.responses[row_indices], columns=self.items).assign(
            w=simulate_weights(len(row_indices), 1.6, rng)
        )

    def compute_tilted_probabilities(self, values, shift):
        """Return selection probabilities that raise the mean of `values` by about `shift` SDs."""
        probabilities = np.exp(shift * np.clip((values - values.mean()) / values.std(), -3, 3))
        return probabilities / probabilities.sum()

    def run_study(self, waves, seed, **overrides):
        settings = {"items": self.items, "scale": {"range": self.bounds}, "design": {"weight": "w"}}
        analysis = {"seed": seed, "sensitivity": False, "draws": 50, "replicates": 200}
        sources = {name: {"source": name} for name in waves}
        return surveypca.run(settings | {"waves": sources, "analysis": analysis} | overrides, waves).results


def _simulate_pool(loadings, thresholds, sample_size=1_000):
    rng = np.random.default_rng(10**6)
    responses = discretize_latent(
        simulate_latent_responses(rng.standard_normal((POOL_SIZE, loadings.shape[1])), loadings, rng),
        thresholds,
    )
    return RespondentPool(responses, (1, thresholds.shape[1] + 1), sample_size)


SYNTHETIC_POOLS = {
    "Eight items, like Oliver and Wood's": lambda: _simulate_pool(LOADINGS, THRESHOLDS),
    "30 items, five equal factors, n = 300": lambda: _simulate_pool(
        np.kron(np.eye(5), np.full((6, 1), 0.7)), make_thresholds(30, 5), 300
    ),
    "Nine very skewed items": lambda: _simulate_pool(
        np.full((9, 1), 0.75), np.tile(ndtri([0.72, 0.9, 0.96]), (9, 1))
    ),
}


def run_random_groups_trial(pool, seed):
    """Assign respondents to random groups of 20.

    Return the coverage of the group means' intervals, whether the omnibus test rejects, and η².
    """
    rng = np.random.default_rng(seed)
    data = pool.draw_sample(rng)
    results = pool.run_study({"one": data.assign(g=rng.permutation(len(data)) // 20)}, seed, group="g")
    population_means = dict(
        zip(
            results.model.score_names,
            results.model.compute_scores(pool.responses[:50_000]).mean(axis=0),
            strict=True,
        )
    )
    means = results.comparison.trend.query("grouping == 'g'")
    means = means[means["component"].isin(results.model.main_component_names)]
    expected_means, tests = means["component"].map(population_means), results.comparison.group_variance
    covered_mask = (means["lower"] <= expected_means) & (expected_means <= means["upper"])
    return covered_mask.mean(), (tests["p_holm"] < 0.05).any(), tests["eta_squared"].iloc[0]
