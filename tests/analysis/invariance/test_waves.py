import numpy as np
import pytest

from surveypca.datasets import simulate_weights
from tests.analysis.studies import get_findings, run_study
from tests.helpers import make_survey
from tests.simulation.population import ITEMS, draw_sample, simulate_responses

FIRST_WAVE, SECOND_WAVE = make_survey(1000, 1), make_survey(1000, 2)
PANEL_SETTINGS = {"id": "id", "panel": True}


def get_overall_row(result):
    return result.table("drift").iloc[0]


def get_change_row(result, component="PC1"):
    return result.table("trend").query("wave == 'after' and group == '' and component == @component").iloc[0]


@pytest.mark.parametrize(
    ("replaced_columns", "expected_status", "expected_message", "expected_items"),
    [
        ({}, "ok", "", []),
        ({"q3": 6 - SECOND_WAVE["q3"]}, "fail", "looks reversed in after", ["q3"]),
        ({item: 6 - SECOND_WAVE[item] for item in ITEMS}, "fail", "the whole scale looks reversed", []),
        ({"q4": SECOND_WAVE["q4"].to_numpy()[::-1]}, "fail", "looks unrelated", ["q4"]),
        ({"q1": SECOND_WAVE["q2"], "q2": SECOND_WAVE["q1"]}, "fail", "look swapped", ["q1", "q2"]),
    ],
)
def test_reports_cause_and_items_of_coding_errors(
    replaced_columns, expected_status, expected_message, expected_items
):
    summary = get_overall_row(run_study(before=FIRST_WAVE, after=SECOND_WAVE.assign(**replaced_columns)))
    assert summary["verdict"] == expected_status
    assert expected_message in summary["sentence"]
    assert [item for item in ITEMS if f"`{item}`" in summary["sentence"]] == expected_items


def simulate_three_factors(seed, shift=0):
    """Simulate continuous items on three orthogonal factors, with item `b1` shifted by `shift` SDs."""
    rng = np.random.default_rng(seed)
    responses = np.repeat(rng.standard_normal((3000, 3)) * [1.3, 1.1, 0.9], 4, axis=1) + rng.standard_normal(
        (3000, 12)
    )
    data = make_survey(3000)[["w"]].assign(
        **dict(
            zip([f"{prefix}{number}" for prefix in "abc" for number in range(4)], responses.T, strict=True)
        )
    )
    return data.assign(b1=data["b1"] + shift * data["b1"].std())


@pytest.mark.parametrize("is_reverse_coded", [False, True])
def test_dif_item_flags_only_its_component(is_reverse_coded):
    first_wave, second_wave = simulate_three_factors(0), simulate_three_factors(1, shift=0.6)
    items = {name: {"reverse": is_reverse_coded and name == "b1"} for name in first_wave.columns[1:]}
    result = run_study(
        {"items": items, "scale": {"continuous": True}},
        {"rotation": "varimax"},
        before=first_wave,
        after=second_wave,
    )
    assert (get_overall_row(result)["verdict"], get_overall_row(result)["cause"]) == ("warn", "shifted")
    assert [get_change_row(result, name)["comparable"] for name in ("RC1", "RC2", "RC3")] == [
        "ok",
        "warn",
        "ok",
    ]
    change_row = get_change_row(result, "RC2")
    assert change_row["change"] > 0.12
    assert abs(change_row["change_without"]) < 2.5 * change_row["change_without_se"]
    shift_row = result.table("drift").query("item == 'b1' and check == 'shift'").iloc[0]
    assert shift_row["value"] == pytest.approx(-0.6 if is_reverse_coded else 0.6, abs=0.1)
    assert (
        f"{abs(shift_row['value']):.2f} SD {'lower' if is_reverse_coded else 'higher'}"
        in shift_row["sentence"]
    )
    assert "comparable only with reservations. Noninvariance affects" in get_findings(result)
    assert "coding" not in get_findings(result)


def test_reports_dominant_item_only_if_it_dominates_the_change():
    rng = np.random.default_rng(0)
    uniformly_shifted_wave = simulate_responses(
        rng.standard_normal((1000, 2)) + np.array([0.5, 0]), np.ones(1000), rng
    )
    findings_text = get_findings(run_study(before=FIRST_WAVE, after=uniformly_shifted_wave))
    assert "PC1 rose by" in findings_text
    assert "led by" not in findings_text
    assert "led by “q3”" in get_findings(
        run_study(before=FIRST_WAVE, after=FIRST_WAVE.assign(q3=np.minimum(FIRST_WAVE["q3"] + 2, 5)))
    )


def test_significant_but_negligible_dif_is_not_flagged():
    first_wave, second_wave = make_survey(60_000, 1), make_survey(60_000, 2)
    second_wave.loc[::10, "q3"] = np.minimum(second_wave["q3"][::10] + 1, 5)
    table = run_study(before=first_wave, after=second_wave).table("drift")
    assert table.query("item == 'q3' and check == 'shift'")["p"].item() < 1e-6
    assert set(table["verdict"]) == {"ok"}


def test_panel_change_has_paired_standard_error():
    rng = np.random.default_rng(0)
    factors, weights = rng.standard_normal((1000, 2)), simulate_weights(1000, 1.6, rng)
    first_wave = simulate_responses(factors, weights, rng, id=np.arange(1000))
    second_wave = simulate_responses(
        0.8 * factors + 0.6 * rng.standard_normal((1000, 2)), weights, rng, id=np.arange(1000)
    )
    second_wave = second_wave.sample(frac=0.85, random_state=rng)
    paired_change, unpaired_change = (
        get_change_row(run_study(overrides, {"replicates": 1000}, before=first_wave, after=second_wave))
        for overrides in (PANEL_SETTINGS, {})
    )
    assert paired_change["change"] == pytest.approx(unpaired_change["change"])
    # Scores correlate about .7 between the waves, and panel retention is 85%.
    assert paired_change["change_se"] / unpaired_change["change_se"] == pytest.approx(
        np.sqrt(1 - 0.7 * 0.92), abs=0.06
    )


def test_repeated_psus_are_detected_and_can_be_paired():
    rng = np.random.default_rng(0)
    psu, psu_effects = np.arange(2000) // 25, 0.6 * rng.standard_normal((80, 2))

    def simulate_wave(effects):
        return simulate_responses(
            effects[psu] + 0.8 * rng.standard_normal((2000, 2)), np.ones(2000), rng, psu=psu
        )

    waves, design = (
        {"before": simulate_wave(psu_effects), "after": simulate_wave(psu_effects)},
        {"weight": "w", "psu": "psu"},
    )
    unpaired_result = run_study({"design": design}, {"replicates": 1000}, **waves)
    paired_result = run_study({"design": design | {"psus_recur": True}}, {"replicates": 1000}, **waves)
    assert "psus_recur" in set(unpaired_result.table("checks")["check"]) - set(
        paired_result.table("checks")["check"]
    )
    means = [unpaired_result.score(wave_data)["PC1"].groupby(psu).mean() for wave_data in waves.values()]
    assert get_change_row(paired_result)["change_se"] == pytest.approx(
        (means[1] - means[0]).std() / np.sqrt(80), rel=0.08
    )
    assert get_change_row(unpaired_result)["change_se"] > 2 * get_change_row(paired_result)["change_se"]
    new_psu_result = run_study(
        {"design": design}, before=waves["before"], after=simulate_wave(rng.permutation(psu_effects))
    )
    assert "psus_recur" not in set(new_psu_result.table("checks")["check"])


def test_item_nonresponse_biases_trend_only_under_listwise_deletion():
    rng, complete_data = np.random.default_rng(0), draw_sample("simple", 4000, np.random.default_rng(1))
    low_score_mask = complete_data[ITEMS].sum(axis=1).rank(pct=True).to_numpy() < 0.3
    incomplete_data = complete_data.assign(
        **complete_data[ITEMS].mask(rng.random((4000, 8)) < 0.047 * low_score_mask[:, None])
    )
    default_result, listwise_result = (
        run_study({}, {"sensitivity": True} | analysis, before=complete_data, after=incomplete_data)
        for analysis in ({}, {"missing": "listwise"})
    )
    assert abs(get_change_row(default_result)["change"]) < 0.01
    assert get_change_row(default_result)["respondents"] == 4000
    assert get_change_row(listwise_result)["change_p"] < 0.001
    assert "depends on the analysis: with pairwise deletion" in get_findings(listwise_result)


def test_change_under_each_variant_matches_a_refit():
    waves = {"before": FIRST_WAVE.copy(), "after": SECOND_WAVE.copy()}
    # Disclosure control leaves the means unchanged if fewer than 10 straight-liners are dropped.
    waves["before"].loc[:11, ITEMS], waves["after"].loc[:29, ITEMS] = 2, 5
    result = run_study({}, {"sensitivity": True}, **waves)
    rows = (
        result.table("robustness")
        .query("wave == 'after' and component == 'PC1'")
        .set_index("variant")["value"]
    )
    for variant, overrides, analysis in (
        ("unweighted", {"design": {}}, {}),
        ("outliers dropped", {"cleaning": {"outliers": "drop"}}, {}),
        ("straight-liners dropped", {"cleaning": {"straight_liners": "drop"}}, {}),
        ("polychoric matrix", {}, {"matrix": "polychoric"}),
    ):
        refit = get_change_row(run_study(overrides, analysis, **waves))
        assert rows[variant] == pytest.approx(refit["change"], abs=0.02 if "outliers" in variant else 0.0051)
