"""`analysis.missing`: `auto` and `em` through the whole analysis, on synthetic data."""

import numpy as np
import pandas as pd
import pytest

import surveypca
from surveypca.preprocessing.disclosure_risk import validate_disclosure_risk
from surveypca.preprocessing.wave_store import load_wave, save_wave

ITEMS = [f"q{number}" for number in range(1, 10)]
SCALE = {"range": [1, 5]}
FAST = {"replicates": 50, "draws": 20, "components": 1}


def make_survey(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    latent = 0.7 * rng.normal(size=(row_count, 1)) + 0.7 * rng.normal(size=(row_count, len(ITEMS)))
    return pd.DataFrame(np.digitize(latent, [-1.2, -0.4, 0.4, 1.2]) + 1.0, columns=ITEMS)


def mask_at_random(data, rate=0.2):
    return data.mask(np.random.default_rng(1).random(data.shape) < rate)


def mask_three_forms(data):
    return data.mask(np.arange(len(data))[:, None] % 3 == np.arange(len(ITEMS)) // 3)


def run_study(frames, analysis=None, **overrides):
    waves = {name: {"source": f"{name}.csv"} for name in frames}
    study = {"items": ITEMS, "scale": SCALE, "waves": waves, "analysis": FAST | (analysis or {})}
    return surveypca.run(study | overrides, frames)


@pytest.mark.parametrize(
    ("incomplete_count", "matrix", "expected_method", "expected_count"),
    [(60, "correlation", "partial", 540), (61, "covariance", "em", 600), (61, "spearman", "pairwise", 600)],
)
def test_auto_depends_on_proportion_complete(incomplete_count, matrix, expected_method, expected_count):
    data = make_survey()
    data.iloc[:incomplete_count, 0] = np.nan
    result = surveypca.pca(data, scale=SCALE, matrix=matrix, **FAST)
    assert (result.model.missing, result.respondents) == (expected_method, expected_count)


def test_em_fits_the_scored_rows():
    data = mask_at_random(make_survey(), 0.35)
    result = surveypca.pca(data, scale=SCALE, **FAST)
    assert result.respondents == result.scores["PC1"].count() == (data.count(axis=1) >= 4.5).sum() < 600
    assert result.scores["PC1"].mean() == pytest.approx(0, abs=1e-5)


def test_rejects_em_with_polychoric_matrix():
    with pytest.raises(surveypca.InputError, match="`em` estimates Pearson covariances"):
        surveypca.pca(make_survey(), scale=SCALE, matrix="polychoric", missing="em")


def test_alpha_is_unbiased_if_nonresponse_depends_on_other_answers():
    complete = make_survey(4000)
    data = complete.copy()
    is_extreme = (complete[ITEMS[:2]].mean(axis=1) - 3).abs() > 0.6
    data.loc[is_extreme, ITEMS[2:]] = mask_at_random(complete.loc[is_extreme, ITEMS[2:]], 0.3)

    def get_alpha(frame, **options):
        result = surveypca.pca(frame, scale=SCALE, subscales={"total": ITEMS}, **FAST, **options)
        return result.table("reliability")["value"].iloc[0]

    assert get_alpha(data) == pytest.approx(get_alpha(complete), abs=0.01)
    assert get_alpha(data, missing="listwise") < get_alpha(complete) - 0.05


@pytest.mark.parametrize("matrix", ["correlation", "polychoric"])
def test_three_form_design_recovers_loadings_and_change(matrix):
    complete = {"first": make_survey(1500), "second": make_survey(1500, seed=1)}
    expected = run_study(complete, {"matrix": matrix})
    result = run_study({name: mask_three_forms(data) for name, data in complete.items()}, {"matrix": matrix})
    np.testing.assert_allclose(result.loadings["PC1"], expected.loadings["PC1"], atol=0.05)
    assert result.table("loadings")["se"].notna().all()
    changes = [study.table("trend")["change"].iloc[-1] for study in (result, expected)]
    assert changes[0] == pytest.approx(changes[1], abs=0.03)


def test_pooled_baseline_uses_one_method():
    first, second = make_survey(), mask_at_random(make_survey(seed=1))
    first.iloc[:30, 0] = np.nan
    result = run_study({"first": first, "second": second}, baseline=["first", "second"])
    expected = surveypca.pca(pd.concat([first, second], ignore_index=True), scale=SCALE, **FAST)
    assert (result.model.missing, result.respondents) == ("em", expected.respondents)
    np.testing.assert_allclose(result.eigenvalues, expected.eigenvalues)


def test_replicate_weights_match_refitting_em():
    data, group_count = mask_at_random(make_survey()).assign(w=1.0), 20
    for index in range(group_count):
        data[f"w{index + 1}"] = (data.index % group_count != index) * group_count / (group_count - 1)
    options = {"scale": SCALE, **FAST}
    replicate_weights = {"columns": f"w1..w{group_count}", "type": "jk1"}
    result = surveypca.pca(data, ITEMS, weight="w", replicate_weights=replicate_weights, **options)
    refits = [
        surveypca.pca(data.loc[data.index % group_count != index, ITEMS], **options).eigenvalues["PC1"]
        for index in range(group_count)
    ]
    expected = np.sqrt(np.square(refits - result.eigenvalues["PC1"]).sum() * (1 - 1 / group_count))
    assert result.table("eigenvalues")["se"].iloc[0] == pytest.approx(expected, rel=0.02)


def test_item_with_few_responses_is_not_published():
    data = make_survey()
    data.iloc[9:, 0] = np.nan
    with pytest.raises(surveypca.InputError, match="fewer than 10 respondents answered `q1`"):
        validate_disclosure_risk(surveypca.pca(data, scale=SCALE, **FAST).results.waves["data"])


def test_stored_wave_keeps_em_diagnostics(tmp_path):
    wave = run_study({"main": mask_at_random(make_survey())}).results.waves["main"]
    paths = tmp_path / "rows.parquet", tmp_path / "clusters.parquet"
    save_wave(wave, *paths)
    assert load_wave(*paths).pearson_moments.em == wave.pearson_moments.em is not None


def test_score_treats_absent_columns_as_a_later_wave_does():
    later = make_survey(seed=1).drop(columns=ITEMS[:2])
    subscales = {"short": ITEMS[:3], "long": ITEMS[3:]}
    result = run_study({"first": make_survey(), "later": later}, subscales=subscales)
    scores = result.score(later)
    np.testing.assert_allclose(scores, result.scores.query("wave == 'later'")[scores.columns])
    assert scores["short"].isna().all() and scores["PC1"].notna().all()


def test_score_rejects_too_many_absent_columns():
    result = surveypca.pca(make_survey(), scale=SCALE, **FAST)
    with pytest.raises(surveypca.InputError, match=r"no column `q5`.* requires 50% of the 9 items"):
        result.score(make_survey()[ITEMS[:4]])


def test_saved_unweighted_model_has_weighted_baseline_mean(tmp_path):
    data = make_survey().assign(w=lambda frame: frame["q1"])
    run_study({"main": data}, {"weighted": False}, design={"weight": "w"}).save_model(tmp_path / "model.json")
    result = run_study({"main": data}, design={"weight": "w"}, baseline=str(tmp_path / "model.json"))
    assert result.table("trend")["change"].iloc[0] == pytest.approx(0, abs=1e-9)
