"""The columns that a study needs from each source, merged so that a file is read once for all its waves."""

import zlib
from typing import Any

from surveypca.config.base import ConfigModel
from surveypca.config.source import ReadOptions, SourceConfig
from surveypca.config.study import StudyConfig
from surveypca.config.wave_spec import WaveSpec, build_wave_spec


class SourceRequest(ConfigModel):
    source: SourceConfig
    read_options: ReadOptions = ReadOptions()
    requested_columns: list[list[str]] = []  # the distinct per-wave column lists, by name in the file
    glob_patterns: list[str] = []  # glob patterns for additional columns
    numeric_columns: list[str] = []  # numerous and known to be numeric: the replicate weights
    simulated_wave: WaveSpec | None = None  # the wave to simulate, for a synthetic source


def list_source_keys(spec: WaveSpec) -> list[str]:
    """Return a filename-safe key for the wave's main source, then one for each joined source."""
    options_per_source = [spec.wave.read, *(join.read for join in spec.wave.join)]
    keys = []
    for source, read_options in zip(spec.wave.sources, options_per_source, strict=True):
        identity = (
            source.model_dump_json() + read_options.model_dump_json() + (spec.name if source.simulate else "")
        )
        keys.append(f"{zlib.crc32(identity.encode()):08x}{zlib.adler32(identity.encode()):08x}")
    return keys


def map_file_column_names(spec: WaveSpec) -> list[dict[str, str]]:
    """For each of the wave's sources, map the study's column names to the names in that file."""
    joins, name_maps = spec.wave.join, []
    for join in [None, *joins]:
        other_join_columns = {
            name
            for other_join in joins
            if other_join is not join
            for name in other_join.columns
            if name not in other_join.key
        }
        name_map = {
            name: spec.get_file_column_name(name) for name in spec.columns if name not in other_join_columns
        }
        name_maps.append(name_map | join.columns if join else name_map)
    return name_maps


def build_wave_requests(spec: WaveSpec) -> list[SourceRequest]:
    options_per_source = [spec.wave.read, *(join.read for join in spec.wave.join)]
    replicates = spec.design.replicate_weights
    return [
        SourceRequest(
            source=source,
            read_options=read_options,
            requested_columns=[sorted(set(name_map.values()))],
            glob_patterns=replicates.glob_patterns if replicates else [],
            numeric_columns=[name_map[name] for name in replicates.column_names if name in name_map]
            if replicates
            else [],
            simulated_wave=spec if source.simulate else None,
        )
        for source, read_options, name_map in zip(
            spec.wave.sources, options_per_source, map_file_column_names(spec), strict=True
        )
    ]


def build_source_requests(study: StudyConfig) -> dict[str, SourceRequest]:
    """Return the merged requests by source key. Splitting the study's waves does not change them."""
    requests_by_key: dict[str, SourceRequest] = {}
    for wave_name in study.waves:
        spec = build_wave_spec(study, wave_name)
        for key, request in zip(list_source_keys(spec), build_wave_requests(spec), strict=True):
            previous_request = requests_by_key.get(key, request)
            requests_by_key[key] = SourceRequest(
                source=previous_request.source,
                read_options=previous_request.read_options,
                requested_columns=_merge_lists(previous_request.requested_columns, request.requested_columns),
                glob_patterns=_merge_lists(previous_request.glob_patterns, request.glob_patterns),
                numeric_columns=_merge_lists(previous_request.numeric_columns, request.numeric_columns),
                simulated_wave=previous_request.simulated_wave,
            )
    return requests_by_key


def _merge_lists(first: list[Any], second: list[Any]) -> list[Any]:
    return [*first, *(entry for entry in second if entry not in first)]
