"""Read a published correlation or covariance matrix, full or triangular, as a source."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.parse_cells import parse_number
from surveypca.io.readers import read_grid
from surveypca.io.readers.raw_table import find_columns
from surveypca.stats.survey.sample import Matrix
from surveypca.text import normalize_key, to_text

# Placeholders that journals print on and above the diagonal.
EMPTY_MARKERS = ("", "-", "--", "—", "na", "nan", ".", "none")
NUMBER_PREFIX_PATTERN = re.compile(r"^\(?\d+[.):]\s*(?=\S)")  # as in "3. Vocabulary"


@dataclass(frozen=True)
class SummaryMatrix:
    names: list[str]
    values: Matrix  # as in the file, with NaN for empty cells


def read_matrix(path: Path, read_options: ReadOptions) -> SummaryMatrix:
    return _parse_matrix_rows(read_grid(path, read_options))


def parse_matrix_frame(data: pd.DataFrame) -> SummaryMatrix:
    has_row_labels = not isinstance(data.index, pd.RangeIndex)
    cells = data.reset_index(names=" ") if has_row_labels else data
    return _parse_matrix_rows([list(cells.columns), *cells.to_numpy(object).tolist()])


def _parse_matrix_cell(cell: object) -> float | None:
    """Parse a cell, ignoring significance stars. Return NaN if it is empty, and None if it is text."""
    text = to_text(cell).rstrip("*† ")
    return np.nan if normalize_key(text) in EMPTY_MARKERS else parse_number(text)


def _parse_matrix_rows(rows: list[list[object]]) -> SummaryMatrix:
    """Parse the matrix, taking item names from the first column, or else from the first row."""
    rows = [row for row in rows if any(to_text(cell) for cell in row)]
    header_index = next(
        (row_index for row_index, row in enumerate(rows) if sum(bool(to_text(cell)) for cell in row) > 1), 0
    )
    header, *body = rows[header_index:] or [[]]
    if body and all(_parse_matrix_cell(row[0]) is None for row in body):
        cells = [_parse_matrix_cell(cell) for cell in header[1:]]
        has_header = None in cells or not to_text(header[0]) or cells[:2] == [1, 2]
        body = body if has_header else [header, *body]
        while len(body) > 2 and all(
            _parse_matrix_cell(cell) is None or not to_text(cell) for cell in body[-1][1:]
        ):
            body.pop()  # a footnote row
        names, body = (
            [NUMBER_PREFIX_PATTERN.sub("", to_text(row[0])) for row in body],
            [row[1:] for row in body],
        )
        if has_header:
            body = _reorder_columns(body, [to_text(cell) for cell in header[1:]], names)
    else:
        names = [to_text(cell) for cell in header if to_text(cell)]
    values = np.full((len(body), len(body)), np.nan)
    if len(names) != len(body) or len(body) < 2:
        raise InputError(
            f"the matrix must have one row and one column per item, but has {len(body)} rows "
            f"for {len(names)} names"
        )
    for j, row in enumerate(body):
        for k, cell in enumerate(row):
            number = _parse_matrix_cell(cell)
            if number is None or (k >= len(body) and not np.isnan(number)):
                raise InputError(
                    f'the row of `{names[j]}` has "{to_text(cell)[:40]}" in column {k + 1}; keep only '
                    "the item names and the square matrix, with no means or SDs"
                )
            if k < len(body):
                values[j, k] = number
    return SummaryMatrix(names, values)


def _reorder_columns(body: list[list[object]], header: list[str], names: list[str]) -> list[list[object]]:
    """Reorder the columns of `body` to match `names`, if `header` is a permutation of `names`."""
    index_by_name = find_columns(header, names, strict=False)
    if len(index_by_name) < len(names) or len(header) != len(names):
        return body
    return [
        [row[index_by_name[name]] if index_by_name[name] < len(row) else "" for name in names] for row in body
    ]
