"""Notices and errors. They go to the job's log, and are printed last, after all of Snakemake's output."""

import atexit
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from surveypca import paths
from surveypca.errors import InputError
from surveypca.io import files
from surveypca.pipeline import pool

ERROR_HEADER = "Failed.\n"
MAX_LISTED_BACKUPS = 3

notices: dict[str, None] = {}  # ordered sets
errors: dict[str, None] = {}


@atexit.register
def print_messages() -> None:
    if notices or errors:
        print("\n" + "\n\n".join(notices | errors), file=sys.stderr)


class JobError(subprocess.CalledProcessError):
    """Snakemake reports this type of error without a traceback."""

    def __str__(self) -> str:
        return "The cause is printed last, and is in the job's log."


@dataclass
class JobLog:
    notices: list[str] = field(default_factory=list)
    backups: dict[Path, Path] = field(default_factory=dict)


@contextmanager
def open_job_log(path: str, stage: str, study_name: str) -> Iterator[JobLog]:
    log, message = JobLog(), ""
    try:
        yield log
    except InputError as error:
        message = str(error)
    except OSError as error:
        location = f" on {Path(error.filename).name}" if isinstance(error.filename, str) else ""
        message = f"{stage} failed{location}: {error.strerror or error}. Fix that and run again; no input was changed"
    log.notices += format_backup_notices(log.backups)
    notices.update(dict.fromkeys(log.notices))
    if message and pool.interrupted.is_set():
        raise JobError(1, stage)
    if message:
        errors[message := f"{study_name}: {message}" if study_name else message] = None
    with suppress(OSError):  # a full disk must not hide the message
        files.write_file(Path(path), ERROR_HEADER + message if message else "\n\n".join(log.notices))
    if message:
        raise JobError(1, stage)


def collect_logged_messages() -> None:
    """Read the messages of jobs that ran in other processes."""
    for path in sorted(filter(Path.is_file, paths.LOGS.rglob("*.log"))):
        if (text := path.read_text("utf-8")).startswith(ERROR_HEADER):
            errors[text.removeprefix(ERROR_HEADER)] = None
        elif text:
            notices.update(dict.fromkeys(text.split("\n\n")))


def format_backup_notices(backups: Mapping[Path, Path]) -> list[str]:
    if len(backups) > MAX_LISTED_BACKUPS:
        directory = Path(*list(backups.values())[-1].parts[:2]).as_posix()
        return [f"Moved {len(backups)} files to {directory}/, because they may contain your own work."]
    return [
        f"Moved {source.as_posix()} to {destination.as_posix()}, because it may contain your own work."
        for source, destination in backups.items()
    ]
