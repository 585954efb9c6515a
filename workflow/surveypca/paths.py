"""Output paths, relative to the working directory of a run."""

import ntpath
import re
import zlib
from pathlib import Path

REPORTS = Path("reports")
PROCESSED = Path("data/processed")
DOWNLOADS = Path("data/raw")
ARCHIVES = Path("archives")
BACKUPS = Path("backups")
INDEX = REPORTS / "index.html"

RUN_STATE = Path(".snakemake/surveypca")
LOGS = RUN_STATE / "logs"


def sanitize_directory_name(name: str) -> str:
    """Return `name` if every file system accepts it, and otherwise an ASCII form with a checksum suffix."""
    sanitized = re.sub(r"[^A-Za-z0-9_-]+", "-", name)[:60]
    if name and sanitized == name and not ntpath.isreserved(name):
        return name
    return f"{sanitized}-{zlib.crc32(name.encode()):08x}"


def get_report_path(study_name: str) -> Path:
    return REPORTS / study_name / "report.html"


def get_publication_directory(study_name: str) -> Path:
    return REPORTS / study_name / "publication"


def get_confirmatory_rows_path(study_name: str) -> Path:
    return PROCESSED / study_name / "confirmatory.csv"


def get_summary_path(study_name: str) -> Path:
    return PROCESSED / study_name / "summary.json"


def get_scores_directory(study_name: str) -> Path:
    return PROCESSED / study_name / "scores"


def get_archive_path(study_name: str) -> Path:
    return ARCHIVES / f"{study_name}.zip"


def get_cache_directory(study_name: str) -> Path:
    return PROCESSED / study_name / "cache"
