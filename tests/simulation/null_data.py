"""A Monte Carlo trial of parallel analysis under the null hypothesis of independent items."""

import numpy as np

import surveypca
from tests.simulation.population import DESIGNS, ITEMS, LOADINGS, SCALE, draw_sample


def run_null_trial(case, seed, draws=300):
    """Return whether parallel analysis retains any component of independent items."""
    design, matrix, extraction, n, response_type = case
    rng = np.random.default_rng(seed)
    data = draw_sample(design, n, rng, 0 * LOADINGS)
    items = {item: {"scale": {"nominal": True} if "nominal" in response_type else SCALE} for item in ITEMS}
    if response_type == "binary":  # endorsement rates of 8% to 25%
        data[ITEMS] = (data[ITEMS] >= 4) + 1
    if response_type == "30% skipped":
        data[ITEMS] = data[ITEMS].mask(rng.random((n, len(ITEMS))) < 0.3)
    if response_type == "half continuous":
        data[ITEMS[:4]] = rng.lognormal(0, 0.5, (n, 4))
        items |= {item: {} for item in ITEMS[:4]}
    if response_type == "nominal, some rare":  # category proportions from 65% down to 1%
        proportions = 1 / np.arange(1, 9) ** 2
        data[ITEMS] = rng.choice(8, (n, len(ITEMS)), p=proportions / proportions.sum())
    settings = {
        "matrix": matrix,
        "extraction": extraction,
        "missing": "pairwise",
        "seed": seed,
        "draws": draws,
    }
    return surveypca.pca(data, items, **settings, **DESIGNS[design]).retained > 0
