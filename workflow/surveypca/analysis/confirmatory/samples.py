"""The rows to which the confirmatory models are fitted, and whether they suffice."""

from dataclasses import replace

import numpy as np

from surveypca.analysis.confirmatory.specification import Specification
from surveypca.preprocessing.clean_wave import CleanWave
from surveypca.stats.confirmatory.sample_statistics import (
    SampleStatistics,
    estimate_available_moments,
    estimate_likelihood_moments,
    is_positive_definite,
)
from surveypca.stats.survey.sample import Sample, Vector, count_observed, to_float

MIN_RESPONDENT_COUNT = 50
MIN_PSU_COUNT = 5


def select_sample(wave: CleanWave, specification: Specification) -> tuple[Sample, Vector]:
    """Return the keyed responses to the specification's items, and the mask of their rows in `wave`."""
    responses = wave.full_sample.responses[:, [wave.column_names.index(item) for item in specification.items]]
    row_mask = wave.confirmatory_mask & (count_observed(responses) > 0)
    sample = replace(wave.full_sample, responses=responses).select_rows(row_mask)
    return replace(sample, responses=to_float(sample.responses) * list(specification.keys.values())), row_mask


def find_insufficient_sample(sample: Sample) -> str:
    if sample.row_count < MIN_RESPONDENT_COUNT:
        return "respondents"
    return "psus" if len(np.unique(sample.design.cluster_index)) < MIN_PSU_COUNT else ""


def estimate_moments(sample: Sample, missing: str) -> SampleStatistics | str:
    """Return the moments under the `missing` method, or the reason why no model can be fitted."""
    if skip_reason := find_insufficient_sample(sample):
        return skip_reason
    uses_em = missing == "em" and sample.has_missing
    moments = estimate_likelihood_moments(sample) if uses_em else estimate_available_moments(sample)
    return moments if moments and is_positive_definite(moments.covariance) else "singular"
