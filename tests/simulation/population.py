"""Synthetic populations with known parameters, sampled under several survey designs."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from surveypca.datasets import discretize_latent, simulate_latent_responses, simulate_weights

# Eight skewed five-point items, with a general and a contrasting factor, as in Oliver and Wood's survey
ITEMS = [f"q{number}" for number in range(1, 9)]
LOADINGS = np.array(
    [[0.66, 0.53, 0.66, 0.78, 0.60, 0.60, 0.60, 0.82], [-0.42, 0.58, -0.20, 0.08, 0.30, 0.50, -0.44, -0.16]]
).T
CATEGORY_PERCENTAGES = [
    [46, 21, 17, 9, 7],
    [41, 14, 20, 12, 13],
    [19, 21, 36, 15, 9],
    [47, 24, 20, 5, 4],
    [32, 17, 27, 13, 11],
    [24, 15, 38, 12, 11],
    [30, 25, 27, 12, 6],
    [47, 23, 22, 4, 4],
]
THRESHOLDS = ndtri(np.cumsum(CATEGORY_PERCENTAGES, axis=1)[:, :-1] / 100)
SCALE = {"range": [1, 5]}
GROUPS = ["a", "b", "c", "d"]
DESIGNS = {
    "simple": {},
    "weighted": {"weight": "w"},
    "clustered": {"weight": "w", "strata": "stratum", "psu": "psu"},
}
STRATUM_COUNT, PSU_SIZE = 20, 25


def simulate_responses(factors, weights, rng, loadings=LOADINGS, noise=None, **columns):
    responses = discretize_latent(simulate_latent_responses(factors, loadings, rng, noise), THRESHOLDS)
    return pd.DataFrame(responses, columns=ITEMS).assign(w=weights, **columns)


def draw_sample(design, n, rng, loadings=LOADINGS):
    """Draw `n` respondents under `design`.

    "simple" is a simple random sample, "weighted" has a design effect near 1.6, and "clustered" has 20 strata
    with PSUs of 25 respondents.
    """
    group = rng.integers(len(GROUPS), size=n)
    factors, weights = rng.standard_normal((n, 2)), np.ones(n)
    columns, noise = {"group": np.array(GROUPS)[group]}, rng.standard_normal((n, len(ITEMS)))
    if design == "weighted":
        # Oversample high values of the first factor, so that unweighted estimates are biased.
        factors[:, 0] += 0.3
        weights = np.exp(-0.3 * factors[:, 0]) * simulate_weights(n, 1.6 / np.exp(0.3**2), rng)
    if design == "clustered":
        psu = np.arange(n) // PSU_SIZE
        stratum = psu % STRATUM_COUNT
        factors = np.sqrt(0.88) * factors + np.sqrt(0.08) * rng.standard_normal((psu[-1] + 1, 2))[psu]
        factors[:, 0] += np.linspace(-0.33, 0.33, STRATUM_COUNT)[stratum]
        noise = np.sqrt(0.95) * noise + np.sqrt(0.05) * rng.standard_normal((psu[-1] + 1, len(ITEMS)))[psu]
        weights = 1 + stratum % 3 / 2
        columns |= {"stratum": stratum, "psu": psu}
    factors[:, 1] = 0.9 * factors[:, 1] + np.array([-0.6, -0.2, 0.2, 0.6])[group]
    return simulate_responses(factors, weights, rng, loadings, noise, **columns)
