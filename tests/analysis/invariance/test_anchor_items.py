"""DIF tests and partial-invariance estimates, on synthetic data with known DIF."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.analysis.studies import get_findings, render_page, run_study


def simulate_factors(item_counts, row_count, seed, latent_shift=0):
    """Simulate unit-variance items a0, a1, …, b0, … that load .8 on factors that correlate .3."""
    rng, factor_count = np.random.default_rng(seed), len(item_counts)
    factors = rng.multivariate_normal(np.zeros(factor_count), 0.3 + 0.7 * np.eye(factor_count), row_count)
    responses = 0.8 * np.repeat(factors + latent_shift, item_counts, axis=1)
    names = [f"{'abcd'[factor]}{index}" for factor, count in enumerate(item_counts) for index in range(count)]
    return pd.DataFrame(responses + 0.6 * rng.standard_normal(responses.shape), columns=names)


def run_rotated_study(component_count, group=(), **waves):
    items = [name for name in next(iter(waves.values())) if name != "g"]
    overrides = {"items": items, "scale": {"continuous": True}, "design": {}, "group": list(group)}
    return run_study(overrides, {"components": component_count, "rotation": "oblimin"}, **waves)


def get_component(result, item):
    return result.loadings.filter(like="RC").loc[item].abs().idxmax()


def test_two_item_factor_with_dif_flags_both_items_and_replaces_neither():
    after = simulate_factors([4, 2, 2], 3000, 1)
    result = run_rotated_study(
        3, before=simulate_factors([4, 2, 2], 3000, 0), after=after.assign(b0=after["b0"] + 0.5)
    )
    shifts = result.table("drift").query("check == 'shift'").set_index("item")
    assert_allclose(shifts["value"], [0, 0, 0, 0, 0.5, -0.5, 0, 0], atol=0.08)
    assert list(shifts.query("verdict != 'ok'").index) == ["b0", "b1"]
    trend = result.table("trend").query("wave == 'after'").set_index("component")
    affected_row, unaffected_row = (trend.loc[get_component(result, item)] for item in ("b0", "a0"))
    assert (affected_row["comparable"], unaffected_row["comparable"]) == ("warn", "ok")
    assert np.isnan(affected_row["change_without"])
    assert "Too few anchor items are left" in get_findings(result)


def test_item_alone_on_its_factor_is_not_tested():
    after = simulate_factors([4, 1], 2000, 1, latent_shift=[0, 0.8])
    result = run_rotated_study(2, before=simulate_factors([4, 1], 2000, 0), after=after)
    rows = result.table("drift").query("item == 'b0' and check in ('shift', 'loading')")
    assert rows["value"].isna().all()
    assert set(result.table("drift")["verdict"]) == {"ok"}
    assert "DIF cannot be tested without anchor items" in render_page(result)


@pytest.mark.parametrize("item_counts", [[6, 4], [3, 3], [2, 2]])
def test_two_groups_report_one_shift_with_opposite_signs(item_counts):
    focal_group = simulate_factors(item_counts, 2000, 1, latent_shift=[0.5, -0.5])
    focal_group["a0"] += 0.32
    data = pd.concat([simulate_factors(item_counts, 6000, 0).assign(g="x"), focal_group.assign(g="y")])
    shifts = (
        run_rotated_study(2, ["g"], one=data)
        .table("group_drift")
        .query("check == 'shift'")
        .pivot(index="item", columns="group", values="value")
    )
    assert_allclose(shifts["x"], -shifts["y"])
    assert shifts.loc["a0", "y"] == pytest.approx(0.32 / data["a0"].std(), abs=0.06)


def test_change_without_has_the_standard_error_of_the_anchor_items():
    before, after = simulate_factors([6], 1000, 0), simulate_factors([6], 1000, 1)
    after[["a0", "a1"]] *= -1
    overrides = {"items": list(before), "scale": {"continuous": True}, "design": {}}
    result = run_study(overrides, {"components": 1, "replicates": 1000}, before=before, after=after)
    row = result.table("trend").query("wave == 'after' and component == 'PC1'").iloc[0]
    # The mean of four anchors has variance .64 + .36/4, and that of all six items .64 + .36/6.
    assert row["change_without_se"] == pytest.approx(np.sqrt(2 / 1000 * 0.73 / 0.70), rel=0.06)
    assert row["change_without_lower"] < 0 < row["change_without_upper"]
