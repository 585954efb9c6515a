"""Read Excel and OpenDocument workbooks."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from surveypca import limits
from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers.header_detection import HEADER_SEARCH_ROWS, Header, build_grid_table, find_header
from surveypca.io.readers.raw_table import ColumnMetadata, RawTable, find_columns
from surveypca.io.readers.sheet_extent import get_unpacked_size, read_xlsx_extent, validate_extent
from surveypca.text import format_quoted_list


def read_file(
    path: Path,
    requested_columns: list[str] | None,
    read_options: ReadOptions,
    numeric_columns: Collection[str],
) -> RawTable:
    with _open_workbook(path) as workbook:
        names = _list_candidate_sheets(workbook, read_options.sheet)
        candidates: list[tuple[CalamineSheet, Header]] = []
        for name in names:
            sheet = _get_sheet(workbook, name, path)
            header = find_header(
                sheet.to_python(skip_empty_area=False, nrows=HEADER_SEARCH_ROWS), requested_columns
            )
            candidates.append((sheet, header))
            if requested_columns and len(header.column_indices) == len(requested_columns):
                break
        sheet, header = max(
            candidates,
            key=lambda candidate: (
                len(candidate[1].column_indices) if requested_columns else 0,
                candidate[0].height * candidate[0].width,
            ),
        )
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)[header.row_index + 1 :]
        columns = {
            name: _to_series([row[column_index] for row in rows])
            for name, column_index in header.column_indices.items()
        }
        table = build_grid_table(header, columns, ColumnMetadata(decimal=read_options.decimal))
        return replace(table, sheet=sheet.name) if len(names) > 1 else table


def _to_series(cells: Sequence[object]) -> pd.Series:
    cell_types = set(map(type, cells))
    if cell_types == {float}:
        return pd.Series(np.array(cells))
    return pd.Series(
        list(map(_convert_error_cell, cells)) if CellError in cell_types else cells, dtype=object
    )


def _convert_error_cell(cell: object) -> object:
    """Return an error cell such as #REF! as text, so that it is reported and not treated as missing."""
    return cell.value if isinstance(cell, CellError) else cell


def read_all_rows(path: Path, read_options: ReadOptions) -> list[list[object]]:
    """Return all rows of the worksheet that `read_options.sheet` names, or else of the largest."""
    with _open_workbook(path) as workbook:
        sheets = (
            _get_sheet(workbook, name, path) for name in _list_candidate_sheets(workbook, read_options.sheet)
        )
        rows = max(sheets, key=lambda sheet: sheet.height * sheet.width).to_python(
            False, preserve_errors=True
        )
    return [list(map(_convert_error_cell, row)) for row in rows]


def _open_workbook(path: Path) -> CalamineWorkbook:
    if get_unpacked_size(path) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"the workbook unpacks to more than {limits.MAX_WORKBOOK_BYTES >> 30} GB; save the data as CSV"
        )
    with path.open("rb") as file:
        return CalamineWorkbook.from_filelike(file)


def _list_candidate_sheets(workbook: CalamineWorkbook, requested_sheet: str | None) -> list[str]:
    """Return the candidate worksheets. A hidden one is included only if requested, or if all are hidden."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise InputError("the workbook has charts but no worksheet")
    if not requested_sheet:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if not (matches := find_columns(names, [requested_sheet])):
        raise InputError(f"there is no sheet `{requested_sheet}`; the sheets are {format_quoted_list(names)}")
    return [names[matches[requested_sheet]]]


def _get_sheet(workbook: CalamineWorkbook, name: str, path: Path) -> CalamineSheet:
    validate_extent(path, name, *read_xlsx_extent(path, name))
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        if "limit" not in str(error):
            raise
        raise InputError(f"sheet `{name}` is too large ({error}); save the data as CSV") from None
    if sheet.end:
        validate_extent(path, name, sheet.end[0] + 1, sheet.end[1] + 1)
    return sheet
