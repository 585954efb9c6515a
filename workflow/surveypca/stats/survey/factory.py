"""Construction of the `Replication` that suits a survey design."""

import numpy as np

from surveypca.stats.survey.bootstrap import create_bootstrap
from surveypca.stats.survey.replicate_weights import ReplicateWeights
from surveypca.stats.survey.replication import Replication
from surveypca.stats.survey.sample import SurveyDesign


def create_replication(
    design: SurveyDesign, replicate_count: int, rng: np.random.Generator, totals_per_unit: int = 1
) -> Replication:
    """Return the design's published replicate weights if it has them, and otherwise a bootstrap.

    Published weights are used in full for any nonzero `replicate_count`. `totals_per_unit` is the number of
    totals stored for each resampling unit.
    """
    if design.replicate_factors and replicate_count:
        return ReplicateWeights(design.replicate_factors, design.cluster_index)
    return create_bootstrap(design, replicate_count, rng, totals_per_unit)
