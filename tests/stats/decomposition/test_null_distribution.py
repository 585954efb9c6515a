import numpy as np
import pytest

import surveypca
from surveypca.stats.correlation.pearson import compute_moments
from surveypca.stats.decomposition.null_distribution import estimate_design_effect
from surveypca.stats.survey.sample import ReplicateFactors, Sample, SurveyDesign
from tests.stats.helpers import make_block_loadings, simulate_responses


def test_design_effect_from_replicate_weights():
    """Each respondent is repeated four times, so the design effect on a correlation is 4."""
    responses = np.repeat(np.random.default_rng(0).standard_normal((400, 10)), 4, axis=0)
    is_dropped = (np.arange(1_600) // 40)[:, None] == np.arange(40)
    replicate_factors = ReplicateFactors(np.where(is_dropped, 0, 40 / 39), 39 / 40)
    sample = Sample(
        responses,
        np.ones(1_600),
        SurveyDesign(np.arange(1_600), np.zeros(1_600, int), replicate_factors=replicate_factors),
    )
    assert estimate_design_effect(sample, compute_moments(sample)) == pytest.approx(4, rel=0.12)


def test_parallel_analysis_stops_early_only_when_conclusive():
    def run_parallel_analysis(loading):
        data = simulate_responses(make_block_loadings([loading], 100), 0, 400, np.random.default_rng(1))
        return surveypca.pca(data, draws=400).results.baseline._solution.component_parallel_analysis

    conclusive_result, borderline_result = run_parallel_analysis(0.6), run_parallel_analysis(0.1)
    assert (conclusive_result.retained_count, borderline_result.draw_count) == (1, 400)
    assert conclusive_result.draw_count < 400
