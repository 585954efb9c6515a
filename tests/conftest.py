import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.helpers import ROOT, make_survey, run_cli, write_study


@pytest.fixture
def start_server():
    """Start loopback servers. `answer(request)` gives a status, headers and a body; `requests` logs what came."""
    servers = []

    def start_http_server(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append((self.path, dict(self.headers)))
                status, headers, body = respond(self)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start_http_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A copy of the project, under a name with a space, after `snakemake --cores 4` with no network."""
    directory = tmp_path_factory.mktemp("a checkout")
    for name in ("config", "data/examples", "profiles", "workflow/surveypca/rules"):
        shutil.copytree(ROOT / name, directory / name)
    shutil.copy(ROOT / "Snakefile", directory)
    (directory / "output.txt").write_text(run_cli(directory, "--cores", "4", module="snakemake"))
    return directory


@pytest.fixture
def new_project(tmp_path):
    """A study that has not been run."""
    make_survey().to_csv(tmp_path / "one.csv", index=False)
    write_study(tmp_path, scores=True)
    return tmp_path


@pytest.fixture(scope="session")
def archived_project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    make_survey().to_csv(directory / "one.csv", index=False)
    write_study(directory, scores=True)
    (directory / "output.txt").write_text(run_cli(directory, "archive", "study.yaml"), "utf-8")
    return directory


@pytest.fixture
def completed_project(archived_project, tmp_path):
    """That study with its report, scores, publication and archive. Each test has a copy, without .snakemake/."""
    return shutil.copytree(archived_project, tmp_path / "a copy", ignore=shutil.ignore_patterns(".snakemake"))
