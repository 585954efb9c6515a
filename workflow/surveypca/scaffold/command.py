"""`surveypca init`: detect the item batteries in a data file, and write a study file for one of them."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from surveypca import limits
from surveypca.config.generate_reference import render_json_schema
from surveypca.config.source import ReadOptions
from surveypca.errors import InputError, add_error_context
from surveypca.io.files import write_file
from surveypca.io.readers import read_table
from surveypca.io.readers.header_detection import drop_non_data_rows
from surveypca.io.readers.raw_table import RawTable, deduplicate_names
from surveypca.preprocessing.detect_replicate_weights import detect_replicate_sets
from surveypca.scaffold import parse_names, select_items
from surveypca.scaffold.detect_batteries import find_batteries
from surveypca.scaffold.detect_matrix import detect_matrix_items
from surveypca.scaffold.detect_row_structure import filter_valid_responses, reject_long_format
from surveypca.scaffold.profile_columns import ColumnProfile, profile_column
from surveypca.scaffold.proposal import build_study_proposal
from surveypca.scaffold.render_yaml import SCHEMA_FILE_NAME, render_matrix_study, render_study
from surveypca.text import format_count, format_quoted_list


def initialize_study(
    data_path: Path,
    item_selectors: list[str] | None,
    battery_number: int | None,
    output_path: Path | None,
    sheet: str | None,
    encoding: str | None = None,
    sample_size: int | None = None,
    weight: str | None = None,
) -> None:
    output_path = output_path or Path(
        re.sub(r"[^\w-]+", "-", data_path.name.lstrip(".").partition(".")[0]) + ".yaml"
    )
    if output_path.exists():
        raise InputError(f"{output_path} already exists and was not modified; choose another with --output")
    if output_path.suffix not in (".yaml", ".yml"):
        raise InputError(f"{output_path}: the --output file name must end in .yaml or .yml")
    try:
        read_options = ReadOptions(sheet=sheet, encoding=encoding)
    except ValueError:
        raise InputError(f"`{encoding}` is not an encoding; try utf-8 or windows-1252") from None
    with add_error_context(str(data_path)):
        table = read_table(data_path, None, read_options)
        read_options = read_options.model_copy(update={"sheet": sheet or table.sheet})
        if matrix_columns := detect_matrix_items(table):
            if weight and weight.lower() != "none":
                raise InputError("--weight does not apply to a correlation or covariance matrix")
            yaml_text, summary = _draft_matrix_study(
                data_path, read_options, matrix_columns, item_selectors, sample_size
            )
        elif sample_size is not None:
            raise InputError(
                "--respondents applies only to a correlation or covariance matrix, and this file is not one"
            )
        else:
            yaml_text, summary = _draft_respondent_study(
                data_path, read_options, table, item_selectors, battery_number, weight
            )
    write_file(output_path, yaml_text)
    if not (schema_path := output_path.with_name(SCHEMA_FILE_NAME)).exists():
        write_file(schema_path, render_json_schema())
    print(f"Wrote {output_path}, for {summary}")
    print(f"Next:  surveypca run {shlex.quote(str(output_path))}")


def _draft_matrix_study(
    data_path: Path,
    read_options: ReadOptions,
    columns: list[str],
    selectors: list[str] | None,
    sample_size: int | None,
) -> tuple[str, str]:
    if sample_size is None or sample_size < 3:
        raise InputError(
            f"this is a correlation or covariance matrix of {len(columns)} items, "
            "not respondent-level data; specify its sample size (at least 3) with --respondents N"
        )
    selected_names = [
        name
        for selector in select_items.split_selectors(selectors or [], columns)
        for name in select_items.match_columns(selector, columns)
    ]
    items = list(dict.fromkeys(selected_names or columns))
    return render_matrix_study(
        data_path, read_options, items, sample_size
    ), f"a matrix of {format_count(len(items), 'item')}"


def _draft_respondent_study(
    data_path: Path,
    read_options: ReadOptions,
    table: RawTable,
    selectors: list[str] | None,
    battery_number: int | None,
    weight: str | None,
) -> tuple[str, str]:
    """Return the study file's YAML and the summary to print, for respondent-level data."""
    # Column matching is case-insensitive, so `How` and `how` get numeric suffixes, like exact duplicates.
    unique_names = deduplicate_names(list(table.metadata))
    metadata = dict(zip(unique_names, table.metadata.values(), strict=True))
    id_columns = [
        name
        for name in unique_names
        if parse_names.RESPONDENT_ID_PATTERN.fullmatch(parse_names.tokenize_name(name))
    ]
    table = drop_non_data_rows(
        replace(table, cells=table.cells.set_axis(unique_names, axis=1), metadata=metadata),
        unique_names,
        (),
        id_columns,
    )
    if table.cells.empty:
        raise InputError("the file has no data rows under a header")
    row_filter = filter_valid_responses(table)
    cells = row_filter.table.cells
    columns = [profile_column(name, cells[name], table.metadata[name]) for name in unique_names]
    if selectors:
        explicit_names = select_items.split_selectors(selectors, list(table.metadata))
        items, warnings = _resolve_selectors(explicit_names, columns)
    else:
        batteries = find_batteries(columns)
        reject_long_format(row_filter.table, any(len(battery.columns) > 2 for battery in batteries))
        explicit_names, items = [], select_items.select_battery(batteries, battery_number).columns
        warnings = _list_exclusion_warnings(items, columns)
    if not 2 <= len(items) <= limits.MAX_ITEMS:
        raise InputError(f"{format_count(len(items), 'item')} selected; PCA needs 2 to {limits.MAX_ITEMS:,}")
    proposal = build_study_proposal(
        replace(row_filter, warnings=[*warnings, *row_filter.warnings]), items, set(explicit_names), weight
    )
    if any(item.name == proposal.weight for item in proposal.battery.columns):
        raise InputError(f"--weight: `{proposal.weight}` is among the items; list the others with --items")
    scale_description = str(proposal.scales[0]) if len(proposal.scales) == 1 else "on several scales"
    lines = [
        select_items.describe_battery(proposal.battery, scale_description),
        *(f"  {warning}" for warning in proposal.warnings),
    ]
    if detect_replicate_sets(table.available_columns):
        lines.append("  The file has replicate weights. Check their `type` under `design` in the draft.")
    if proposal.respondent_key.wave_candidate:
        lines.append(
            f"  If `{proposal.respondent_key.wave_candidate}` identifies waves, uncomment `split` in the draft."
        )
    if any(scale.scale_type == "unnumbered" for scale in proposal.scales):
        lines.append(
            "The order of the response labels is unknown: assign their codes under `values` before running."
        )
    return render_study(
        data_path, read_options, proposal, [column for column in columns if column not in items]
    ), "\n".join(lines)


def _resolve_selectors(
    selectors: list[str], columns: list[ColumnProfile]
) -> tuple[list[ColumnProfile], list[str]]:
    """Resolve `selectors` to items and warnings.

    An explicit name is always included. A range or glob pattern keeps only the mutually compatible columns.
    """
    columns_by_name = {column.name: column for column in columns}
    selected_columns: list[ColumnProfile] = []
    excluded_names: list[str] = []
    for selector in selectors:
        matched_columns = [
            columns_by_name[name] for name in select_items.match_columns(selector, list(columns_by_name))
        ]
        compatible_columns = select_items.select_compatible_columns(matched_columns)
        selected_columns += compatible_columns
        excluded_names += [column.name for column in matched_columns if column not in compatible_columns]
    excluded_names = [name for name in excluded_names if columns_by_name[name] not in selected_columns]
    warnings = (
        [
            f"Excluded, because their scale or respondent base differs: {format_quoted_list(excluded_names, 20)}."
        ]
        if excluded_names
        else []
    )
    return list(dict.fromkeys(selected_columns)), warnings


def _list_exclusion_warnings(items: list[ColumnProfile], columns: list[ColumnProfile]) -> list[str]:
    """Warn about columns that share the items' name stem but were excluded from the battery."""
    shared_stems = set.intersection(*(set(parse_names.list_name_stems(item.name)) for item in items[:2]))
    stem = next(
        (candidate for candidate in parse_names.list_name_stems(items[0].name) if candidate in shared_stems),
        "",
    )
    if not parse_names.is_question_stem(stem):
        columns = columns[max(0, columns.index(items[0]) - 1) : columns.index(items[-1]) + 2]
    excluded_names = [
        column.name
        for column in columns
        if stem in parse_names.list_name_stems(column.name) and column not in items
    ]
    if not excluded_names:
        return []
    return [
        f"Similarly named but excluded, as the scale or respondent base differs: {format_quoted_list(excluded_names)}."
    ]
