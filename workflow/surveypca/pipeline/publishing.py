"""The only code that creates, replaces or removes a published file.

A manifest lists what was published, with hashes. A file is deleted only if it still has its recorded hash;
any other file in the way moves to `backups/`. The manifest is saved before the files that it describes are
moved, so a run may be killed at any point.
"""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock

from surveypca import paths
from surveypca.errors import InputError
from surveypca.io import files
from surveypca.pipeline.hashing import hash_file

PROJECT = ""  # stands for a study name in the manifest of reports/index.html
TIMESTAMP = ".snakemake_timestamp"  # in each published directory; see `list_untracked_outputs`
Hashes = dict[str, str]  # by POSIX path


@dataclass
class OutputManifest:
    """A product is a study's report, scores, publication or archive, or the project's index."""

    study_name: str
    study_paths: list[str] = field(default_factory=list)  # one still holds after the project is moved
    keys: dict[str, str] = field(default_factory=dict)  # by product
    published: dict[str, Hashes] = field(default_factory=dict)
    outdated: dict[str, Hashes] = field(default_factory=dict)
    markers: dict[str, str] = field(default_factory=dict)  # the marker of the latest job for each product

    @classmethod
    def load(cls, study_name: str) -> Self:
        """Return an empty manifest if the file is absent, corrupt, or was copied from another study."""
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            manifest = cls(**json.loads((paths.PROCESSED / study_name / "manifest.json").read_bytes()))
            if manifest.study_name == study_name:
                return manifest
        return cls(study_name)

    def save(self) -> None:
        files.write_file(
            paths.PROCESSED / self.study_name / "manifest.json", json.dumps(asdict(self), indent=1)
        )

    def list_files(self) -> list[Path]:
        return [
            Path(name) for hashes in (*self.published.values(), *self.outdated.values()) for name in hashes
        ]

    def list_stale_products(self, keys: Mapping[str, str]) -> list[str]:
        return [product for product, key in self.keys.items() if keys.get(product) != key]

    def is_current(self, product: str, key: str) -> bool:
        return self.keys.get(product) == key and all(
            hash_file(Path(name)) == recorded for name, recorded in self.published[product].items()
        )

    def is_owner(self, study_path: Path) -> bool:
        return any(study_path.resolve() == Path(name).resolve() for name in self.study_paths)

    def validate_owner(self, study_path: Path) -> None:
        owners = [name for name in self.study_paths if Path(name).is_file()]
        if owners and study_path.is_file() and not any(map(study_path.samefile, owners)):
            raise InputError(
                f"{study_path.as_posix()}: {(paths.REPORTS / self.study_name).as_posix()}/ holds the results of "
                f"another study of that name, {owners[0]}. The file name is the study name, so rename this file, "
                f"for example to {study_path.resolve().parent.name}-{study_path.name}"
            )

    def get_relative_path(self, path: Path) -> Path:
        """Return `path` without its leading reports/STUDY, data/processed/STUDY or archives."""
        roots = (paths.REPORTS / self.study_name, paths.PROCESSED / self.study_name, paths.ARCHIVES)
        return next((path.relative_to(root) for root in roots if root in path.parents), Path(path.name))

    def get_outdated_path(self, path: Path) -> Path:
        return paths.PROCESSED / self.study_name / "outdated" / self.get_relative_path(path)


@dataclass
class Publisher:
    manifest: OutputManifest
    backups: dict[Path, Path]  # receives the original and the new path of each file that is backed up

    def claim(self, study_path: Path, keys: Mapping[str, str], input_paths: Collection[Path]) -> None:
        """Record `study_path` as the owner, and withdraw every product whose key is not in `keys`."""
        manifest = self.manifest
        if not manifest.study_paths:
            in_use = {path.resolve() for path in input_paths}
            for path in list(list_untracked_outputs(manifest.study_name)):
                if path.is_file() and path.resolve() not in in_use:
                    self._back_up(path)
        for product in sorted(manifest.list_stale_products(keys), key=lambda product: product != "report"):
            self.withdraw(product, back_up=not manifest.is_owner(study_path))
        absolute_path = study_path.resolve()
        candidates = [] if absolute_path.is_relative_to(Path.cwd()) else [absolute_path]
        if absolute_path.anchor == Path.cwd().anchor:
            candidates.append(absolute_path.relative_to(Path.cwd(), walk_up=True))
        manifest.study_paths = [path.as_posix() for path in candidates]
        manifest.save()

    def publish(self, product: str, key: str, copies: Mapping[Path, Path]) -> None:
        """Copy each file or directory in `copies` from the cache to its destination."""
        manifest = self.manifest
        sources = {
            destination / path.relative_to(source): path
            for source, destination in copies.items()
            for path in (source.rglob("*") if source.is_dir() else [source])
            if path.is_file() and path.name != TIMESTAMP
        }
        hashes = {
            destination.as_posix(): hash_file(source) for destination, source in sorted(sources.items())
        }
        if manifest.published.get(product) == hashes and manifest.is_current(product, key):
            return
        self.withdraw(product)
        for name, content_hash in hashes.items():
            self._clear_path(Path(name), content_hash)
        manifest.keys[product], manifest.published[product] = key, hashes
        manifest.save()
        for destination in sorted(sources, key=lambda path: path.suffix == ".html"):  # links before pages
            with files.replace_atomically(destination) as temporary_path:
                sources[destination].copy(temporary_path)
        for directory in set(_list_timestamped_directories(manifest.study_name)) & {
            path.parent for path in sources
        }:
            (directory / TIMESTAMP).touch()
        # An archive may have been deposited, so only its successor replaces it.
        for replaced in manifest.outdated.keys() - ({"archive"} - {product}):
            _delete_unchanged(manifest.outdated.pop(replaced))
        manifest.save()

    def withdraw(self, product: str, back_up: bool = False) -> None:
        """Move a product's files to `outdated/`, or to `backups/` if they were edited or `back_up` is set."""
        manifest = self.manifest
        if product not in manifest.published:
            return
        if product == "report":  # the index quotes it
            with open_publisher(PROJECT, self.backups) as project_publisher:
                project_publisher.withdraw("index")
        hashes, outdated = manifest.published[product], manifest.outdated.setdefault(product, {})
        moves = {}
        for name in sorted(
            hashes, key=lambda name: (not name.endswith(".html"), not name.startswith("reports/"))
        ):
            if not (path := Path(name)).is_file():
                continue
            if back_up or hash_file(path) != hashes[name]:
                self._back_up(path)
            else:
                moves[path] = destination = manifest.get_outdated_path(path)
                self._clear_path(destination, outdated.get(destination.as_posix()))
                outdated[destination.as_posix()] = hashes[name]
        manifest.save()
        for path, destination in moves.items():
            files.move_file(path, destination)
        for directory in {Path(name).parent for name in hashes}:
            _remove_empty_directories(directory)
        del manifest.keys[product], manifest.published[product]
        manifest.save()

    def delete_outputs(self) -> None:
        for hashes in (*self.manifest.published.values(), *self.manifest.outdated.values()):
            _delete_unchanged(hashes)

    def _clear_path(self, path: Path, deletable_hash: str | None) -> None:
        if not os.path.lexists(path):
            for parent in filter(Path.is_file, path.parents):
                self._back_up(parent)
        elif path.is_symlink() or hash_file(path) != deletable_hash:
            self._back_up(path)
        else:
            path.unlink()

    def _back_up(self, path: Path) -> None:
        first = paths.BACKUPS / self.manifest.study_name / self.manifest.get_relative_path(path)
        candidates = (
            first.with_stem(f"{first.stem}-{number}") if number > 1 else first for number in count(1)
        )
        destination = next(candidate for candidate in candidates if not os.path.lexists(candidate))
        files.move_file(path, destination)
        self.backups[path] = destination
        _remove_empty_directories(path.parent)


@contextmanager
def open_publisher(study_name: str, backups: dict[Path, Path]) -> Iterator[Publisher]:
    """Lock the study's manifest against other jobs."""
    try:
        with FileLock(paths.RUN_STATE / "locks" / f"{study_name}.lock"):
            yield Publisher(OutputManifest.load(study_name), backups)
    except PermissionError as error:  # Windows cannot move a file that Excel or Word has open
        path = Path(error.filename or "an output")
        if path.name.startswith(files.PARTIAL_PREFIX):
            path = path.with_name(path.name.split("-", 3)[3])
        raise InputError(
            f"{path.as_posix()}: this cannot be replaced ({error.strerror}). If it is open in Excel, Word or "
            "another program, close it; if its directory is read-only, allow writing. Then run again"
        ) from None


def list_untracked_outputs(study_name: str) -> Iterator[Path]:
    """Find the outputs of runs that left no manifest: those of 0.1 and 0.2, or after it was deleted."""
    reports, processed = paths.REPORTS / study_name, paths.PROCESSED / study_name
    if (reports / "model.json").exists():
        yield from (reports / name for name in ("report.html", "model.json", "lavaan.R"))
        yield paths.get_archive_path(study_name)
    for directory in _list_timestamped_directories(study_name):
        if (timestamp := directory / TIMESTAMP).exists():  # a file that is newer is the user's
            published_at = timestamp.stat().st_mtime
            yield from (p for p in directory.rglob("[!.]*") if p.stat().st_mtime <= published_at)
    for directory in (reports / "outdated", reports / "kept", processed / "record", processed / "work"):
        yield from directory.rglob("*")
    for name in ("cleaned.parquet", "clusters.parquet", "scores.parquet", "*.pickle"):
        yield from processed.glob(f"waves/*/{name}")
    if (processed / "usage").exists():  # 0.1
        yield from (*processed.glob("*.pickle"), *processed.glob("usage/*.json"))


def _list_timestamped_directories(study_name: str) -> list[Path]:
    directories = [paths.REPORTS / study_name / name for name in ("tables", "figures", "publication")]
    return [*directories, paths.get_scores_directory(study_name)]


def prune_cache(study_name: str, current_directories: Collection[Path]) -> None:
    """Delete superseded results, which may hold respondents who have since been removed from the data."""
    ancestors = {parent for directory in current_directories for parent in directory.parents}
    for directory, subdirectories, _ in paths.get_cache_directory(study_name).walk():
        for path in (directory / name for name in subdirectories):
            if path not in ancestors and path not in current_directories:
                shutil.rmtree(path, ignore_errors=True)
        subdirectories[:] = [name for name in subdirectories if directory / name in ancestors]


def _delete_unchanged(hashes: Hashes) -> None:
    for name, recorded in hashes.items():
        if hash_file(path := Path(name)) == recorded:
            path.unlink()
            _remove_empty_directories(path.parent)


def _remove_empty_directories(directory: Path) -> None:
    """Remove `directory` and its parents while they are empty, stopping at a study's top directories."""
    roots = (paths.REPORTS, paths.PROCESSED)
    with suppress(OSError):
        while directory not in (*roots, paths.ARCHIVES) and directory.parent not in roots:
            if any(path.name != TIMESTAMP for path in directory.iterdir()):
                return
            (directory / TIMESTAMP).unlink(missing_ok=True)
            directory.rmdir()
            directory = directory.parent
