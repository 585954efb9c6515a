import numpy as np
import pyreadstat
import pytest
from numpy.testing import assert_allclose

from surveypca.analysis.scoring.write_scores import write_scores
from surveypca.errors import InputError
from surveypca.stats.correlation.pearson import compute_moments
from surveypca.stats.latent_normal import simulate_latent_normal
from tests.analysis.studies import render_page, run_study
from tests.helpers import make_survey
from tests.simulation.segments import draw_segment_survey, run_segmentation

NAMES = ["Zealous", "Mixed", "Cautious"]


@pytest.mark.parametrize(
    ("settings", "is_distinct"),
    [
        ({"centres": [[0]]}, False),
        ({"centres": [[0]], "thresholds": [0.3, 0.9, 1.4, 1.9]}, False),
        ({"centres": [[0]], "thresholds": [0.2]}, False),
        ({"centres": [[0], [6]]}, True),
    ],
)
def test_only_simulated_segments_are_distinct(settings, is_distinct):
    data = draw_segment_survey(np.random.default_rng(0), row_count=500, **settings)
    assert run_segmentation(data, 1).table("segment_choice")["distinct"].any() == is_distinct


def test_null_responses_reproduce_weighted_moments():
    data = make_survey(500)
    data = data.assign(q1=data["q1"] > 3, q2=data["q2"] + np.linspace(0, 1, 500)).astype({"q1": int})
    sample = run_study({"scale": {"continuous": True}}, a=data).results.waves["a"].sample
    moments = compute_moments(sample)
    responses = simulate_latent_normal(sample, moments, 50_000, np.random.default_rng(0))
    assert set(responses[:, 0]) == {0, 1}
    assert_allclose(responses.mean(axis=0), moments.mean, atol=0.02)
    assert_allclose(np.corrcoef(responses.T), moments.correlation, atol=0.02)


def test_names_reach_tables_report_and_score_files(tmp_path):
    settings = {
        "segments": {"names": NAMES},
        "group": "group",
        "outcomes": [{"column": "id", "by": ["segment"]}],
        "scores": {"formats": ["spss"]},
    }
    result = run_study(settings, {"replicates": 0}, a=make_survey(), b=make_survey(seed=1))
    for name in ("segment_centres", "segment_profiles", "segment_shares"):
        assert (result.table(name)["name"] == np.array(NAMES)[result.table(name)["segment"] - 1]).all()
    assert result.table("outcomes").query("by == 'segment'")["level"].unique().tolist() == NAMES
    page = render_page(result)
    assert "Zealous" in page and "Segment 1" not in page
    results = result.results
    score_tables = {wave.wave.spec.name: wave.score_table for wave in results.fitted_waves}
    write_scores(results.study, results.model, score_tables, results.postestimation, tmp_path)
    scores, _ = pyreadstat.read_sav(tmp_path / "scores.sav", apply_value_formats=True)
    assert (scores["segment"].astype(str) == scores["segment_name"]).all()


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ({"k": 2, "names": NAMES}, "`names` has 3 entries, but `k` is 2"),
        ({"names": ["A", "a"]}, "given twice"),
    ],
)
def test_invalid_names_are_rejected(segments, message):
    with pytest.raises(InputError, match=message):
        run_study({"segments": segments}, a=make_survey())
