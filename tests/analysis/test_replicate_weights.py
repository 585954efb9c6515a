import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

from surveypca import InputError
from tests.analysis.studies import render_page, run_study
from tests.simulation.population import ITEMS, draw_sample

DATA = draw_sample("clustered", 1000, np.random.default_rng(0))  # two PSUs in each of 20 strata
PSU_SIGNS = np.where(DATA["psu"] < 20, 1, -1)[:, None]
HALF_SAMPLE_SIGNS = PSU_SIGNS * hadamard(32)[1:21][DATA["stratum"]]
REPLICATE_TYPES = {
    "jk2": (1 + PSU_SIGNS * np.eye(20)[DATA["stratum"]], {}, 1),
    "brr": (1 + HALF_SAMPLE_SIGNS, {}, 1 / 32),
    "fay": (1 + 0.7 * HALF_SAMPLE_SIGNS, {"rho": 0.3}, 1 / (32 * 0.7**2)),
    "sdr": (1 + 0.5 * HALF_SAMPLE_SIGNS, {}, 4 / 32),
    "jk1": (40 / 39 * (1 - np.eye(40)[DATA["psu"]]), {}, 39 / 40),
    "bootstrap": (1 + HALF_SAMPLE_SIGNS, {}, 1 / 31),
}


def add_replicate_weights(factors):
    names = [f"repwt{number:02}" for number in range(1, factors.shape[1] + 1)]
    return pd.concat([DATA, pd.DataFrame(factors * DATA[["w"]].to_numpy(), columns=names)], axis=1)


def run_with_replicates(factors, replicates, waves=("one",), **overrides):
    design = {"weight": "w", "replicates": replicates}
    return run_study({"design": design} | overrides, **dict.fromkeys(waves, add_replicate_weights(factors)))


def compute_replicate_se(statistic, factors, scale):
    weights = DATA["w"].to_numpy()
    return np.sqrt(
        scale
        * sum(
            (statistic(weights * replicate_factors) - statistic(weights)) ** 2
            for replicate_factors in factors.T
        )
    )


def compute_first_eigenvalue(weights):
    centred_responses = (DATA[ITEMS] - weights @ DATA[ITEMS] / weights.sum()).to_numpy()
    scatter = centred_responses.T * weights @ centred_responses
    return np.linalg.eigvalsh(scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter))))[-1]


@pytest.mark.parametrize("replicate_type", REPLICATE_TYPES)
def test_standard_errors_match_formula_of_each_replicate_type(replicate_type):
    factors, overrides, scale = REPLICATE_TYPES[replicate_type]
    result = run_with_replicates(
        factors, {"columns": f"repwt01..repwt{factors.shape[1]}", "type": replicate_type} | overrides
    )
    scores, row = result.score(DATA)["PC1"].to_numpy(), result.table("trend").iloc[0]
    assert row["se"] == pytest.approx(
        compute_replicate_se(lambda w: w @ scores / w.sum(), factors, scale), rel=1e-5
    )
    assert result.table("eigenvalues")["se"][0] == pytest.approx(
        compute_replicate_se(compute_first_eigenvalue, factors, scale), rel=1e-4
    )
    assert (row["upper"] - row["mean"]) / row["se"] == pytest.approx(
        2.0227 if replicate_type == "jk1" else 2.0860, abs=1e-3
    )


def test_accepts_negative_weights_and_degenerate_replicates():
    factors = np.hstack([1 + 1.5 * HALF_SAMPLE_SIGNS, np.ones((1000, 10))])
    result = run_with_replicates(factors, {"columns": "repwt*", "scale": 0.01})
    assert result.table("eigenvalues")["se"][0] == pytest.approx(
        compute_replicate_se(compute_first_eigenvalue, factors, 0.01), rel=1e-4
    )
    row = result.table("trend").iloc[0]
    assert (row["upper"] - row["mean"]) / row["se"] == pytest.approx(2.0860, abs=1e-3)


def test_replicate_weights_match_bootstrap_of_equivalent_design():
    overrides = {
        "group": "group",
        "regression": {"outcome": "PC2", "covariates": ["group"]},
        "quantiles": 3,
        "supplementary": ["q1"],
    }
    actual = run_with_replicates(
        REPLICATE_TYPES["fay"][0],
        {"columns": "repwt*", "type": "fay", "rho": 0.3},
        ("one", "two"),
        **overrides,
    )
    design = {"weight": "w", "strata": "stratum", "psu": "psu"}
    expected = run_study(overrides | {"design": design}, {"replicates": 3000}, one=DATA, two=DATA)
    for name in ("loadings", "trend", "contrasts", "regression", "quantiles", "supplementary"):
        assert_allclose(actual.table(name)["se"], expected.table(name)["se"], rtol=0.15, err_msg=name)
    second_wave_means = actual.table("trend").query("wave == 'two'")
    assert_allclose(second_wave_means["change_se"], np.sqrt(2) * second_wave_means["se"])
    assert "bootstrap" not in render_page(actual)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({}, r"has replicate weights(?s:.*)columns: repwt01\.\.repwt20(?s:.*)replicates: none"),
        ({"replicates": {"columns": "repwt01..repwt21", "type": "jk2"}}, "no column `repwt21`"),
        ({"replicates": {"columns": "other*", "type": "jk2"}}, "gives 0 columns"),
        ({"replicates": {"columns": "repwt*", "type": "fay"}}, "needs Fay's coefficient"),
        ({"replicates": {"columns": "repwt*", "type": "jk2"}, "psu": "psu"}, "one or the other"),
        (
            {"replicates": {"columns": ["q1", "q2"], "type": "jk2"}, "weight": "psu"},
            "must be a combined weight",
        ),
    ],
)
def test_rejects_unused_or_invalid_replicate_weights(design, message):
    with pytest.raises(InputError, match=message):
        run_study({"design": {"weight": "w"} | design}, one=add_replicate_weights(REPLICATE_TYPES["jk2"][0]))


def test_replicates_none_ignores_replicate_weights():
    result = run_with_replicates(REPLICATE_TYPES["jk2"][0], "none")
    assert_allclose(result.table("trend")["se"], run_study(one=DATA).table("trend")["se"])
