"""The primary test, and the agreement of sentences, tables and sensitivity verdicts."""

import numpy as np
import pandas as pd
import pytest

from tests.analysis.studies import get_findings, run_study

ROW_COUNT = 500
ITEMS = [f"q{index}" for index in range(9)]


def simulate_baseline():
    rng = np.random.default_rng(0)
    factors = np.repeat(rng.standard_normal((ROW_COUNT, 3)) * [2, 1.3, 0.9], 3, axis=1)
    return pd.DataFrame(factors + rng.standard_normal((ROW_COUNT, 9)), columns=ITEMS)


def run_three_components(group=(), **waves):
    overrides = {"items": ITEMS, "scale": {"continuous": True}, "design": {}, "group": list(group)}
    return run_study(overrides, {"components": 3, "replicates": 2000, "sensitivity": True}, **waves)


def shift_component(data, component, z_score):
    """Return `data` with the mean of `component` raised by `z_score` standard errors of a difference."""
    loadings = run_three_components(one=data).loadings[component]
    return data + loadings * data.std() * z_score * np.sqrt(2 / ROW_COUNT)


def test_first_component_is_not_adjusted_for_the_other_components():
    data = simulate_baseline()
    result = run_three_components(before=data, after=shift_component(data, "PC1", -2.15))
    row = result.table("trend").query("wave == 'after' and component == 'PC1'").iloc[0]
    assert 0.025 < row["change_p"] == row["change_p_holm"] < 0.05
    assert "PC1 fell by 0.14 SD" in get_findings(result)


def test_first_component_is_the_primary_test_of_group_differences():
    data = simulate_baseline()
    groups = pd.concat([data.assign(g="x"), shift_component(data, "PC1", 2.15).assign(g="y")])
    result = run_three_components(["g"], one=groups)
    for table_name in ("group_variance", "contrasts"):
        row = result.table(table_name).iloc[0]
        assert 0.02 < row["p"] == row["p_holm"] < 0.05
    assert "PC1 is highest for y" in get_findings(result)


def test_headline_explains_an_interval_that_excludes_zero_without_significance():
    data = simulate_baseline()
    result = run_three_components(before=data, after=shift_component(data, "PC2", 2.1))
    row = result.table("trend").query("wave == 'after' and component == 'PC2'").iloc[0]
    assert row["change_p_holm"] == pytest.approx(2 * row["change_p"])
    assert "The 95% interval excludes zero for PC2 (p = .0" in get_findings(result)
    assert "PC2 rose" not in get_findings(result)


def test_sensitivity_verdict_uses_the_adjusted_p_value():
    data = simulate_baseline().assign(w=1.0)
    after = data.assign(w=np.exp(0.135 * run_three_components(one=data[ITEMS]).score(data)["PC2"]))
    overrides = {"items": ITEMS, "scale": {"continuous": True}}
    analysis = {"components": 3, "replicates": 2000, "sensitivity": True}
    result = run_study(overrides, analysis, before=data, after=after)
    row = result.table("trend").query("wave == 'after' and component == 'PC2'").iloc[0]
    assert row["change_p"] < 0.05 < row["change_p_holm"]
    variant = result.table("robustness").query("component == 'PC2' and variant == 'unweighted'").iloc[0]
    assert variant["value"] == pytest.approx(0, abs=0.005)
    assert variant["holds"]
