"""Download source files, verifying the SHA-256 before the atomic rename to the target path."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import requests
import urllib3
from tqdm import tqdm

from surveypca import limits
from surveypca.config.source import SourceConfig
from surveypca.errors import InputError
from surveypca.io.files import compute_sha256, replace_atomically
from surveypca.io.remote import dataverse
from surveypca.io.remote.http import MAX_ATTEMPTS, DownloadError, get_url

CHUNK_BYTES = 2**20


def fetch_source(source: SourceConfig) -> None:
    """Download `source.local` if it does not exist, and verify its checksum."""
    target_path = source.local_path
    if target_path.exists():
        verify_checksum(
            target_path,
            source,
            f"{target_path} is not the file that the study names",
            "move it elsewhere to download it again",
        )
        return
    with replace_atomically(target_path) as temporary_path:
        try:
            _download_file(source, temporary_path)
        except DownloadError as error:
            hint = f"Download {source.name} from {source.public_url} and save it as {target_path}"
            raise DownloadError(f"could not download {source.name}: {error}.\n{hint}") from None
        verify_checksum(
            temporary_path, source, f"the download of {source.name} is corrupt or has changed", "run again"
        )


def verify_checksum(path: Path, source: SourceConfig, cause: str, hint: str) -> None:
    if (checksum := compute_sha256(path)) != source.sha256:
        raise InputError(
            f"{cause}: its SHA-256 is {checksum}, not {source.sha256}.\n"
            "If this is the intended file, update `sha256` in the study file; otherwise "
            f"{hint}"
        )


def _download_file(source: SourceConfig, temporary_path: Path) -> None:
    mirror = os.environ.get("SURVEYPCA_MIRROR", "")
    if mirror and not mirror.startswith(("http://", "https://")):
        if not (mirror_path := Path(mirror, source.name)).is_file():
            raise DownloadError(f"the file is not in the mirror {mirror}")
        shutil.copyfile(mirror_path, temporary_path)
        return
    # urllib3 retries only until the response starts, so an interrupted body needs a new request.
    for _ in range(MAX_ATTEMPTS):
        if mirror:
            response = get_url(f"{mirror.rstrip('/')}/{quote(source.name)}")
        else:
            response = get_url(source.url) if source.url else dataverse.request_file(source)
        with response, suppress(urllib3.exceptions.HTTPError):
            return _save_response(response, temporary_path, source)
    raise DownloadError("the connection was interrupted")


def _save_response(response: requests.Response, temporary_path: Path, source: SourceConfig) -> None:
    content_length = int(response.headers.get("Content-Length") or 0)
    _write_chunks(
        response.raw.stream(CHUNK_BYTES, decode_content=False), temporary_path, source.name, content_length
    )
    # Servers send `Content-Encoding: gzip` both for transport compression and for a .gz file.
    if (
        "gzip" in response.headers.get("Content-Encoding", "").lower()
        and compute_sha256(temporary_path) != source.sha256
    ):
        with (
            replace_atomically(temporary_path) as decompressed_path,
            gzip.open(temporary_path) as compressed_file,
        ):
            try:
                _write_chunks(
                    iter(partial(compressed_file.read, CHUNK_BYTES), b""), decompressed_path, source.name
                )
            except EOFError, gzip.BadGzipFile, zlib.error:
                raise urllib3.exceptions.DecodeError from None


def _write_chunks(chunks: Iterable[bytes], path: Path, name: str, content_length: int = 0) -> None:
    progress = tqdm(desc=name, total=content_length or None, unit="B", unit_scale=True, leave=False)
    with progress, path.open("wb") as file:
        for chunk in chunks:
            if max(content_length, file.tell()) > limits.MAX_UNPACKED_BYTES:
                raise InputError(f"{name} is larger than the limit of {limits.MAX_UNPACKED_BYTES >> 30} GB")
            progress.update(file.write(chunk))
