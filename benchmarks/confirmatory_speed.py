"""Time the three invariance models of the European Social Survey's 29 countries, here and in lavaan.

python -m benchmarks.confirmatory_speed
"""

import shutil
import subprocess

import numpy as np

import surveypca
from benchmarks.harness import print_table, time_function
from surveypca.analysis.confirmatory.invariance import run_invariance_tests, split_by_group
from surveypca.analysis.confirmatory.specification import build_specification
from tests.helpers import SHARED

DATA_PATH = SHARED / "ess9.RData"
SUBSCALES = {
    "social": ["can.trust.people", "people.try.fair"],
    "institutional": ["trust.legal.sys", "trust.police"],
    "wellbeing": ["life.satisfaction", "happy"],
}
R_PROGRAM = """
suppressMessages(library(lavaan)); arguments <- commandArgs(TRUE)
data <- as.data.frame(get(load(arguments[1]))); data <- na.omit(data[c(lavNames(lavaanify(arguments[2])), "country")])
duration <- system.time(chi2 <- sapply(list("", "loadings", c("loadings", "intercepts")), function(equal) {
  fit <- suppressWarnings(cfa(arguments[2], data, group = "country", group.equal = equal, estimator = "MLM"))
  fitMeasures(fit, c("chisq.scaled", "cfi.robust", "rmsea.robust", "srmr"))[1]
}))
cat(duration[["elapsed"]], chi2)
"""


def main():
    items = [item for subscale_items in SUBSCALES.values() for item in subscale_items]
    study = {
        "items": items,
        "scale": {"range": [0, 10]},
        "group": "country",
        "waves": {"2018": {"source": str(DATA_PATH)}},
        "analysis": {"missing": "listwise"},
    }
    wave = surveypca.run(study).results.waves["2018"]
    specification = build_specification(
        {name: dict.fromkeys(keys, 1) for name, keys in SUBSCALES.items()}, items
    )

    def run_tests():
        samples = split_by_group(wave, specification, "country")
        return run_invariance_tests(
            samples, specification, "correlated", "listwise", ("2018", "country")
        ).invariance

    seconds, table = time_function(5, run_tests)
    rows = [
        [
            "surveypca, with the search for partial invariance",
            seconds,
            table.query("statistic == 'chi2_scaled'")["value"][:3],
        ]
    ]
    if shutil.which("Rscript"):
        syntax = "; ".join(f"{name} =~ {' + '.join(keys)}" for name, keys in SUBSCALES.items())
        output = subprocess.check_output(["Rscript", "-e", R_PROGRAM, DATA_PATH, syntax], text=True)
        lavaan_seconds, *chi2 = np.array(output.split(), float)
        rows.append(["lavaan", lavaan_seconds, chi2])
    print_table(
        ["Program", "Seconds", "Relative time", "Scaled χ²"],
        (
            [name, f"{value:.2f}", f"{value / seconds:.0f}×", ", ".join(f"{x:.1f}" for x in chi2)]
            for name, value, chi2 in rows
        ),
    )


if __name__ == "__main__":
    main()
