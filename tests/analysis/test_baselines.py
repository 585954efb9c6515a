import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import surveypca
from tests.helpers import FAST_ANALYSIS, make_survey, run_in_memory
from tests.simulation.population import ITEMS, SCALE

WAVES = {
    "one": {"source": "one.csv"},
    "2024 / spring": {"source": "two.csv"},
    "three": {"source": "three.csv"},
}


@pytest.fixture
def wave_frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [make_survey(200 + 100 * seed, seed) for seed in range(3)]
    for frame, wave in zip(frames, WAVES.values(), strict=True):
        frame.to_csv(tmp_path / wave["source"], index=False)
    return frames


def test_named_pooled_and_saved_baselines_match_api(tmp_path, wave_frames):
    pooled_responses = np.vstack([frame[ITEMS] for frame in wave_frames[:2]])
    pooled = surveypca.pca(
        wave_frames[0][ITEMS]
        .reindex(range(len(pooled_responses)))
        .assign(**dict(zip(ITEMS, pooled_responses.T, strict=True))),
        scale=SCALE,
        **FAST_ANALYSIS,
    )
    named = surveypca.pca(wave_frames[1], ITEMS, scale=SCALE, **FAST_ANALYSIS)
    named.save_model(tmp_path / "published.json")
    studies = [
        run_in_memory(waves=WAVES, baseline="2024 / spring"),
        run_in_memory(waves=WAVES, baseline=["one", "2024 / spring"]),
        run_in_memory(items=ITEMS[::-1], waves={"three": WAVES["three"]}, baseline="published.json"),
    ]
    for study, result in zip(studies, (named, pooled, named), strict=True):
        last = study.table("trend").query("wave == 'three' and component == 'PC1'").iloc[0]
        assert_allclose(
            last[["mean", "change"]].astype(float), result.score(wave_frames[2])["PC1"].mean(), atol=1e-10
        )
        assert last["change_se"] == pytest.approx(np.sqrt(1 / 400 + 1 / result.respondents), rel=0.25)
    assert_allclose(studies[0].score(wave_frames[2]), named.score(wave_frames[2]), atol=1e-10)
    assert_allclose(
        studies[0].table("loadings").query("wave == '2024 / spring'")["se"],
        named.table("loadings")["se"],
        atol=1e-6,
    )


def test_saved_model_rejects_different_coding(tmp_path, wave_frames):
    surveypca.pca(wave_frames[0], ITEMS, scale=SCALE, **FAST_ANALYSIS).save_model(tmp_path / "published.json")
    with pytest.raises(surveypca.InputError, match="the model has `q1` on the scale 1–5"):
        run_in_memory(scale={"range": [1, 7]}, baseline="published.json")


def test_listwise_error_suggests_common_items(tmp_path, wave_frames):
    wave_frames[2].drop(columns="q8").to_csv(tmp_path / "three.csv", index=False)
    with pytest.raises(surveypca.InputError, match=r"items: \[q1, q2, q3, q4, q5, q6, q7\]$"):
        run_in_memory(
            waves={"one": WAVES["one"], "three": WAVES["three"] | {"lacks": "q8"}},
            analysis={"missing": "listwise"},
        )


def test_a_pooled_panel_finds_no_component_in_noise(tmp_path, wave_frames):
    rng = np.random.default_rng(0)
    stable_traits = rng.standard_normal((300, len(ITEMS)))
    for wave in WAVES.values():
        responses = pd.DataFrame(
            stable_traits + 0.3 * rng.standard_normal(stable_traits.shape), columns=ITEMS
        )
        responses.to_csv(tmp_path / wave["source"], index_label="id")
    study = run_in_memory(waves=WAVES, baseline=list(WAVES), scale={"continuous": True}, id="id", panel=True)
    assert study.model.retained == 0


def test_reversed_value_labels_require_reverse_coding(tmp_path, wave_frames):
    for name, responses, endpoints in (
        ("a", wave_frames[0][ITEMS], (1, 5)),
        ("b", 6 - wave_frames[0][ITEMS], (5, 1)),
    ):
        labels = {item: dict(zip(endpoints, ("Disagree", "Agree"), strict=True)) for item in ITEMS}
        pyreadstat.write_sav(responses, tmp_path / f"{name}.sav", variable_value_labels=labels)
    with pytest.raises(surveypca.InputError, match='"agree" is 1 here, but 5'):
        run_in_memory(waves={"a": {"source": "a.sav"}, "b": {"source": "b.sav"}}).table("trend")
    corrected_study = run_in_memory(
        waves={"a": {"source": "a.sav"}, "b": {"source": "b.sav", "reverse": ITEMS}}
    )
    assert_allclose(corrected_study.table("trend")["change"], 0, atol=1e-10)


def test_warns_when_waves_share_no_respondent_or_group(tmp_path, wave_frames):
    wave_frames[2].assign(id=wave_frames[2]["id"] + 1000, group="x").to_csv(
        tmp_path / "three.csv", index=False
    )
    study = run_in_memory(waves=WAVES, id="id", panel=True, group="group")
    checks = study.table("checks").query("check in ('groups', 'panel')")
    assert checks[["wave", "verdict"]].to_numpy().tolist() == [["three", "warn"]] * 2
