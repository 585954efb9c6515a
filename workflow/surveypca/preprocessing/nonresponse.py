"""Treat values labelled as nonresponse, such as Refused, as missing in the columns that are not items."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from surveypca import limits
from surveypca.config.variables import ColumnConfig
from surveypca.io.lexicon import is_nonresponse_label
from surveypca.io.parse_cells import factorize_column
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.text import normalize_key, to_text

ABBREVIATION_PATTERN = re.compile(r"(?!yes$)[a-z]{2,3}")


@dataclass(frozen=True)
class DerivedColumnMetadata(ColumnMetadata):
    """The metadata of a derived variable, in which only an empty cell is missing."""

    def is_missing(self, cell: object, valid_keys: Collection[str] = ()) -> bool:
        return cell is None or cell == ""


def find_nonresponse_labels(
    column: pd.Series, metadata: ColumnMetadata, column_config: ColumnConfig
) -> dict[str, str]:
    """Return {normalised value: label} for the nonresponse that neither the file nor the study declares."""
    if isinstance(metadata, DerivedColumnMetadata):
        return {}
    labels = dict(metadata.labels)
    if not pd.api.types.is_numeric_dtype(column):
        cells = pd.Series(column.dropna().unique()).astype("str")
        # A column with more distinct texts is rejected when it is encoded.
        texts = cells[cells.str.contains("[^0-9 .,eE+-]")].iloc[: limits.MAX_LEVEL_VALUES]
        labels = {normalize_key(text): to_text(text) for text in texts} | labels
    nonresponse_labels = {key: label for key, label in labels.items() if is_nonresponse_label(label)}
    other_labels = [normalize_key(label) for key, label in labels.items() if key not in nonresponse_labels]
    # Among country or state codes, DK is Denmark and NC is North Carolina.
    has_abbreviations = 2 * sum(map(_is_abbreviation, other_labels)) > len(other_labels)
    listed_keys = set(
        map(
            normalize_key,
            [*column_config.levels, *column_config.missing, *getattr(column_config, "event", ())],
        )
    )
    if column_config.cuts:  # `levels` and `event` then name bins, not values
        listed_keys = set(map(normalize_key, column_config.missing))
    return {
        key: label
        for key, label in nonresponse_labels.items()
        if listed_keys.isdisjoint([key, normalize_key(label)])
        and not metadata.is_missing(key)
        and not (has_abbreviations and _is_abbreviation(normalize_key(label)))
    }


def _is_abbreviation(key: str) -> bool:
    return bool(ABBREVIATION_PATTERN.fullmatch(key))


def declare_missing(metadata: ColumnMetadata, values: Collection[str]) -> ColumnMetadata:
    """Return `metadata` with `values`, which are codes or labels, added to its missing-value codes."""
    keys = set(map(normalize_key, values))
    keys |= {code for code in metadata.labels if metadata.get_label_key(code) in keys}
    return replace(metadata, missing_codes=(*metadata.missing_codes, *sorted(keys)))


def count_nonresponse(column: pd.Series, labels: dict[str, str]) -> Counter[str]:
    """Return the number of rows with each of the `labels` from `find_nonresponse_labels`."""
    row_counts: Counter[str] = Counter()
    if labels:
        factorized = factorize_column(column)
        for cell, row_count in zip(factorized.distinct_values, factorized.counts.tolist(), strict=True):
            if label := labels.get(normalize_key(cell)):
                row_counts[label] += row_count
    return row_counts
