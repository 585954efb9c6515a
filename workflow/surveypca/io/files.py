"""Atomic writes and checksums."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"
PARTIAL_PATTERN = f"{PARTIAL_PREFIX}[0-9]*-????-*"


def make_partial_path(path: Path) -> Path:
    """Return a unique sibling of `path` that matches `PARTIAL_PATTERN`."""
    return path.with_name(f"{PARTIAL_PREFIX}{os.getpid()}-{os.urandom(2).hex()}-{path.name}")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = make_partial_path(path)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def move_file(source: Path, destination: Path) -> None:
    """Move `source` so that `destination` appears atomically, even across file systems."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with replace_atomically(destination) as temporary_path:
            shutil.copy2(source, temporary_path)
        source.unlink()


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
