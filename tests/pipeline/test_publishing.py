import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from surveypca import paths
from surveypca.io import files
from surveypca.pipeline.messages import format_backup_notices
from surveypca.pipeline.publishing import OutputManifest, open_publisher
from tests.helpers import read_file_tree

PAGE, TABLE = "reports/s/report.html", "reports/s/tables/a.csv"


class SimulatedKill(BaseException):
    pass


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def publish_report(text):
    cache, backups = Path(".snakemake/cache"), {}
    (cache / "tables").mkdir(parents=True, exist_ok=True)
    for name in ("report.html", "tables/a.csv"):
        (cache / name).write_text(text)
    with open_publisher("s", backups) as publisher:
        publisher.publish("report", text, {cache: Path("reports/s")})
    return backups


def read_outputs():
    return {
        name: data.decode() for name, data in read_file_tree(Path()).items() if "manifest.json" not in name
    }


def test_kill_at_any_rename_backs_up_edited_file_only(monkeypatch, tmp_path):
    for kill_index in itertools.count():
        (tmp_path / str(kill_index)).mkdir()
        monkeypatch.chdir(tmp_path / str(kill_index))
        publish_report("first")
        Path(TABLE).write_text("edited")
        renames = itertools.count()

        def replace_or_kill(path, target, kill_index=kill_index, renames=renames):
            if next(renames) == kill_index:
                raise SimulatedKill
            os.replace(path, target)  # noqa: PTH105

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_kill)
            try:
                publish_report("second")
                break
            except SimulatedKill:
                pass
        publish_report("third")
        assert read_outputs() == {PAGE: "third", TABLE: "third", "backups/s/tables/a.csv": "edited"}, (
            kill_index
        )
    assert kill_index > 6


def test_backup_never_overwrites_earlier_backup():
    for text in ("one", "two", "three"):
        publish_report("generated")
        Path(TABLE).write_text(text)
    publish_report("generated")
    assert sorted(read_file_tree(Path("backups/s")).values()) == [b"one", b"three", b"two"]


def test_edited_outdated_file_is_preserved():
    publish_report("first")
    with open_publisher("s", {}) as publisher:
        publisher.withdraw("report")
    Path("data/processed/s/outdated/report.html").write_text("edited")
    publish_report("second")
    publish_report("third")
    assert "edited" in read_outputs().values()


def test_directory_or_file_blocking_an_output_is_backed_up():
    Path(PAGE).mkdir(parents=True)
    Path(PAGE, "inside").write_text("first")
    Path("reports/s/tables").write_text("second")
    assert len(publish_report("generated")) == 2
    assert read_file_tree(Path("backups/s")) == {"report.html/inside": b"first", "tables": b"second"}


def test_corrupt_manifest_makes_every_file_a_backup():
    publish_report("first")
    Path("data/processed/s/manifest.json").write_text('{"study_name": "s", "keys"')
    assert len(publish_report("second")) == 2


def test_upgrade_from_0_2_moves_outdated_and_kept_out_of_reports():
    names = ["outdated/publication/tables.xlsx", "kept/report.html", "model.json"]
    for name in names:
        files.write_file(Path("reports/s", name), name)
    with open_publisher("s", {}) as publisher:
        publisher.claim(Path("s.yaml"), {}, [])
    assert read_file_tree(Path("reports")) == {}
    assert read_file_tree(Path("backups/s")) == {name: name.encode() for name in names}


def test_move_across_file_systems_copies(monkeypatch):
    def replace_within_directory(path, target):
        if path.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        os.replace(path, target)  # noqa: PTH105

    Path("a").write_text("content")
    monkeypatch.setattr(Path, "replace", replace_within_directory)
    files.move_file(Path("a"), Path("elsewhere/b"))
    assert read_file_tree(Path()) == {"elsewhere/b": b"content"}


@pytest.mark.parametrize("study_file", ["project/config/s.yaml", "sibling/s.yaml"])
@pytest.mark.parametrize("relocate", [shutil.copytree, shutil.move])
def test_relocated_project_keeps_its_owner(tmp_path, monkeypatch, study_file, relocate):
    files.write_file(tmp_path / "old" / study_file, "")
    (tmp_path / "old/project").mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / "old/project")
    with open_publisher("s", {}) as publisher:
        publisher.claim(tmp_path / "old" / study_file, {}, [])
    relocate(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new/project")
    assert OutputManifest.load("s").is_owner(tmp_path / "new" / study_file)
    files.write_file(Path("other/s.yaml"), "")
    with pytest.raises(ValueError, match="another study of that name"):
        OutputManifest.load("s").validate_owner(Path("other/s.yaml"))


def test_few_backups_are_named_and_many_are_counted():
    backups = {Path(f"reports/s/{index}.csv"): Path(f"backups/s/{index}.csv") for index in range(9)}
    assert format_backup_notices(dict([backups.popitem()]))[0].startswith(
        "Moved reports/s/8.csv to backups/s/8.csv"
    )
    assert format_backup_notices(backups)[0].startswith("Moved 8 files to backups/s/")


@pytest.mark.parametrize("name", ["Con", "NUL", "com1", "LPT9", "aux"])
def test_windows_device_name_gets_a_suffix(name):
    assert paths.sanitize_directory_name(name).startswith(f"{name}-")
    assert paths.sanitize_directory_name(f"{name}x") == f"{name}x"
