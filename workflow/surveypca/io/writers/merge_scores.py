"""Merge the scores into a copy of each wave's source file, matching by row number."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath

import pandas as pd

from surveypca.config.read_requests import build_wave_requests
from surveypca.config.source import ReadOptions
from surveypca.config.study import StudyConfig
from surveypca.config.wave_spec import build_wave_spec
from surveypca.errors import add_error_context
from surveypca.io.readers import READERS, open_data_file, read_table
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.io.writers.append_columns import COPY_FUNCTIONS, AppendedColumns, SourceFile
from surveypca.text import format_quoted_list, make_unique_name, normalize_key

# Source files often already have a column named `wave` or `reason`.
COLUMN_RENAMES = {"wave": "in_wave", "reason": "no_score"}


def attach_scores(
    study: StudyConfig,
    score_table: pd.DataFrame,
    metadata: Mapping[str, ColumnMetadata],
    output_directory: Path,
) -> list[str]:
    """Write a scored copy of each source file to `output_directory`, and return warnings.

    `score_table` contains the rows of all waves, without id or passthrough columns.
    """
    waves_by_file: dict[tuple[Path, ReadOptions], dict[str, list[str]]] = {}
    simulated_waves = [name for name, wave in study.waves.items() if wave.source.simulate]
    for name, wave in study.waves.items():
        if name not in simulated_waves:
            (requested_columns,) = build_wave_requests(build_wave_spec(study, name))[0].requested_columns
            waves_by_file.setdefault((wave.source.local_path, wave.read), {})[name] = requested_columns
    warnings = (
        [f"scores.attach: no source file to copy for simulated wave {format_quoted_list(simulated_waves)}"]
        if simulated_waves
        else []
    )
    used_stems: set[str] = set()
    for (path, read_options), waves in waves_by_file.items():
        with (
            add_error_context(f"scores.attach, {path.as_posix()}"),
            open_data_file(path, read_options) as (_, unpacked_path, unpacked_options),
        ):
            for sheet, wave_names in _group_waves_by_sheet(unpacked_path, unpacked_options, waves).items():
                source_file = SourceFile(
                    unpacked_path, unpacked_options.model_copy(update={"sheet": sheet}), waves[wave_names[0]]
                )
                stem = make_unique_name(_get_file_stem(path), used_stems)
                used_stems.add(normalize_key(stem))
                appended_columns = _build_appended_columns(
                    score_table[score_table["wave"].isin(wave_names)], metadata
                )
                copy_file = COPY_FUNCTIONS[READERS[unpacked_path.suffix.lower()]]
                warnings += copy_file(
                    source_file,
                    appended_columns,
                    output_directory / f"{stem}-scored{unpacked_path.suffix.lower()}",
                )
    return warnings


def _get_file_stem(path: Path) -> str:
    name = PurePath(path.stem) if path.suffix.lower() == ".gz" else path
    return name.stem.lstrip(".") or "data"


def _group_waves_by_sheet(
    path: Path, read_options: ReadOptions, waves: Mapping[str, list[str]]
) -> dict[str | None, list[str]]:
    """Group `waves` by the worksheet or R data frame that contains their columns."""
    if read_options.sheet or READERS[path.suffix.lower()] not in ("spreadsheet", "rdata_frames"):
        return {read_options.sheet: list(waves)}
    sheets = {
        columns: read_table(path, list(columns), read_options).sheet
        for columns in set(map(tuple, waves.values()))
    }
    waves_by_sheet: dict[str | None, list[str]] = {}
    for name, requested_columns in waves.items():
        waves_by_sheet.setdefault(sheets[tuple(requested_columns)], []).append(name)
    return waves_by_sheet


def _build_appended_columns(table: pd.DataFrame, metadata: Mapping[str, ColumnMetadata]) -> AppendedColumns:
    """Return the columns to append to one file.

    Waves in disjoint rows (long format) share the columns. If their rows overlap (wide format), each wave
    gets its own columns, suffixed with its name.
    """
    table = table.set_index("row")
    if table.index.is_unique:
        table = table.drop(columns="wave") if table["wave"].nunique() == 1 else table
        return AppendedColumns(
            table.rename(columns=COLUMN_RENAMES),
            {COLUMN_RENAMES.get(name, name): metadata[name] for name in table.columns},
        )
    columns, column_metadata = {}, {}
    for wave, rows in table.groupby("wave", sort=False):
        for name in rows.columns.drop("wave"):
            suffixed_name = f"{COLUMN_RENAMES.get(name, name)}_{wave}"
            columns[suffixed_name] = rows[name]
            column_metadata[suffixed_name] = replace(
                metadata[name], wording=f"{wave}: {metadata[name].wording}"
            )
    return AppendedColumns(pd.DataFrame(columns), column_metadata)
