"""Synthetic responses to skewed five-point items with a known factor structure, in simple or clustered samples."""

import numpy as np
from scipy.special import ndtri

from surveypca.stats.survey.sample import Sample, SurveyDesign

PATTERN = np.repeat(np.eye(3, dtype=bool), 4, axis=0)
LOADINGS = np.tile([0.8, 0.7, 0.7, 0.6], 3)
FACTOR_CORRELATION = 0.4
THRESHOLDS = ndtri(np.cumsum([0.45, 0.25, 0.15, 0.10]))  # a skewness of about 0.9
FACTOR_ICC, RESIDUAL_ICC = 0.15, 0.05


def draw_latent_responses(rng, psu_index):
    """Return responses with unit variance. Respondents with one `psu_index` share factors and residuals."""

    def draw_clustered(column_count, icc):
        between = rng.standard_normal((psu_index.max() + 1, column_count))[psu_index]
        return np.sqrt(icc) * between + np.sqrt(1 - icc) * rng.standard_normal(between.shape)

    common, specific = np.split(draw_clustered(4, FACTOR_ICC), [1], axis=1)
    factors = np.sqrt(FACTOR_CORRELATION) * common + np.sqrt(1 - FACTOR_CORRELATION) * specific
    return factors @ PATTERN.T * LOADINGS + np.sqrt(1 - LOADINGS**2) * draw_clustered(12, RESIDUAL_ICC)


def discretize_responses(latent):
    return (1 + np.searchsorted(THRESHOLDS, latent)).astype(np.int8)


def simulate_two_groups(
    seed, design="simple", shifted_item=None, shift=0.4, respondent_count=1000, psu_count=100
):
    """Return a sample and the mask of its second group, whose factor means are 0.3 SD higher.

    `design` is "simple"; "crossed" or "nested", for weighted samples of `psu_count` PSUs in strata of 10,
    whose PSUs hold both groups or one; or "panel", in which the groups are two waves of the same respondents.
    """
    rng, rows = np.random.default_rng(seed), np.arange(respondent_count)
    cluster_index = {"simple": rows, "panel": rows // 2}.get(design, rows * psu_count // respondent_count)
    is_second = (cluster_index if design == "nested" else rows) % 2 == 1
    latent = draw_latent_responses(rng, rows if design == "panel" else cluster_index)
    if design == "panel":
        latent[1::2] = 0.6 * latent[::2] + 0.8 * latent[1::2]
    latent[is_second] += 0.3 * LOADINGS
    if shifted_item is not None:
        latent[is_second, shifted_item] += shift
    has_psus, cluster_count = design in ("crossed", "nested"), cluster_index.max() + 1
    weights = rng.lognormal(0, 0.4, respondent_count) if has_psus else np.ones(respondent_count)
    stratum_index = np.arange(cluster_count) // 10 * has_psus
    return Sample(
        discretize_responses(latent), weights, SurveyDesign(cluster_index, stratum_index, has_psus)
    ), is_second
