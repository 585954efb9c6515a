"""Simulate the coverage of outcomes, inequality, ranks and clustered regressions, and their tests' size.

python -m benchmarks.outcomes
"""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import surveypca
from benchmarks.harness import parse_sample_count, print_table, run_trials
from tests.simulation.population import DESIGNS, ITEMS, PSU_SIZE, SCALE, STRATUM_COUNT, simulate_responses

PSU_COUNT, POPULATION_PSU_COUNT = 80, 20_000
REGION_MEANS = np.linspace(-0.4, 0.4, 12)
STUDY = {
    "items": ITEMS,
    "scale": SCALE,
    "waves": {"one": {"source": "one"}},
    "analysis": {"components": 1, "replicates": 200, "draws": 20, "sensitivity": False},
}
OUTCOMES = {"common": "Proportion near 40%", "rare": "Proportion near 5%", "spending": "Lognormal mean"}


def draw_clustered_sample(psu_count, rng):
    """Draw PSUs that each lie in one region, with a PSU effect on the trait and on every outcome."""
    psu = np.arange(psu_count * PSU_SIZE) // PSU_SIZE
    region, stratum = psu % len(REGION_MEANS), psu % STRATUM_COUNT
    factors = rng.standard_normal((len(psu), 2)) + 0.35 * rng.standard_normal((psu_count, 2))[psu]
    factors[:, 0] += REGION_MEANS[region]
    propensity = 0.6 * factors[:, 0] + 0.5 * rng.standard_normal(psu_count)[psu]
    return simulate_responses(factors, rng.lognormal(0, 0.4, len(psu)), rng).assign(
        psu=psu,
        stratum=stratum,
        region=region,
        common=(rng.random(len(psu)) < expit(propensity - 0.4)).astype(int),
        rare=(rng.random(len(psu)) < expit(propensity - 3.2)).astype(int),
        spending=rng.lognormal(0.5 * propensity, 0.7),
        unrelated=rng.choice(list("xyz"), psu_count)[
            np.where(rng.random(len(psu)) < 0.3, psu, rng.permutation(psu))
        ],
        noise=rng.choice(list("abcd"), len(psu)),
    )


@cache
def compute_population_values():
    """Return the truth on the population's own first component, computed without the package."""
    data = draw_clustered_sample(POPULATION_PSU_COUNT, np.random.default_rng(10**6))
    z = (data[ITEMS] - data[ITEMS].mean()) / data[ITEMS].std()
    scores = z @ np.abs(np.linalg.eigh(z.corr())[1][:, -1])
    outcomes = data[list(OUTCOMES)]
    covariances = outcomes.apply(scores.rank(pct=True).cov)
    return {
        "means": outcomes.groupby(pd.qcut(scores, 5, labels=False)).mean(),
        "concentration": 2 * covariances / outcomes.mean(),
        "erreygers": 8 * covariances,
        "ranks": scores.groupby(data["region"]).mean().rank(ascending=False),
    }


def compute_coverage(rows, truth, prefix=""):
    truth = np.asarray(truth)
    return ((rows[f"{prefix}lower"] <= truth) & (truth <= rows[f"{prefix}upper"])).mean()


def run_survey_trial(seed):
    truth = compute_population_values()
    settings = {
        "design": DESIGNS["clustered"],
        "group": "region",
        "quantiles": 5,
        "outcomes": [
            *({"column": name, "by": ["quantile", "noise"], "inequality": True} for name in OUTCOMES),
            {"column": "unrelated", "by": "quantile"},
        ],
        "regression": {"outcome": "spending", "covariates": ["noise"]},
    }
    result = surveypca.run(STUDY | settings, draw_clustered_sample(PSU_COUNT, np.random.default_rng(seed)))
    means, indices, tests = map(result.table, ("outcomes", "inequality", "outcome_tests"))
    rates = {}
    for name, label in OUTCOMES.items():
        rates[f"{label}, by quintile: covers"] = compute_coverage(
            means.query("outcome == @name and by == 'quantile'"), truth["means"][name]
        )
        for statistic, rows in indices.query("outcome == @name").groupby("statistic"):
            rates[f"{label}, {statistic}: covers"] = compute_coverage(rows, truth[statistic][name])
    ranks = result.table("trend").query("grouping == 'region' and component == 'PC1'")
    return rates | {
        "Ranks of 12 regions: covers": compute_coverage(ranks, truth["ranks"], "rank_"),
        "Test of means, under the null: rejects": (tests.query("by == 'noise'")["p"] < 0.05).mean(),
        "Test of categories, under the null: rejects": tests["p"].iloc[-1] < 0.05,
        "Joint Wald test, under the null: rejects": result.table("regression_tests")["p"].item() < 0.05,
    }


def run_country_trial(seed):
    """Regress an outcome with country effects on a country-level covariate whose true slope is zero."""
    rng, rates = np.random.default_rng(seed), {}
    for country_count in (10, 29):
        country = np.arange(country_count).repeat(60)
        data = simulate_responses(rng.standard_normal((len(country), 2)), 1, rng).assign(
            country=country,
            gdp=rng.lognormal(0, 0.5, country_count)[country],
            y=rng.normal(0, 0.5, country_count)[country] + rng.standard_normal(len(country)),
        )
        models = [{"outcome": "y", "covariates": ["gdp"], "cluster": cluster} for cluster in (None, "none")]
        table = surveypca.run(STUDY | {"group": "country", "regression": models}, data).table("regression")
        for number, label in enumerate(("by default", "with `cluster: none`"), 1):  # noqa: B007
            rows = table.query("term == 'gdp' and regression == @number")
            rates[f"Covariate of {country_count} countries, {label}: covers"] = compute_coverage(rows, 0)
    return rates


if __name__ == "__main__":
    sample_count = parse_sample_count(300)
    rates = pd.concat(
        [
            pd.DataFrame(run_trials(trial, sample_count)).mean()
            for trial in (run_survey_trial, run_country_trial)
        ]
    )
    print_table(["Quantity", "%"], ([name, f"{100 * rate:.1f}"] for name, rate in rates.items()))
