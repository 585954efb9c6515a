"""The seeded selection of the clusters that are held out of the exploratory fit."""

import numpy as np

from surveypca.stats.survey.sample import SurveyDesign, Vector

HOLDOUT_STEP = "held out for confirmation"


def select_holdout_rows(design: SurveyDesign, proportion: float, seed: int) -> Vector:
    """Return the mask of the rows in a random `proportion` of the clusters."""
    cluster_count = len(design.stratum_index)
    is_held_out = np.random.default_rng(seed).permutation(cluster_count) < round(proportion * cluster_count)
    return np.asarray(is_held_out[design.cluster_index] & (design.cluster_index >= 0))
