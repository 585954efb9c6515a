"""Simulate the type I error and power of the confirmatory models and of the invariance tests.

python -m benchmarks.confirmatory_errors
"""

from functools import partial

import numpy as np

from benchmarks.harness import parse_sample_count, print_table, run_trials
from surveypca.stats.confirmatory.estimation import fit_factor_model
from surveypca.stats.confirmatory.fit_indices import ALPHA, compute_difference_test, compute_fit_indices
from surveypca.stats.confirmatory.invariance import fit_invariance_models, search_partial_invariance
from surveypca.stats.confirmatory.sample_statistics import (
    build_least_squares,
    build_likelihood,
    estimate_available_moments,
)
from surveypca.stats.confirmatory.structure import FactorStructure
from tests.simulation.factor_items import PATTERN, simulate_two_groups

STRUCTURE = FactorStructure(PATTERN)
DESIGNS = {
    "Simple random": {"design": "simple"},
    "100 PSUs, which groups share": {"design": "crossed"},
    "100 PSUs, each in one group": {"design": "nested"},
    "30 PSUs, which groups share": {"design": "crossed", "psu_count": 30},
    "30 PSUs, each in one group": {"design": "nested", "psu_count": 30},
    "Panel of two waves": {"design": "panel"},
}
HEADER = ["Design", "ML χ²", "WLSMV χ²", "Metric Δχ²", "Scalar Δχ²", "Any parameter named", "Shift named"]


def fit_groups(sample, is_second):
    moments = [estimate_available_moments(sample.select_rows(mask)) for mask in (~is_second, is_second)]
    return fit_invariance_models(build_likelihood(moments), STRUCTURE)


def run_trial(options, seed):
    sample, is_second = simulate_two_groups(seed, **options)
    discrepancies = (
        build_likelihood([estimate_available_moments(sample)]),
        build_least_squares(sample, np.ones(len(PATTERN), bool)),
    )
    fits = fit_groups(sample, is_second)
    item = seed % len(PATTERN)
    shifted = search_partial_invariance(fit_groups(*simulate_two_groups(seed, shifted_item=item, **options)))[
        "scalar"
    ]
    named_items = [STRUCTURE.parameter_items[test.parameter] for test in (*shifted.freed, *shifted.flagged)]
    return [
        *(
            compute_fit_indices(fit_factor_model(discrepancy, STRUCTURE)).p < ALPHA
            for discrepancy in discrepancies
        ),
        compute_difference_test(fits["metric"], fits["configural"]).p < ALPHA,
        compute_difference_test(fits["scalar"], fits["metric"]).p < ALPHA,
        any(
            search.is_rejected or search.freed or search.flagged
            for search in search_partial_invariance(fits).values()
        ),
        named_items[:1] == [item],
    ]


def main():
    sample_count = parse_sample_count(300)
    rates = {
        label: np.mean(run_trials(partial(run_trial, options), sample_count), axis=0)
        for label, options in DESIGNS.items()
    }
    print_table(HEADER, ([label, *(f"{rate:.1%}" for rate in row)] for label, row in rates.items()))


if __name__ == "__main__":
    main()
