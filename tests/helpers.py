import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import surveypca
from surveypca.archive.relocate_study import to_yaml
from surveypca.config.load import parse_study
from surveypca.config.read_requests import build_wave_requests
from surveypca.config.wave_spec import build_wave_spec
from surveypca.io.sources import read_source
from surveypca.preprocessing.clean import clean_wave
from tests.simulation.population import ITEMS, SCALE, draw_sample

ROOT = Path(__file__).parents[1]
SNAKEFILE = ROOT / "workflow/surveypca/Snakefile"
REFERENCE = ROOT / "tests/reference"
SHARED = ROOT.parent / "shared/data"
requires_shared_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the real survey files in ../shared/data"
)
FAST_ANALYSIS = {"replicates": 100, "draws": 100}
STUDY = {"items": ITEMS, "scale": SCALE, "waves": {"one": {"source": "one.csv"}}, "analysis": FAST_ANALYSIS}


def load_reference_data():
    return pd.read_csv(REFERENCE / "synthetic.csv")


def load_r_reference(name, column_count=None):
    values = pd.read_csv(REFERENCE / "expected.csv").query("name == @name")["value"].to_numpy()
    assert len(values)
    return values.reshape(-1, column_count) if column_count else values


def make_survey(row_count=300, seed=0, design="weighted"):
    return draw_sample(design, row_count, np.random.default_rng(seed)).assign(id=np.arange(row_count) + 1)


def make_clean_wave(path, wave=None, **settings):
    study = parse_study(
        {"items": ITEMS, "scale": SCALE, "waves": {"one": {"source": str(path), **(wave or {})}}} | settings
    )
    return clean_first_wave(study)


def clean_first_wave(study):
    spec = build_wave_spec(study, next(iter(study.waves)))
    return clean_wave(spec, [read_source(request) for request in build_wave_requests(spec)])


def write_study(directory, name="study", **settings):
    (directory / f"{name}.yaml").write_text(to_yaml(STUDY | settings), "utf-8")


def run_in_memory(data=None, **settings):
    return surveypca.run(STUDY | settings, data)


def make_environment(directory, **environment_variables):
    """No test reaches the network: unless it says otherwise, downloads come from a mirror with nothing in it."""
    return os.environ | {"SURVEYPCA_MIRROR": str(directory / "no mirror")} | environment_variables


def run_cli(directory, *argv, module="surveypca", expect_success=True, **environment_variables):
    process = subprocess.run(
        [sys.executable, "-m", module, *map(str, argv)],
        cwd=directory,
        env=make_environment(directory, **environment_variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in process.stdout, process.stdout
    assert "leaked semaphore" not in process.stdout, process.stdout
    assert (process.returncode == 0) == expect_success, process.stdout
    return process.stdout


def get_final_message(output):
    return output.strip().rpartition("\n\n")[2]


def list_executed_rules(output):
    """From the full log."""
    return sorted(set(re.findall(r"Finished jobid: \d+ \(Rule: (\w+)\)", output)) - {"all"})


def list_pending_rules(directory, *argv, **environment_variables):
    """What a run of study.yaml would do now, by a dry run."""
    options = ["--snakefile", SNAKEFILE, "--config", "studies=study.yaml", "--dry-run"]
    output = run_cli(directory, *argv, *options, module="snakemake", **environment_variables)
    counts = output.partition("Job stats:")[2].partition("total")[0]
    return sorted(set(re.findall(r"^(\w+) +\d+$", counts, re.MULTILINE)) - {"all"})


def read_file_tree(directory):
    """Every file but Snakemake's own."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if ".snakemake" not in name}


def read_published_table(directory, name, study="study"):
    path = directory / "reports" / study / "tables" / f"{name}.csv"
    return pd.read_csv(path, dtype=dict.fromkeys(("wave", "group", "item"), str)).fillna(
        {"group": "", "item": ""}
    )


def read_table_bytes(directory, study="study"):
    tables = {
        path.name: path.read_bytes() for path in (directory / "reports" / study / "tables").glob("*.csv")
    }
    assert tables
    return tables
