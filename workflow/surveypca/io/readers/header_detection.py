"""Detect the header of a text file or worksheet, and drop the non-data rows around the respondents."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import pandas as pd

from surveypca.io.parse_cells import parse_number
from surveypca.io.readers.footer_detection import find_summary_rows, validate_no_ids
from surveypca.io.readers.raw_table import (
    DUPLICATE_SUFFIX_PATTERN,
    ColumnMetadata,
    RawTable,
    deduplicate_names,
    find_columns,
)
from surveypca.text import normalize_key, to_text

Row = Sequence[object]

HEADER_SEARCH_ROWS = 60  # leading rows searched for the header
MAX_QUESTION_ROWS = 3
FOOTNOTE_SEARCH_ROWS = 10  # trailing rows searched for footnotes


@dataclass(frozen=True)
class Header:
    row_index: int
    names: list[str]
    column_indices: dict[str, int]


def find_header(leading_rows: Sequence[Row], requested_columns: list[str] | None) -> Header:
    """Return the first row that contains the most `requested_columns`.

    In a two-row header, some names are in the row above. If no name matches, return the first full row.
    """
    leading_rows = leading_rows[:HEADER_SEARCH_ROWS]
    keys = set(map(normalize_key, requested_columns or ()))
    keys |= {suffix_match[1] for key in keys if (suffix_match := DUPLICATE_SUFFIX_PATTERN.fullmatch(key))}
    matched_keys = [keys.intersection(map(normalize_key, set(row))) for row in leading_rows] if keys else []
    if not keys or not keys <= set().union(*matched_keys):
        row = _find_first_full_row(leading_rows)
        names = _resolve_column_names(leading_rows, row)
        if not requested_columns:
            return Header(row, names, {name: column_index for column_index, name in enumerate(names) if name})
        qualified_names = [name for name in _qualify_names(leading_rows, row) if name]
        if not any(matched_keys) or keys.intersection(map(normalize_key, qualified_names)):
            return Header(row, names, find_columns(names, requested_columns))
    row = max(
        range(len(leading_rows)),
        key=lambda row_index: (
            len(matched_keys[row_index] | matched_keys[max(row_index - 1, 0)]),
            len(matched_keys[row_index]),
        ),
    )
    columns = find_columns(leading_rows[row], requested_columns or ())
    upper_row_indices = find_columns(
        leading_rows[max(row - 1, 0)], [name for name in requested_columns or () if name not in columns]
    )
    header_index = row + _has_item_numbers_below(leading_rows, row)
    return Header(
        header_index, _resolve_column_names(leading_rows, header_index), columns | upper_row_indices
    )


def _find_first_full_row(leading_rows: Sequence[Row]) -> int:
    filled_indices = [
        {column_index for column_index, cell in enumerate(row) if column_index and to_text(cell)}
        for row in leading_rows
    ]
    used_indices = {
        column_index
        for column_index, fill_count in Counter(
            column_index for row in filled_indices for column_index in row
        ).items()
        if fill_count > len(leading_rows) / 5
    }
    coverage_counts = [
        len((row | filled_indices[max(row_index - 1, 0)]) & used_indices) if row else 0
        for row_index, row in enumerate(filled_indices)
    ]
    if not coverage_counts:
        return 0
    row_index = coverage_counts.index(max(coverage_counts))
    # The first respondent is not a second header row, even if it fills a column that has no name.
    if (
        row_index
        and coverage_counts[row_index - 1] > 0.75 * coverage_counts[row_index]
        and not _has_item_numbers_below(leading_rows, row_index - 1)
        and sum(parse_number(cell) is not None for cell in leading_rows[row_index]) > len(used_indices) / 2
    ):
        return row_index - 1
    return row_index + _has_item_numbers_below(leading_rows, row_index)


def _has_item_numbers_below(leading_rows: Sequence[Row], row_index: int) -> bool:
    """Return whether the next row numbers the items 1, 2, 3, … under names that span or repeat."""
    if row_index + 1 >= len(leading_rows):
        return False
    numbered_cells = [
        (number, to_text(name))
        for name, cell in zip(leading_rows[row_index], leading_rows[row_index + 1], strict=False)
        if (number := parse_number(cell)) is not None
    ]
    numbers, names = [number for number, _ in numbered_cells], [name for _, name in numbered_cells]
    return (
        len(numbers) >= 3
        and numbers[:2] == [1, 2]
        and all(current in (1, previous + 1) for previous, current in pairwise(numbers))
        and len(set(filter(None, names))) <= len(names) / 2
    )


def _fill_forward(previous_cell: str, cell: str) -> str:
    return cell or previous_cell


def _qualify_names(leading_rows: Sequence[Row], header_index: int) -> list[str]:
    """Return "Heading [name]" for each number or duplicate under a heading that spans columns, else ""."""
    names = [to_text(cell) for cell in leading_rows[header_index]] if leading_rows else []
    names = [key if (key := normalize_key(name)).isdigit() else name for name in names]  # 1.0 is 1
    upper_cells = [to_text(cell) for cell in leading_rows[header_index - 1]] if header_index else []
    upper_cells = (upper_cells + [""] * len(names))[: len(names)]
    headings = list(accumulate(upper_cells, _fill_forward))
    heading_counts = Counter(heading for heading, name in zip(headings, names, strict=True) if name)
    name_counts, pair_counts = Counter(map(normalize_key, names)), Counter(zip(headings, names, strict=True))
    # A single heading over several differently named columns is the file's title.
    is_title = len(heading_counts) == 1 and not all(name.isdigit() for name in names if name)
    return [
        f"{heading} [{name}]"
        if name
        and heading
        and not is_title
        and (name.isdigit() or name_counts[normalize_key(name)] > 1)
        and heading_counts[heading] > 1
        and pair_counts[heading, name] == 1
        else ""
        for heading, name in zip(headings, names, strict=True)
    ]


def _resolve_column_names(leading_rows: Sequence[Row], header_index: int) -> list[str]:
    """Return each column's name: qualified, or else its own cell or the cell above if unique, or numbered."""
    header_names, upper_names = (
        [to_text(cell) for cell in leading_rows[row_index]] if 0 <= row_index < len(leading_rows) else []
        for row_index in (header_index, header_index - 1)
    )
    upper_names += [""] * (len(header_names) - len(upper_names))
    name_counts = Counter(map(normalize_key, header_names))
    combined_counts = name_counts + Counter(map(normalize_key, upper_names))
    names = []
    for name, numbered_name, upper_name, qualified_name in zip(
        header_names,
        deduplicate_names(header_names),
        upper_names,
        _qualify_names(leading_rows, header_index),
        strict=False,
    ):
        is_unique = name and name_counts[normalize_key(name)] == 1
        uses_upper_name = not is_unique and upper_name and combined_counts[normalize_key(upper_name)] == 1
        names.append(qualified_name or (upper_name if uses_upper_name else numbered_name))
    return names


def build_grid_table(header: Header, columns: Mapping[str, object], metadata: ColumnMetadata) -> RawTable:
    cells = pd.DataFrame(dict(columns), copy=False)
    cells.index = pd.RangeIndex(header.row_index + 2, header.row_index + 2 + len(cells))
    return RawTable(
        cells, dict.fromkeys(columns, metadata), [name for name in header.names if name], is_grid=True
    )


def build_table_from_rows(header: Header, rows: Iterable[Row], metadata: ColumnMetadata) -> RawTable:
    columns: dict[str, list[object]] = {name: [] for name in header.column_indices}
    for row in rows:
        for name, column_index in header.column_indices.items():
            columns[name].append(row[column_index] if column_index < len(row) else "")
    return build_grid_table(
        header, {name: pd.Series(cells, dtype=object) for name, cells in columns.items()}, metadata
    )


def _is_note(cell: object, preceding_ids: pd.Series) -> bool:
    """Return whether `cell`, in an id column, is a phrase or punctuation although the ids are single words."""
    text = to_text(cell)
    is_phrase = bool(text) and (" " in text or not any(map(str.isalnum, text)))
    return is_phrase and not any(" " in to_text(other_id) for other_id in preceding_ids.iloc[:200])


def drop_non_data_rows(
    table: RawTable,
    response_columns: list[str],
    known_labels: Collection[str],
    id_columns: Sequence[str] = (),
) -> RawTable:
    """Drop question text and import ids below the header, and footnotes and totals after the last row.

    In `response_columns`, a respondent's cell is a number, one of `known_labels`, or a repeated value.
    A row with an id in `id_columns` is never dropped.
    """
    if not table.is_grid or not response_columns or table.cells.empty:
        return table
    cells, ids = (
        table.cells[response_columns],
        table.cells[[name for name in id_columns if name in table.cells]],
    )

    def get_non_response_texts(row_index: int) -> list[str] | None:
        """Return the row's cells as text, or None if any of them could be a response."""
        if any(parse_number(cell) is not None for cell in ids.iloc[row_index]):
            return None
        values = dict(zip(response_columns, cells.iloc[row_index], strict=True))
        texts = {name: value for name, value in values.items() if not table.metadata[name].is_missing(value)}
        if any(
            normalize_key(value) in known_labels or parse_number(value) is not None
            for value in texts.values()
        ):
            return None
        if any((cells[name].iloc[:5000] == value).sum() > 1 for name, value in texts.items()):
            return None
        return [to_text(texts.get(name, "")) for name in response_columns]

    metadata = dict(table.metadata)
    start_index = dropped_count = 0
    for row_index in range(min(len(cells), HEADER_SEARCH_ROWS)):
        texts = get_non_response_texts(row_index)
        if texts is None or dropped_count == MAX_QUESTION_ROWS or 0 < sum(map(bool, texts)) < len(texts) / 2:
            break
        if any(texts):
            start_index = row_index + 1
            dropped_count += 1
            text_counts = Counter(texts)
            for name, text in zip(response_columns, texts, strict=True):
                if not metadata[name].wording and not text.startswith("{") and text_counts[text] == 1:
                    metadata[name] = replace(metadata[name], wording=text)
    stop_index = len(cells)
    for row_index in range(stop_index - 1, max(start_index, stop_index - FOOTNOTE_SEARCH_ROWS), -1):
        texts = get_non_response_texts(row_index)
        # A footnote occupies only the file's first column; text in any other column is a response.
        if texts is None or any(
            cell_text and normalize_key(column_name) != normalize_key(table.available_columns[0])
            for column_name, cell_text in zip(response_columns, texts, strict=True)
        ):
            break
        if any(texts) or any(
            _is_note(column.iloc[row_index], column.iloc[start_index:row_index]) for _, column in ids.items()
        ):
            stop_index = row_index
            dropped_count += 1
    data_rows = table.cells.iloc[start_index:stop_index]
    if summary_labels := find_summary_rows(data_rows[response_columns], metadata):
        validate_no_ids(ids.iloc[start_index:stop_index], summary_labels)
        data_rows = data_rows.drop(summary_labels)
    return replace(
        table, cells=data_rows, metadata=metadata, non_data_row_count=dropped_count + len(summary_labels)
    )
