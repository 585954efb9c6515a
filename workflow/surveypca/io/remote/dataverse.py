"""Locate and request a file in a Dataverse dataset, in its original deposited format."""

import os
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

import requests

from surveypca.config.source import SourceConfig
from surveypca.errors import InputError, suggest_close_match
from surveypca.io.remote.http import DownloadError, get_url
from surveypca.text import format_quoted_list

DOI_RESOLVER_URL = "https://doi.org"
TOKEN_ENV_VAR = "DATAVERSE_API_TOKEN"


def request_file(source: SourceConfig) -> requests.Response:
    host = (source.host or _resolve_host(source.normalized_doi)).rstrip("/")
    token = os.environ.get(TOKEN_ENV_VAR, "").strip()
    if token and not (
        host.startswith("https://") or urlsplit(host).hostname in ("127.0.0.1", "localhost", "::1")
    ):
        raise InputError(
            f"{TOKEN_ENV_VAR} is never sent unencrypted; set the source's `host` to an https:// URL"
        )
    secret_headers = {"X-Dataverse-key": token} if token else {}
    try:
        return get_url(
            f"{host}/api/access/datafile/{_find_file_query(source, host, secret_headers)}", secret_headers
        )
    except DownloadError as error:
        cause = str(error).replace(token, "…") if token else str(error)
        if "returned HTTP 403" in cause or "returned HTTP 401" in cause:
            cause += f"; a restricted file requires an authorised API token in {TOKEN_ENV_VAR}"
        raise DownloadError(cause) from None


def _resolve_host(doi: str) -> str:
    with get_url(f"{DOI_RESOLVER_URL}/{quote(doi)}", follow_redirects=False) as response:
        landing_url = urlsplit(response.headers.get("Location", ""))
    if not landing_url.netloc:
        raise DownloadError(f"doi:{doi} does not resolve to a Dataverse; set the source's `host`")
    return f"{landing_url.scheme}://{landing_url.netloc}"


def _find_file_query(source: SourceConfig, host: str, secret_headers: dict[str, str]) -> str:
    """Return the file's id, with `?format=original` if Dataverse has converted the file."""
    # With a token, ":latest" could resolve to an unpublished draft.
    version = source.version or ":latest-published"
    doi = quote(source.normalized_doi)
    dataset_url = f"{host}/api/datasets/:persistentId/versions/{version}?persistentId=doi:{doi}"
    files: list[tuple[str, str]] = []  # (path in the dataset, id and query string)
    try:
        for entry in get_url(dataset_url, secret_headers).json()["data"]["files"]:
            file, directory = entry["dataFile"], entry.get("directoryLabel")
            query_by_name = {file["filename"]: str(int(file["id"]))}
            if original_name := file.get("originalFileName"):
                query_by_name[original_name] = f"{int(file['id'])}?format=original"
            files += [
                (f"{directory}/{name}" if directory else name, query) for name, query in query_by_name.items()
            ]
    except KeyError, TypeError, requests.RequestException:
        raise DownloadError(
            f"{urlsplit(host).hostname} did not return a valid Dataverse API response"
        ) from None
    return _select_unique_match(source, files)


def _select_unique_match(source: SourceConfig, files: list[tuple[str, str]]) -> str:
    """Return the query of the one file that matches `source.file` by full path, or else by base name."""
    matches = [(path, query) for path, query in files if path == source.file]
    matches = matches or [(path, query) for path, query in files if PurePosixPath(path).name == source.file]
    if not matches:
        paths = [path for path, _ in files]
        raise InputError(
            f"doi:{source.normalized_doi} has no file `{source.file}`{suggest_close_match(source.name, paths)}; "
            f"it has {format_quoted_list(paths)}"
        )
    if len(matches) > 1:
        raise InputError(
            f"doi:{source.normalized_doi} has {len(matches)} files named `{source.file}`: "
            f"{format_quoted_list([path for path, _ in matches])}; set `file` to the full path of one of "
            "them"
        )
    return matches[0][1]
