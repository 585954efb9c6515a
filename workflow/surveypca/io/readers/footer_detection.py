"""Detect footer rows of totals, means and other summary statistics below the last respondent."""

import re

import numpy as np
import pandas as pd

from surveypca.errors import InputError
from surveypca.io.lexicon import normalize_text
from surveypca.io.parse_cells import parse_identifiers, parse_numbers
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.stats.survey.sample import Matrix, Vector
from surveypca.text import format_list, to_text

FOOTER_SEARCH_ROWS = 15  # trailing rows searched for statistics
MIN_RESPONDENT_COUNT = 5
MAX_SAMPLED_COLUMNS = 12  # enough columns to detect a footer
MAX_WORKSHEET_ROWS = 2**20
ROUNDING_TOLERANCE = 0.00501  # for two decimals
SUMMARY_CAPTION_PATTERN = re.compile(
    r"(grand )?totale?|sum(me|a)?|jumlah|mean|average|mittelwert|moyenne|media|rata rata|median|mode|varian(ce|s|z|za)?"
    r"|std?( ?dev)?|standard deviation|minimum|maximum|count|r hitung|r tabel"
)


def find_summary_rows(cells: pd.DataFrame, metadata: dict[str, ColumnMetadata]) -> list[int]:
    """Return the index labels of the first summary-statistic row and of the summary rows around it."""
    if not 2 * MIN_RESPONDENT_COUNT < len(cells) <= MAX_WORKSHEET_ROWS or _is_tail_subset_of_head(cells):
        return []
    values = _parse_numeric_columns(cells, metadata)
    if values is None:
        return []
    search_start = max(MIN_RESPONDENT_COUNT, len(values) - FOOTER_SEARCH_ROWS)
    first_summary_index = _find_first_summary_row(values, search_start)
    if first_summary_index is None:
        return []
    preceding_rows = values[:first_summary_index]
    row_indices = [
        row_index
        for row_index in range(first_summary_index, len(values))
        if row_index == first_summary_index or _is_summary_row(values[row_index], preceding_rows)
    ]
    return [int(cells.index[row_index]) for row_index in row_indices if not np.isnan(values[row_index]).all()]


def validate_no_ids(ids: pd.DataFrame, summary_rows: list[int]) -> None:
    """Raise InputError if any of `summary_rows` has an id, as opposed to a blank or a caption."""
    for name, column in ids.items():
        has_numbered_ids = any(map(str.isdigit, to_text(column.iloc[0])))
        if identified_rows := [
            str(row)
            for row, text in parse_identifiers(column.loc[summary_rows]).dropna().items()
            if (
                any(map(str.isdigit, text))
                if has_numbered_ids
                else not SUMMARY_CAPTION_PATTERN.fullmatch(normalize_text(text))
            )
        ]:
            raise InputError(
                f"the values in {'rows' if len(identified_rows) > 1 else 'row'} {format_list(identified_rows)} "
                f"look like summary statistics, or imputed fractions, but `{name}` has an id there. In a copy "
                "of the file, delete statistics, or move respondents to the top"
            )


def _is_tail_subset_of_head(cells: pd.DataFrame) -> bool:
    """Return whether a long file's last rows have only values from its first, so parsing can be skipped."""
    head, tail = (
        cells.iloc[:-FOOTER_SEARCH_ROWS, :MAX_SAMPLED_COLUMNS].head(1_000),
        cells.iloc[-FOOTER_SEARCH_ROWS:, :MAX_SAMPLED_COLUMNS],
    )
    return len(cells) > 1_000 and all(set(tail[name].dropna()) <= set(head[name]) for name in head)


def _parse_numeric_columns(cells: pd.DataFrame, metadata: dict[str, ColumnMetadata]) -> Matrix | None:
    """Parse a subset of the columns that are numeric in both their first and last rows."""
    columns: list[Vector] = []
    for name, column in cells.items():
        if not any(to_text(cell).lstrip("-−")[:1].isdigit() for cell in column.iloc[-FOOTER_SEARCH_ROWS:]):
            continue
        try:
            parsed_values = parse_numbers(column, metadata[str(name)].separator, metadata[str(name)].decimal)
        except InputError:  # item validation reports this error later
            continue
        if (
            np.isfinite(parsed_values[-FOOTER_SEARCH_ROWS:]).any()
            and np.isfinite(parsed_values[: MIN_RESPONDENT_COUNT * 4]).sum() > 1
        ):
            columns.append(np.where(np.isfinite(parsed_values), parsed_values, np.nan))
        if len(columns) == (MAX_SAMPLED_COLUMNS if len(cells) < 50_000 else 3):
            break
    return np.column_stack(columns) if len(columns) > 1 else None


def _find_first_summary_row(values: Matrix, search_start: int) -> int | None:
    integer_mask = ~(values[:search_start] % 1 > 0).any(axis=0)
    for row_index in range(search_start, len(values)):
        cells = values[row_index]
        # A respondent can equal the mean if that is an integer or the rows are few, so require unseen
        # values.
        unseen_mask = (cells % 1 > 0) | ~(values[: min(row_index, 5_000)] == cells).any(axis=0)
        fraction_mask = integer_mask & (cells % 1 > 0)
        # Fractions within a column's range may be imputed answers; those outside are, say, correlations.
        if _is_majority(fraction_mask & _is_out_of_range(cells, values[:search_start]), cells):
            return _include_min_max_rows(values, row_index)
        # Rows of minima, medians and maxima may lie between the respondents and a row of means.
        data_lengths = range(row_index, row_index - (5 if _is_majority(fraction_mask, cells) else 1), -1)
        if _is_majority(unseen_mask, cells) and any(
            _is_moment(cells, values[:length]) for length in data_lengths
        ):
            return _include_min_max_rows(values, row_index)
    return None


def _is_majority(mask: Vector, cells: Vector) -> bool:
    observed_mask = ~np.isnan(cells)
    return bool(observed_mask.sum() >= min(3, len(cells)) and mask[observed_mask].mean() > 0.5)


def _is_out_of_range(cells: Vector, preceding_rows: Matrix) -> Vector:
    """Return the mask of the cells outside their column's range."""
    minima, maxima = np.fmin.reduce(preceding_rows), np.fmax.reduce(preceding_rows)
    return (cells < minima) | (cells > maxima)


def _is_moment(cells: Vector, preceding_rows: Matrix) -> bool:
    count = np.count_nonzero(~np.isnan(preceding_rows), axis=0)
    total = np.nansum(preceding_rows, axis=0)
    with np.errstate(all="ignore"):
        sum_of_squares = np.nansum((preceding_rows - total / count) ** 2, axis=0)
        variances = [sum_of_squares / count, sum_of_squares / (count - 1)]
        tolerance = np.minimum(ROUNDING_TOLERANCE, np.sqrt(variances[0]) / 100)
        if (np.round(cells, 1) == cells)[~np.isnan(cells)].all() and not (preceding_rows % 1 > 0).any():
            tolerance = np.where(cells % 1 > 0, 10 * ROUNDING_TOLERANCE, tolerance)
        statistics = [count, total, total / count, *variances, *np.sqrt(variances)]
    return any(_is_majority(np.abs(cells - statistic) <= tolerance, cells) for statistic in statistics)


def _include_min_max_rows(values: Matrix, row_index: int) -> int:
    """Return the footer's first row, extended to a pair of minimum and maximum rows just above `row`.

    Either one alone is indistinguishable from a respondent.
    """
    for start in range(row_index - 4, row_index - 1):
        candidate_rows = [cells for cells in values[start:row_index] if not np.isnan(cells).all()]
        matched_percentiles = [_match_order_statistics(cells, values[:start]) for cells in candidate_rows]
        if matched_percentiles and all(matched_percentiles) and {0, 100} <= set.union(*matched_percentiles):
            return start
    return row_index


def _match_order_statistics(cells: Vector, preceding_rows: Matrix) -> set[int]:
    """Return which of the percentiles 0, 50 and 100 of `preceding_rows` equal `cells`."""
    frame = pd.DataFrame(preceding_rows)
    observed_mask = ~np.isnan(cells)
    if (frame.min() == frame.max()).all():  # checkboxes: every respondent is both the minimum and the maximum
        return set()
    return {
        percentile
        for percentile in (0, 50, 100)
        if (frame.quantile(percentile / 100).to_numpy() == cells)[observed_mask].all()
    }


def _is_summary_row(cells: Vector, preceding_rows: Matrix) -> bool:
    """Return whether `cells` is a summary row, since a respondent may be appended below the totals."""
    fraction_mask = ~(preceding_rows % 1 > 0).any(axis=0) & (cells % 1 > 0)
    anomalous_mask = _is_out_of_range(cells, preceding_rows) | fraction_mask
    is_mostly_anomalous = anomalous_mask[~np.isnan(cells)].sum() * 2 >= np.count_nonzero(~np.isnan(cells))
    return bool(
        is_mostly_anomalous
        or _is_moment(cells, preceding_rows)
        or _match_order_statistics(cells, preceding_rows)
    )
