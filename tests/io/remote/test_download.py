import gzip
import hashlib
import json
import time
from pathlib import Path

import pytest

from surveypca.config.source import SourceConfig
from surveypca.errors import InputError
from surveypca.io.remote import dataverse, download, http

BODY = b"a,b\n1,2\n"
BODY_SHA256 = hashlib.sha256(BODY).hexdigest()
TARGET_PATH = Path("data/raw/data.csv")


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(http, "BACKOFF_FACTOR", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("SURVEYPCA_MIRROR", dataverse.TOKEN_ENV_VAR):
        monkeypatch.delenv(name, raising=False)


def fetch_from_server(server, query=""):
    download.fetch_source(SourceConfig(url=f"{server.url}/data.csv{query}", sha256=BODY_SHA256))


def test_retries_server_errors_and_interrupted_connections(start_server):
    responses = iter([(503, {}, b""), (200, {"Content-Length": 99}, b"a,"), (200, {}, BODY)])
    fetch_from_server(start_server(lambda _: next(responses)))
    assert TARGET_PATH.read_bytes() == BODY


def test_timeout_error_omits_url_query(start_server, monkeypatch):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.05)
    server = start_server(lambda _: (time.sleep(0.3), (200, {}, b""))[1])
    with pytest.raises(http.DownloadError, match=r"save it as data/raw/data\.csv") as exception_info:
        fetch_from_server(server, "?key=secret")
    assert len(server.requests) == 3
    assert "secret" not in str(exception_info.value)


def test_honours_retry_after_up_to_limit(start_server, monkeypatch):
    sleep_durations = []
    monkeypatch.setattr(time, "sleep", sleep_durations.append)
    responses = iter([(429, {"Retry-After": 7}, b""), (200, {}, BODY)])
    fetch_from_server(start_server(lambda _: next(responses)))
    assert sleep_durations == [7]
    TARGET_PATH.unlink()
    with pytest.raises(http.DownloadError, match="again in 60 minutes"):
        fetch_from_server(start_server(lambda _: (503, {"Retry-After": 3600}, b"")))


def test_rejects_http_202(start_server):
    with pytest.raises(http.DownloadError, match="202 without the file"):
        fetch_from_server(start_server(lambda _: (202, {}, b"<html>checking your browser</html>")))


@pytest.mark.parametrize("checksum_target", ["packed", "unpacked"])
def test_gzip_content_encoding_preserves_checksum(start_server, checksum_target):
    compressed_body = gzip.compress(BODY)
    server = start_server(lambda _: (200, {"Content-Encoding": "gzip"}, compressed_body))
    content, name = (compressed_body, "data.csv.gz") if checksum_target == "packed" else (BODY, "data.csv")
    download.fetch_source(
        SourceConfig(url=f"{server.url}/{name}", sha256=hashlib.sha256(content).hexdigest())
    )
    assert [path.read_bytes() for path in TARGET_PATH.parent.iterdir()] == [content]


def test_corrupt_download_leaves_no_file(start_server):
    with pytest.raises(InputError, match="corrupt") as exception_info:
        fetch_from_server(start_server(lambda _: (200, {}, b"other")))
    assert not isinstance(exception_info.value, http.DownloadError)
    assert not list(TARGET_PATH.parent.iterdir())


def test_verifies_existing_file_without_overwriting(start_server):
    server = start_server(lambda _: (200, {}, BODY))
    TARGET_PATH.parent.mkdir(parents=True)
    TARGET_PATH.write_bytes(BODY)
    fetch_from_server(server)
    TARGET_PATH.write_bytes(b"mine")
    with pytest.raises(InputError, match="not the file that the study names"):
        fetch_from_server(server)
    assert (TARGET_PATH.read_bytes(), server.requests) == (b"mine", [])


def test_mirror_replaces_origin_server(start_server, monkeypatch, tmp_path):
    origin, mirror = start_server(lambda _: (200, {}, BODY)), start_server(lambda _: (200, {}, BODY))
    monkeypatch.setenv("SURVEYPCA_MIRROR", str(tmp_path))
    with pytest.raises(http.DownloadError, match="mirror"):
        fetch_from_server(origin)
    monkeypatch.setenv("SURVEYPCA_MIRROR", f"{mirror.url}/files/")
    fetch_from_server(origin)
    assert (origin.requests, mirror.requests[0][0]) == ([], "/files/data.csv")


@pytest.fixture
def dataverse_servers(start_server, monkeypatch):
    """A mock Dataverse, with its DOI resolver and the storage server to which it redirects."""
    storage_server = start_server(lambda _: (200, {}, BODY))
    files = [
        {"id": 1, "filename": "data.tab", "originalFileName": "data.csv"},
        {"id": 2, "filename": "plain.csv"},
        {"id": 3, "filename": "locked.csv"},
    ]
    entries = [{"dataFile": file} for file in files] + [
        {"directoryLabel": directory, "dataFile": {"id": file_id, "filename": "wave.csv"}}
        for directory, file_id in (("2019", 2), ("2020", 1))
    ]

    def handle_request(request):
        if request.headers["User-Agent"].startswith("python-requests"):
            return 403, {}, b""
        if request.path.startswith("/api/datasets/:persistentId/versions/"):
            return 200, {}, json.dumps({"data": {"files": entries}}).encode()
        file_query = request.path.removeprefix("/api/access/datafile/")
        if file_query == "3" and request.headers["X-Dataverse-key"] != "token-123":
            return 403, {}, b'{"status": "ERROR", "message": "Not authorized to access this object"}'
        if file_query == "1":
            return 200, {}, b"converted"
        return (
            (303, {"Location": f"{storage_server.url}/signed"}, b"")
            if file_query in ("1?format=original", "2", "3")
            else (404, {}, b"")
        )

    host = start_server(handle_request)
    monkeypatch.setattr(
        dataverse,
        "DOI_RESOLVER_URL",
        start_server(lambda _: (302, {"Location": f"{host.url}/citation"}, b"")).url,
    )
    return host, storage_server


def fetch_from_dataverse(file, **source_options):
    download.fetch_source(
        source := SourceConfig(doi="doi:10.1234/ABC", file=file, sha256=BODY_SHA256, **source_options)
    )
    return source.local_path.read_bytes()


@pytest.mark.parametrize("file", ["data.csv", "plain.csv"])
def test_downloads_original_format_from_dataverse(dataverse_servers, file):
    assert fetch_from_dataverse(file, version="2.1") == BODY
    assert dataverse_servers[0].requests[0][0].endswith("/versions/2.1?persistentId=doi:10.1234/ABC")


def test_sends_token_only_to_dataverse_host(dataverse_servers, monkeypatch, capsys):
    with pytest.raises(InputError, match=r"Not authorized.*DATAVERSE_API_TOKEN"):
        fetch_from_dataverse("locked.csv")
    monkeypatch.setenv(dataverse.TOKEN_ENV_VAR, "token-123")
    assert fetch_from_dataverse("locked.csv") == BODY
    assert "token-123" not in f"{dataverse_servers[1].requests} {capsys.readouterr()}"


def test_ambiguous_file_name_requires_full_path(dataverse_servers):
    with pytest.raises(InputError, match=r"`2019/wave\.csv` and `2020/wave\.csv`"):
        fetch_from_dataverse("wave.csv")
    assert fetch_from_dataverse("2019/wave.csv") == BODY


def test_suggests_closest_file_name(dataverse_servers):
    with pytest.raises(InputError, match=r"did you mean `plain\.csv`"):
        fetch_from_dataverse("plane.csv", host=dataverse_servers[0].url)
