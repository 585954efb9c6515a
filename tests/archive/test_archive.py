import getpass
import io
import json
import os
import posixpath
import re

import pandas as pd
import pytest

from surveypca import limits
from surveypca.archive.verify import verify_archive
from surveypca.errors import InputError
from surveypca.io.remote.dataverse import TOKEN_ENV_VAR
from tests.archive.helpers import (
    MINIMAL_ANALYSIS,
    build_archives,
    decompress_member,
    perturb_cell,
    read_members,
    write_archive,
)
from tests.helpers import ROOT, make_survey, run_cli, write_study

pytestmark = pytest.mark.xdist_group("archive")
EMAIL_DOMAIN = b"@example.org"


@pytest.fixture(scope="module")
def archived_project(tmp_path_factory):
    """A long-format panel with email addresses as ids, in an unused column, and as an invalid response."""
    directory = tmp_path_factory.mktemp("private")
    waves = [
        make_survey(seed=seed).assign(year=2024 + seed).sample(frac=0.9, random_state=seed)
        for seed in range(3)
    ]
    data = pd.concat(waves, ignore_index=True).astype({"q1": object})
    data = data.assign(
        id="person" + data["id"].astype(str) + EMAIL_DOMAIN.decode(),
        contact=f"someone{EMAIL_DOMAIN.decode()}",
    )
    data.loc[5, "q1"] = f"typed{EMAIL_DOMAIN.decode()}"
    data.drop(columns="w").to_csv(directory / "long.csv", index=False)
    data.drop_duplicates("id")[["id", "w", "contact"]].to_excel(directory / "weights.xlsx", index=False)
    source = {"source": str(directory / "long.csv"), "join": {"source": "weights.xlsx", "key": "id"}}
    settings = {
        "id": "id",
        "panel": True,
        "group": "group",
        "design": {"weight": "w"},
        "cleaning": {"invalid": "drop"},
        "scores": {"keep": "contact", "attach": True},
        "waves": {year: source | {"where": {"year": year}} for year in ("2024", "2025")},
        "analysis": MINIMAL_ANALYSIS,
    }
    build_archives(directory, ["extract", "raw"], **settings)
    write_study(directory, **settings)
    run_cli(directory, "archive", "study.yaml")
    (directory / "none.zip").write_bytes((directory / "archives/study.zip").read_bytes())
    return directory


def test_email_addresses_appear_only_in_raw_archive(archived_project):
    reports = {
        str(path): path.read_bytes() for path in (archived_project / "reports").rglob("*") if path.is_file()
    }
    for content in (
        reports,
        read_members(archived_project / "none.zip"),
        read_members(archived_project / "extract.zip"),
    ):
        assert not [name for name, data in content.items() if EMAIL_DOMAIN in decompress_member(name, data)]
    assert EMAIL_DOMAIN in read_members(archived_project / "raw.zip")["data/raw/long.csv"]
    assert not [name for name in read_members(archived_project / "none.zip") if name.startswith("data/")]


def test_extract_omits_responses_of_excluded_rows(archived_project):
    extract = pd.read_parquet(
        io.BytesIO(read_members(archived_project / "extract.zip")["data/raw/2024.parquet"])
    )
    assert set(extract.query("year != '2024'")["q2"]) == {""}
    assert "contact" not in extract


@pytest.mark.parametrize("level", ["none", "raw"])
def test_archive_contains_no_local_path_or_user_name(archived_project, level):
    private_strings = [str(archived_project).encode(), str(ROOT).encode(), f"/{getpass.getuser()}/".encode()]
    content = {
        name: decompress_member(name, data)
        for name, data in read_members(archived_project / f"{level}.zip").items()
    }
    assert not [name for name, data in content.items() if any(text in data for text in private_strings)]


def test_archive_is_byte_reproducible(archived_project):
    run_cli(archived_project, "archive", "study.yaml", "--forceall")
    assert (archived_project / "archives/study.zip").read_bytes() == (
        archived_project / "none.zip"
    ).read_bytes()


def test_archive_contains_every_package_file(archived_project):
    package = ROOT / "workflow"
    files = [
        path for path in (package / "surveypca").rglob("[!.]*") if path.is_file() and path.suffix != ".pyc"
    ]
    content = read_members(archived_project / "none.zip")
    assert {path.suffix for path in files} >= {".py", ".smk", ".js", ".css"}
    assert not [path for path in files if f"code/{path.relative_to(package).as_posix()}" not in content]


def test_readme_lists_exhibit_rules_and_leaves_rights_unchecked(archived_project):
    content = read_members(archived_project / "none.zip")
    readme = content["README.md"].decode()
    rule_source = "".join(data.decode() for name, data in content.items() if name.endswith(".smk"))
    for name in (name for name in content if name.startswith(("results/tables/", "results/figures/"))):
        (line,) = [line for line in readme.splitlines() if f"`{name}`" in line]
        assert all(f" {rule}:" in rule_source and rule for rule in line.split(" | ")[1].split(", ")), line
    for fragment in (
        "### Summary of availability",
        "| Storage |",
        "## References",
        "2 to be had from whoever",
    ):
        assert fragment in readme
    assert "- [ ]" in readme
    assert "[x]" not in readme.lower()


def test_html_links_resolve_within_archive(archived_project):
    content = read_members(archived_project / "none.zip")
    for page in ("index.html", "results/report.html"):
        links = re.findall(r'<a [^>]*href="([^"#:]+)"', content[page].decode())
        assert links
        assert {posixpath.normpath(posixpath.join(page, "..", link)) for link in links} <= set(content)


def test_codebook_describes_every_table_column(archived_project):
    content = read_members(archived_project / "none.zip")
    codebook = pd.read_csv(io.BytesIO(content["codebook.csv"]))
    for name in (name for name in content if name.startswith("results/tables/")):
        entries = codebook[codebook["file"] == name]
        assert entries["variable"].dropna().tolist() == list(pd.read_csv(io.BytesIO(content[name])))
        assert entries["label"].notna().all(), name
    roles = codebook[codebook["file"].isna()].groupby("role")["variable"].agg(list)
    assert roles[["id", "weight", "group", "filter"]].tolist() == [["id"], ["w"], ["group"], ["year"]]


def test_extract_verifies_without_executing_archived_code(archived_project, tmp_path):
    marker_code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    injected_files = dict.fromkeys(
        ["rerun.py", "Snakefile", "surveypca.py", "code/surveypca/__init__.py"], marker_code.encode()
    )
    write_archive(read_members(archived_project / "extract.zip") | injected_files, tmp_path / "a.zip")
    output = run_cli(tmp_path, "verify", "a.zip")
    assert "the same version number, but different source code" in output
    assert "VERIFIED: every table agrees" in output
    assert list(tmp_path.iterdir()) == [tmp_path / "a.zip"]


def test_excluded_files_are_read_from_data_directory(archived_project, capsys):
    with pytest.raises(InputError, match=r"does not include long\.csv"):
        verify_archive(archived_project / "none.zip", None)
    assert verify_archive(archived_project / "none.zip", archived_project), capsys.readouterr().out


def test_rerun_unsets_dataverse_token(archived_project, monkeypatch):
    recorded_tokens = []

    def record_token(*_):
        recorded_tokens.append(os.environ.get(TOKEN_ENV_VAR))
        raise InputError("stopped")

    monkeypatch.setenv(TOKEN_ENV_VAR, "secret")
    monkeypatch.setattr("surveypca.archive.verify.build_study_results", record_token)
    assert not verify_archive(archived_project / "raw.zip", None)
    assert recorded_tokens == [None]
    assert os.environ[TOKEN_ENV_VAR] == "secret"


def test_reports_modified_data_file(archived_project, tmp_path, capsys):
    content = read_members(archived_project / "raw.zip")
    header, first_row, other_rows = content["data/raw/long.csv"].split(b"\n", 2)
    content["data/raw/long.csv"] = b"\n".join(
        [header, (b"2" if first_row[:1] == b"1" else b"1") + first_row[1:], other_rows]
    )
    assert not verify_archive(write_archive(content, tmp_path / "a.zip"), None)
    output = capsys.readouterr().out
    assert "data/raw/long.csv: SHA-256 differs" in output
    assert "results/tables/items.csv, line 2 (2024, q1), mean" in output


def test_reports_modified_result_despite_valid_checksum(archived_project, tmp_path, capsys):
    content = perturb_cell(read_members(archived_project / "raw.zip"), "eigenvalues", 1, "eigenvalue", 1e-4)
    content = perturb_cell(content, "trend", 0, "se", 1e-3)
    assert not verify_archive(write_archive(content, tmp_path / "a.zip"), None)
    output = capsys.readouterr().out
    assert "results/tables/eigenvalues.csv, line 3 (2024, PC2), eigenvalue" in output
    assert "NOT VERIFIED: 2 problems" in output


def test_rejects_unsafe_archives(archived_project, tmp_path, monkeypatch):
    content = read_members(archived_project / "raw.zip")
    manifest = json.loads(content["manifest.json"])
    for replaced_members, message in [
        ({"../escaped.txt": b""}, "outside the archive's directory"),
        ({"/escaped.txt": b""}, "outside the archive's directory"),
        (
            {"manifest.json": json.dumps(manifest | {"study": "../study"}).encode()},
            "outside the archive's directory",
        ),
        ({"manifest.json": json.dumps(manifest | {"format_version": 99}).encode()}, "newer"),
        (
            {"study.yaml": content["study.yaml"].replace(b"data/raw/long.csv", b"../long.csv")},
            "outside the archive's data",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            verify_archive(write_archive(content | replaced_members, tmp_path / "a.zip"), None)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="exceeds the limit"):
        verify_archive(archived_project / "raw.zip", None)
