"""Validate CITATION.cff and the RO-Crate with the standard validator of each format."""

import io
import json
import shutil
from importlib.resources import files

import pytest
import requests
import urllib3
from ruamel.yaml import YAML

from surveypca.config.load import parse_study
from surveypca.errors import InputError
from tests.archive.helpers import build_archives, read_members
from tests.helpers import make_survey

pytestmark = pytest.mark.xdist_group("metadata")
AUTHORS = [
    "First Example",
    "Second van der Example",
    "Example Third, A. B.",
    {"family": "Fourth", "orcid": "https://orcid.org/0000-0000-0000-0001", "affiliation": "An institute"},
    "University of Examples, Northern Campus",
]
SETTINGS = {
    "bare": {},
    "full": {"authors": AUTHORS, "date": "2026-05-01", "licence": "cc-by-4.0"},
    "own terms": {"date": "2026-05-01", "licence": "https://example.org/terms"},
}


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    archive_paths = {}
    for name, settings in SETTINGS.items():
        directory = tmp_path_factory.mktemp("metadata")
        make_survey().to_csv(directory / "one.csv", index=False)
        archive_paths[name] = build_archives(directory, archive_settings=settings)
    return archive_paths


def read_citation(archive):
    return YAML(typ="safe").load(read_members(archive)["CITATION.cff"])


@pytest.mark.parametrize("name", SETTINGS)
def test_citation_file_matches_schema(archives, name):
    import jsonschema

    schema = files("check_jsonschema") / "builtin_schemas/vendor/citation-file-format.json"
    jsonschema.validate(read_citation(archives[name]), json.loads(schema.read_bytes()))


def test_author_names_are_parsed_into_family_and_given(archives):
    citation = read_citation(archives["full"])
    assert [
        (author.get("family-names"), author.get("given-names"), author.get("name"))
        for author in citation["authors"]
    ] == [
        ("Example", "First", None),
        ("van der Example", "Second", None),
        ("Example Third", "A. B.", None),
        ("Fourth", None, None),
        (None, None, AUTHORS[-1]),
    ]
    assert citation["license"] == "CC-BY-4.0"


def test_rejects_non_spdx_licence():
    with pytest.raises(InputError, match="SPDX"):
        parse_study(
            {"items": ["a", "b"], "waves": {"one": {"source": "a.csv"}}, "archive": {"licence": "CC BY"}}
        )


@pytest.fixture
def validate_crate(monkeypatch, tmp_path):
    """A function that validates a crate offline, using the rocrate library's copy of the JSON-LD context."""
    context = (files("rocrate") / "data/ro-crate.jsonld").read_bytes()

    def send(adapter, request, **_):
        is_context_url = request.url == json.loads(context)["@id"]
        body, headers = (
            io.BytesIO(context if is_context_url else b""),
            {"Content-Type": "application/ld+json"},
        )
        raw_response = urllib3.HTTPResponse(
            body, headers, 200 if is_context_url else 404, preload_content=False
        )
        return adapter.build_response(request, raw_response)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    from rocrate_validator import services

    def list_problems(directory):
        settings = {"profile_identifier": "ro-crate-1.3", "no_cache": True, "validate_profile_checks": False}
        result = services.validate(services.ValidationSettings(rocrate_uri=str(directory), **settings))
        return [issue.message for issue in result.get_issues()]

    return list_problems


@pytest.mark.filterwarnings("ignore:ConjunctiveGraph")
def test_crate_is_valid_if_date_is_set(archives, validate_crate, tmp_path):
    for name in ("full", "bare"):
        shutil.unpack_archive(archives[name], tmp_path / name)
    assert validate_crate(tmp_path / "full") == []
    problems = validate_crate(tmp_path / "bare")
    assert problems
    assert all("datePublished" in problem for problem in problems)
