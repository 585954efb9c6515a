"""Hashes of files, settings and code. They are XXH3-128, which reads a gigabyte in 0.2 s."""

import hashlib
import json
import re
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import requires
from pathlib import Path
from typing import Self

import xxhash

from surveypca.errors import InputError

PACKAGE = Path(__file__).parents[1]
KEY_LENGTH = 20


def hash_file(path: Path) -> str:
    """Return the hash of the file's contents, or an empty string if `path` is not a file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def compute_key(*values: object) -> str:
    """Hash JSON values and pydantic models, together with the package and its libraries' versions."""
    text = json.dumps(
        [_hash_package(), *values], default=lambda model: model.model_dump(mode="json", exclude_unset=True)
    )
    return xxhash.xxh3_128_hexdigest(text.encode())[:KEY_LENGTH]


@cache
def _hash_package() -> str:
    digest = xxhash.xxh3_128(repr([sys.version_info[:2], _list_library_versions()]).encode())
    for directory, subdirectories, file_names in PACKAGE.walk():
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__", "examples"})
        for name in sorted(name for name in file_names if not name.startswith(".")):
            digest.update(name.encode() + (directory / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _list_library_versions() -> list[str]:
    """List names such as numpy-2.6.0.dist-info. Parsing each library's metadata is 20 times slower."""
    requirements = [line for line in requires("surveypca") or [] if "extra ==" not in line]
    names = {re.sub(r"[-.]", "_", re.split(r"[^\w.-]", line)[0]) for line in requirements}
    installed = {path.name.lower() for directory in sys.path for path in Path(directory).glob("*.dist-info")}
    return sorted(name for name in installed if name.partition("-")[0] in names)


@dataclass(frozen=True)
class FileSnapshot:
    """An input file's hash, and its status at the time of hashing."""

    path: Path
    status: tuple[int, ...]
    content_hash: str

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(path, _get_status(path), hash_file(path))

    def validate_unchanged(self) -> None:
        if _get_status(self.path) != self.status:
            raise InputError(f"{self.path.as_posix()} was modified during the run; run again")


def _get_status(path: Path) -> tuple[int, ...]:
    if not path.is_file():
        return ()
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
