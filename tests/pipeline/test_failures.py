import hashlib
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.helpers import (
    FAST_ANALYSIS,
    SNAKEFILE,
    get_final_message,
    make_environment,
    make_survey,
    read_file_tree,
    read_published_table,
    read_table_bytes,
    run_cli,
    write_study,
)

RUN = ["surveypca", "run", "study.yaml"]
SNAKEMAKE_OPTIONS = ["--snakefile", SNAKEFILE, "--config", "studies=study.yaml"]
WITHOUT_PROFILE = ["snakemake", "-c1", "--workflow-profile=none", *SNAKEMAKE_OPTIONS]


def inject_fault(fault):
    directories = [str(Path(__file__).with_name("fault_injection")), os.environ.get("PYTHONPATH")]
    return {"FAULT": fault, "PYTHONPATH": os.pathsep.join(filter(None, directories))}


def start_run(directory, argv=RUN, variables=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", *argv],
        cwd=directory,
        env=make_environment(directory, **(variables or {})),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@contextmanager
def pause_run(directory, file_name, argv=RUN):
    """Yield a run, and its worker that is blocked on writing `file_name`."""
    (directory / "pause").touch()
    with start_run(directory, argv, inject_fault(f"pause_write {file_name}")) as run:
        try:
            assert wait_until((directory / "paused").exists)
            yield run, psutil.Process(int((directory / "paused").read_text()))
        finally:
            (directory / "pause").unlink(missing_ok=True)
            run.communicate()


def is_dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_failure_is_printed_last_and_withdraws_previous_outputs(completed_project):
    valid_data, tables = (completed_project / "one.csv").read_bytes(), read_table_bytes(completed_project)
    make_survey().assign(q1=9).to_csv(completed_project / "one.csv", index=False)
    output = run_cli(completed_project, "run", "study.yaml", expect_success=False)
    assert get_final_message(output).startswith("study: wave one, one.csv: 1 item has")
    assert len(output.splitlines()) < 8
    remaining = [
        name for name in read_file_tree(completed_project) if name.startswith(("reports", "archives", "data"))
    ]
    private_parts = ("/outdated/", "/cache/", "manifest.json")
    assert [name for name in remaining if not any(part in name for part in private_parts)] == []
    assert read_file_tree(completed_project / "reports") == {}
    assert "data/processed/study/outdated/report.html" in remaining
    (completed_project / "one.csv").write_bytes(valid_data)
    run_cli(completed_project, "run", "study.yaml")
    assert read_table_bytes(completed_project) == tables
    assert list(read_file_tree(completed_project / "data/processed/study/outdated")) == ["study.zip"]


def test_invalid_setting_fails_on_every_run(completed_project):
    write_study(completed_project, scale={"range": [1, 4]})
    for _ in range(2):
        assert "1–4" in get_final_message(
            run_cli(completed_project, "run", "study.yaml", expect_success=False)
        )


@pytest.mark.parametrize("target", ["all", "reports/study/report.html"])
def test_snakemake_prints_cause_last_and_withdraws_report_of_invalid_study(completed_project, target):
    write_study(completed_project, waves={"one": {"source": "onee.csv"}})
    output = run_cli(completed_project, target, *SNAKEMAKE_OPTIONS, module="snakemake", expect_success=False)
    assert "did you mean `one.csv`" in get_final_message(output)
    assert not (completed_project / "reports/study/report.html").exists()


def test_unknown_target_gets_snakemake_error(new_project):
    assert "No rule to produce pubilcation" in run_cli(
        new_project, "run", "study.yaml", "pubilcation", expect_success=False
    )


def test_touch_is_rejected(completed_project):
    write_study(completed_project, title="New", scores=True)
    assert "--touch has no effect" in run_cli(
        completed_project, "run", "study.yaml", "--touch", expect_success=False
    )


def test_read_only_directory_gives_short_error(new_project):
    output = run_cli(
        new_project, "run", "study.yaml", expect_success=False, **inject_fault(f"deny_mkdir {new_project}")
    )
    assert len(output.splitlines()) <= 3
    assert (
        get_final_message(output)
        == f"cannot write in {new_project} (Permission denied); allow writing, or run elsewhere"
    )


def test_optional_study_is_skipped_only_for_unreachable_download(new_project):
    (new_project / "config").mkdir()
    (new_project / "config/config.yaml").write_text("studies: [study.yaml]")
    checksum = hashlib.sha256((new_project / "one.csv").read_bytes()).hexdigest()

    def write_remote_study(optional, sha256=checksum):
        source = {"url": "http://127.0.0.1/one.csv", "sha256": sha256}
        write_study(new_project, optional=optional, waves={"one": {"source": source}})

    write_remote_study(False)
    assert "could not download" in get_final_message(run_cli(new_project, "run", expect_success=False))
    write_remote_study(True, "0" * 64)
    assert "corrupt" in get_final_message(
        run_cli(new_project, "run", expect_success=False, SURVEYPCA_MIRROR=str(new_project))
    )
    write_remote_study(True)
    assert "could not download" in get_final_message(
        run_cli(new_project, "run", "study.yaml", expect_success=False)
    )
    run_cli(new_project, "run", "--dry-run", SURVEYPCA_MIRROR=str(new_project))
    assert not (new_project / "data/raw/one.csv").exists()
    run_cli(new_project, "run", SURVEYPCA_MIRROR=str(new_project))
    make_survey(seed=1).to_csv(new_project / "data/raw/one.csv", index=False)
    modified = (new_project / "data/raw/one.csv").read_bytes()
    assert checksum in get_final_message(run_cli(new_project, "run", expect_success=False))
    assert not (new_project / "reports/study/report.html").exists()
    assert (new_project / "data/raw/one.csv").read_bytes() == modified


def test_data_file_sorted_during_run_stops_before_scores_are_attached(new_project):
    write_study(new_project, id="id", scores={"attach": True})
    with pause_run(new_project, "fit.pickle") as (run, _):
        pd.read_csv(new_project / "one.csv")[::-1].to_csv(new_project / "one.csv", index=False)
        (new_project / "pause").unlink()
        assert "one.csv was modified during the run" in get_final_message(run.stdout.read())
        assert run.wait() == 1
    assert not list(new_project.rglob("one-scored.csv"))
    assert not list(new_project.rglob("report.html"))
    run_cli(new_project, "run", "study.yaml")
    attached, scores = (
        pd.read_csv(new_project / "data/processed/study/scores" / name, index_col="id")["PC1"]
        for name in ("one-scored.csv", "scores.csv")
    )
    pd.testing.assert_series_equal(attached, scores)


def test_worker_exits_with_killed_run_and_next_run_recovers(completed_project):
    pearson_tables = read_table_bytes(completed_project)
    write_study(completed_project, analysis=FAST_ANALYSIS | {"matrix": "polychoric"})
    with pause_run(completed_project, "fit.pickle", [*RUN, "--forceall"]) as (run, worker):
        assert "another run is in progress" in run_cli(
            completed_project, "run", "study.yaml", expect_success=False
        )
        assert not is_dead(worker)
        run.kill()
        assert wait_until(lambda: is_dead(worker))
    write_study(completed_project)
    run_cli(completed_project, "run", "study.yaml")
    assert read_table_bytes(completed_project) == pearson_tables
    assert not list(completed_project.rglob(".partial*"))


def test_worker_of_job_subprocess_exits_with_killed_run(new_project):
    with pause_run(new_project, "checks.pickle", [*WITHOUT_PROFILE, "--until", "check_assumptions"]) as (
        run,
        worker,
    ):
        run.kill()
        assert wait_until(lambda: is_dead(worker))
    assert not list(new_project.glob("data/processed/study/cache/check_assumptions/one/*/checks.pickle"))


def test_killed_worker_is_reported_as_out_of_memory(new_project):
    with pause_run(new_project, "checks.pickle") as (run, worker):
        worker.kill()
        assert "out of memory" in get_final_message(run.stdout.read())


@pytest.mark.parametrize("module", ["snakemake.api", "pandas", "ruamel.yaml"])
def test_interrupt_at_startup_prints_no_traceback(new_project, module):
    with start_run(new_project, variables=inject_fault(f"interrupt_import {module}")) as run:
        output = run.communicate()[0]
    assert "Traceback" not in output
    assert run.returncode in (130, -signal.SIGINT)


def test_interrupt_kills_worker_immediately(new_project):
    with pause_run(new_project, "checks.pickle") as (run, worker):
        run.send_signal(signal.SIGINT)
        assert get_final_message(run.stdout.read()).startswith("Stopped.")
        assert wait_until(lambda: is_dead(worker))


def test_interrupt_under_snakemake_is_not_reported_as_out_of_memory(new_project):
    with pause_run(new_project, "checks.pickle", [*WITHOUT_PROFILE, "--force-use-threads"]) as (run, _):
        os.killpg(run.pid, signal.SIGINT)
        assert get_final_message(run.stdout.read()) == "study: stopped; run again to continue"


def test_out_of_memory_is_not_reported_as_data_error(new_project):
    output = run_cli(
        new_project,
        "run",
        "study.yaml",
        expect_success=False,
        **inject_fault("simulate_out_of_memory one.csv"),
    )
    assert "ran out of memory" in get_final_message(output)
    assert "one.csv" not in get_final_message(output)


def test_locked_table_is_named_and_preserved(completed_project):
    write_study(completed_project, design={"weight": "w"})
    before = read_published_table(completed_project, "loadings")
    output = run_cli(
        completed_project, "run", "study.yaml", expect_success=False, **inject_fault("lock_file loadings.csv")
    )
    assert get_final_message(output).startswith(
        "study: reports/study/tables/loadings.csv: this cannot be replaced"
    )
    assert "open in Excel" in get_final_message(output)
    assert read_published_table(completed_project, "loadings").equals(before)
    assert not (completed_project / "reports/study/report.html").exists()
    run_cli(completed_project, "run", "study.yaml")
    assert not read_published_table(completed_project, "loadings").equals(before)
    assert not (completed_project / "backups").exists()


def test_spawned_workers_give_same_tables(new_project, archived_project):
    run_cli(new_project, "run", "study.yaml", "--cores", "1", **inject_fault("default_to_spawn"))
    assert read_table_bytes(new_project) == read_table_bytes(archived_project)


def test_failed_write_leaves_no_partial_file(new_project):
    with start_run(
        new_project, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
    ) as run:
        output = run.communicate()[0]
    assert "File too large" in get_final_message(output)
    assert not list(new_project.rglob(".partial*"))
    assert not list(new_project.rglob("*.html"))
