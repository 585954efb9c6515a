"""Relocate a study's input files to data/raw/, and remove secrets and private paths from its settings."""

import io
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from surveypca import paths
from surveypca.analysis.study_results import StudyResults
from surveypca.archive.data_extract import Pseudonyms, extract_matrix, extract_wave
from surveypca.archive.manifest import DATA_DIRECTORY, DataFile
from surveypca.config.derived_variables import select_variables
from surveypca.config.design import EXPLICIT_NONE
from surveypca.config.read_requests import build_source_requests, list_source_keys
from surveypca.config.source import SourceConfig
from surveypca.config.study import StudyConfig
from surveypca.config.wave_spec import build_wave_spec
from surveypca.io.files import compute_sha256
from surveypca.io.sources import read_source


@dataclass
class RelocatedStudy:
    settings: dict[str, Any]
    files: list[DataFile] = field(default_factory=list)
    included_paths: dict[str, Path] = field(default_factory=dict)  # keyed by file name in data/raw/
    data_bytes: int = 0  # total size of the files that a rerun reads

    def add_file(self, path: Path, is_included: bool, origin: str = "") -> DataFile:
        checksum, name = compute_sha256(path), path.name.lstrip(".").replace(":", "-")
        if any(file.name.casefold() == name.casefold() and file.sha256 != checksum for file in self.files):
            name = f"{checksum[:8]}-{name}"
        if existing_files := [file for file in self.files if file.name == name]:
            return existing_files[0]
        if is_included:
            self.included_paths[name] = path
        self.data_bytes += path.stat().st_size
        self.files.append(DataFile(name=name, sha256=checksum, included=is_included, origin=origin))
        return self.files[-1]


def relocate_study(results: StudyResults, temporary_directory: Path) -> RelocatedStudy:
    study = _merge_split_waves(results)
    relocated_study = RelocatedStudy(_serialize_settings(study))
    if study.archive.data == "extract":
        _replace_sources_with_extracts(study, relocated_study, temporary_directory)
    else:
        for name, wave in study.waves.items():
            for entry, source in zip(
                list_source_entries(relocated_study.settings, name), wave.sources, strict=True
            ):
                if not source.simulate:
                    file = relocated_study.add_file(
                        source.local_path, study.archive.data == "raw", source.public_url
                    )
                    entry["source"] = _get_remote_source(source, file) or _make_pinned_source(source, file)
    if study.baseline.model:
        relocated_study.settings["baseline"]["model"] = (
            f"{DATA_DIRECTORY}/{relocated_study.add_file(Path(study.baseline.model), True).name}"
        )
    return relocated_study


def list_source_entries(settings: dict[str, Any], wave_name: str) -> list[dict[str, Any]]:
    """Return the dicts in `settings` that define a wave's sources: the wave itself, then each join."""
    wave_settings = settings["waves"][wave_name]
    return [wave_settings, *wave_settings.get("join", [])]


def _merge_split_waves(results: StudyResults) -> StudyConfig:
    """Return the study with the waves that `split` generated merged back into their original entry."""
    parent_names = {wave: name for name, split in results.splits.items() for wave in split.waves}
    waves = {
        parent_names.get(name, name): wave.model_copy(update={"only": None}) if name in parent_names else wave
        for name, wave in results.study.waves.items()
    }
    return results.study.model_copy(update={"waves": waves})


def _serialize_settings(study: StudyConfig) -> dict[str, Any]:
    """Serialize `study` with explicit analysis and cleaning settings, so new defaults cannot alter it."""
    settings = study.model_dump(mode="json", exclude_defaults=True, exclude={"optional"})
    model_defined_keys = (
        {"matrix", "extraction", "rotation", "components", "weighted", "missing", "min_answered"}
        if study.baseline.model
        else set()
    )
    settings["cleaning"] = study.cleaning.model_dump(mode="json")
    settings["analysis"] = study.analysis.model_dump(
        mode="json", exclude_none=True, exclude=model_defined_keys - study.analysis.model_fields_set
    )
    for section in (settings, *settings["waves"].values()):
        if section.get("design", {}).get("weight") == EXPLICIT_NONE:
            section["design"]["weight"] = "none"
    return settings


def _get_remote_source(source: SourceConfig, file: DataFile) -> dict[str, Any] | None:
    """Return the settings of a remote `source`, or None if it must be replaced by a local path.

    It is replaced if its URL may contain credentials, or if its download path differs from the archived one.
    """
    is_public = source.url == source.public_url or (source.doi and not set(source.host or "") & set("@?"))
    return (
        source.model_dump(exclude_defaults=True)
        if is_public and source.local_path == Path(DATA_DIRECTORY, file.name)
        else None
    )


def _make_pinned_source(source: SourceConfig, file: DataFile) -> dict[str, Any]:
    return source.make_dataframe_source(f"{DATA_DIRECTORY}/{file.name}").model_dump(exclude_defaults=True) | {
        "sha256": file.sha256
    }


def _replace_sources_with_extracts(
    study: StudyConfig, relocated_study: RelocatedStudy, temporary_directory: Path
) -> None:
    """Replace each source with an extract. Omit the `scores.keep` columns and variables that are not analysed."""
    if study.scores:
        study = study.model_copy(update={"scores": study.scores.model_copy(update={"keep": []})})
        relocated_study.settings["scores"].pop("keep", None)
    if study.variables:
        study = study.model_copy(update={"variables": select_variables(study.variables, study.columns)})
        relocated_study.settings["variables"] = {
            name: settings
            for name, settings in relocated_study.settings["variables"].items()
            if name in study.variables
        }
    pseudonyms, requests = Pseudonyms(), build_source_requests(study)
    read_cached_source = lru_cache(maxsize=4)(lambda key: read_source(requests[key]))
    for name, wave in study.waves.items():
        if wave.source.simulate:
            continue  # the rerun regenerates simulated data
        spec, stem = build_wave_spec(study, name), paths.sanitize_directory_name(name)
        sources = [read_cached_source(key) for key in list_source_keys(spec)]
        if matrix := sources[0].matrix:
            output_paths = [temporary_directory / f"{stem}.csv"]
            extract_matrix(spec, matrix, output_paths[0])
        else:
            join_paths = [
                temporary_directory / f"{stem}.join{join_number}.parquet"
                for join_number in range(1, len(sources))
            ]
            output_paths = [temporary_directory / f"{stem}.parquet", *join_paths]
            extract_wave(spec, sources, output_paths, pseudonyms)
        for entry, source, output_path in zip(
            list_source_entries(relocated_study.settings, name), wave.sources, output_paths, strict=True
        ):
            entry.pop("columns", None)
            entry.pop("read", None)
            entry["source"] = _make_pinned_source(source, relocated_study.add_file(output_path, True))


def to_yaml(content: dict[str, Any]) -> str:
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False  # the order of waves and items matters
    yaml.width = 110
    yaml.dump(content, stream)
    return stream.getvalue()
