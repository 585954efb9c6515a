"""Simulate EM's interval coverage and parallel analysis, and time it.  python -m benchmarks.missing_data"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import surveypca
from benchmarks.harness import COMMAND, measure_command, parse_sample_count, print_table, run_trials
from tests.simulation import coverage
from tests.simulation.coverage import CoverageCase, fit_population, run_coverage_trial
from tests.simulation.population import DESIGNS

CASES = [
    CoverageCase("three factors at .3", n, 3, "oblimin", "minres", design=design, nonresponse=nonresponse)
    for nonresponse in ("MCAR", "MAR")
    for design, n in (("weighted", 1_000), ("clustered", 1_500))
] + [CoverageCase("eight skewed items", 1_000, 2, design="weighted", nonresponse="MAR")]
NULL_CASES = [("weighted", 1_000, 20), ("clustered", 1_000, 20), ("simple", 200, 20)]
STATISTICS = ["eigenvalues", "loadings", "alpha", "omega"]


def simulate_items(loading, item_count, design, n, rng):
    thresholds = coverage.SYMMETRIC_THRESHOLDS
    return coverage.simulate_factor_model([loading], item_count, 0, thresholds, design, n, rng)


def summarize_coverage(case, sample_count):
    trials = run_trials(partial(run_coverage_trial, case, fit_population(case, 200_000)), sample_count)
    rates = [
        f"{100 * np.concatenate([trial[name] for trial in trials]).mean():.1f}" if name in trials[0] else ""
        for name in STATISTICS
    ]
    return [case.population, case.nonresponse, case.design, case.n, *rates]


def count_null_components(design, n, item_count, seed):
    rng = np.random.default_rng(seed)
    data = coverage.mask_responses(simulate_items(0, item_count, design, n, rng), "MCAR", rng)
    items = list(data.filter(regex="^q"))
    return surveypca.pca(
        data, items, scale={"range": [1, 5]}, draws=200, seed=seed, **DESIGNS[design]
    ).retained


def time_run(missing_rate):
    """Return the wall time of the command, and the CPU time of the analysis in memory, on 50,000 × 40."""
    rng = np.random.default_rng(0)
    data = simulate_items(0.7, 40, "simple", 50_000, rng).filter(regex="^q").astype("Int8")
    data = data.mask(rng.random(data.shape) < missing_rate)
    start_time = time.process_time()
    surveypca.pca(data, scale={"range": [1, 5]}).summary()
    cpu_time = time.process_time() - start_time
    with tempfile.TemporaryDirectory() as directory:
        data.to_csv(Path(directory, "data.csv"), index=False)
        study = f"items: {list(data)}\nscale: {{range: [1, 5]}}\nwaves: {{main: {{source: data.csv}}}}\n"
        Path(directory, "study.yaml").write_text(study, encoding="utf-8")
        wall_time = measure_command([*COMMAND, "run", "study.yaml"], directory)[0]
    return [f"{missing_rate:.0%}", f"{wall_time:.1f}", f"{cpu_time:.1f}"]


if __name__ == "__main__":
    sample_count = parse_sample_count(150)
    print_table(
        ["Population", "Nonresponse", "Design", "n", *map(str.capitalize, STATISTICS)],
        (summarize_coverage(case, sample_count) for case in CASES),
    )
    print_table(
        ["Design", "n", "Items", "Retains a component"],
        (
            [
                *case,
                f"{np.mean(np.array(run_trials(partial(count_null_components, *case), 2 * sample_count)) > 0):.1%}",
            ]
            for case in NULL_CASES
        ),
    )
    print_table(["Missing", "Command, s", "In memory, CPU s"], map(time_run, (0, 0.1)))
