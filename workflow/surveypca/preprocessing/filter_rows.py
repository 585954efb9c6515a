"""Evaluate the conditions of `where` and `split`."""

import numpy as np
import pandas as pd

from surveypca.config.filters import FilterCondition, RangeFilter
from surveypca.config.variables import ColumnConfig
from surveypca.errors import InputError, add_error_context
from surveypca.io.parse_cells import factorize_column
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.preprocessing.column_set import ColumnSet
from surveypca.stats.survey.sample import Vector
from surveypca.text import format_list, format_quoted_list, normalize_key, to_text


def match_filters(columns: ColumnSet, filters: list[tuple[str, FilterCondition]]) -> Vector:
    """Return the mask of the rows that satisfy every condition."""
    row_mask = np.ones(len(columns.cells), bool)
    with add_error_context("where"):
        for name, condition in filters:
            row_mask &= (
                _match_range(columns, name, condition)
                if isinstance(condition, RangeFilter)
                else match_values(columns.cells[name], columns.metadata[name], condition)
            )
        if not row_mask.any():
            names = format_quoted_list(list(dict(filters)))
            raise InputError(f"no row satisfies all the conditions on {names}; remove or widen one")
    return row_mask


def match_values(column: pd.Series, metadata: ColumnMetadata, accepted_values: list[str]) -> Vector:
    """Return the mask of the rows whose code or label is in `accepted_values`."""
    factorized = factorize_column(column)
    labels = [metadata.get_label(cell) or to_text(cell) for cell in factorized.distinct_values]
    alias_sets = [
        {normalize_key(cell), metadata.get_label_key(cell, allow_number=True)}
        for cell in factorized.distinct_values
    ]
    present_keys = set().union(*alias_sets)
    if unmatched_values := [value for value in accepted_values if normalize_key(value) not in present_keys]:
        raise InputError(
            f"no row has {format_quoted_list(unmatched_values)} in `{column.name}`, which "
            f"has {format_quoted_list(labels)}"
        )
    keys = set(map(normalize_key, accepted_values))
    return factorized.broadcast_to_rows(np.array([bool(aliases & keys) for aliases in alias_sets]))


def _match_range(columns: ColumnSet, name: str, bounds: RangeFilter) -> Vector:
    values, suspect_responses = columns.read_numbers(ColumnConfig(column=name, missing=bounds.missing))
    lower_bound = -np.inf if bounds.min is None else bounds.min
    upper_bound = np.inf if bounds.max is None else bounds.max
    if None in (bounds.min, bounds.max) and (
        included_codes := [
            str(response) for response in suspect_responses if lower_bound <= response.code <= upper_bound
        ]
    ):
        raise InputError(
            f"`{name}` {bounds} includes probable missing-value codes: {format_list(included_codes)}; "
            "list them under the range's `missing`, or give both `min` and `max`"
        )
    row_mask: Vector = (values >= lower_bound) & (values <= upper_bound)
    if not row_mask.any():
        observed_values = values[~np.isnan(values)]
        observed_range = (
            f"ranges from {observed_values.min():g} to {observed_values.max():g}"
            if observed_values.size
            else "is empty"
        )
        raise InputError(f"no row has `{name}` {bounds}; the column {observed_range}")
    return row_mask
