"""Encode grouping variables and other categorical columns."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from surveypca import limits
from surveypca.config.scale import RecodeMap
from surveypca.config.variables import ColumnConfig
from surveypca.errors import InputError
from surveypca.io.parse_cells import factorize_column, parse_number
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.preprocessing.encode_item import BLANK_REASON, ParsedResponse, parse_continuous_column
from surveypca.preprocessing.nonresponse import DerivedColumnMetadata
from surveypca.stats.survey.sample import Rows, Vector
from surveypca.text import get_natural_sort_key, normalize_key, to_text


@dataclass(frozen=True)
class CategoricalVariable:
    level_indices: Vector  # each row's level index; −1 if missing
    names: list[str]
    codes: list[str]  # each level's code in the file, normalised
    # One per distinct cell value, with its level index as the code.
    responses: list[ParsedResponse] = field(default_factory=list)

    def select_rows(self, rows: Rows) -> CategoricalVariable:
        return replace(self, level_indices=self.level_indices[rows])

    @property
    def level_counts(self) -> Vector:
        return np.bincount(self.level_indices + 1, minlength=len(self.names) + 1)[1:]


def find_reference_level(level_counts: Vector) -> int:
    """Return the index of the first level with `limits.MIN_GROUP_SIZE` rows, or else of the largest."""
    return int(np.minimum(level_counts, limits.MIN_GROUP_SIZE).argmax())


def encode_categorical(
    column: pd.Series,
    metadata: ColumnMetadata,
    column_config: ColumnConfig,
    recode: RecodeMap | None = None,
    max_level_count: int = limits.MAX_GROUPS,
) -> CategoricalVariable:
    """Encode `column`, matching levels by code or by label. A value not among the listed levels gets −1."""
    if column_config.cuts:
        return _bin_by_cuts(column, metadata, column_config)
    factorized = factorize_column(column)
    cells = _recode_cells(factorized.distinct_values, metadata, recode or {})
    listed_levels = {normalize_key(value): (value, label) for value, label in column_config.levels.items()}
    valid_keys = ["na"] if not listed_levels and _is_na_an_abbreviation(cells, metadata) else []
    keys: list[str | None] = []
    spellings: dict[str, Counter[str]] = {}
    codes, responses = {}, []
    for cell, count in zip(cells, factorized.counts.tolist(), strict=True):
        text = normalize_key(cell)
        label = metadata.labels.get(text, "")
        entries = [
            listed_levels[name]
            for name in (text, metadata.get_label_key(cell, allow_number=True))
            if name in listed_levels
        ]
        reason = "" if entries else _get_missing_reason(cell, metadata, column_config, valid_keys)
        key, display_name = (None, "") if reason else _resolve_level(cell, label, entries, column_config)
        if key is not None:
            spellings.setdefault(key, Counter())[display_name] += count
            codes[key] = text
        keys.append(key)
        responses.append(ParsedResponse(to_text(cell), label, count, missing_reason=reason))
        if len(spellings) > max_level_count:
            hint = (
                "bin it with `cuts`" if max_level_count == limits.MAX_GROUPS else "analyse it as continuous"
            )
            raise InputError(
                f"`{column_config.column}` has more than {max_level_count} distinct values; choose a "
                f"coarser column, or {hint}"
            )
    configured_names = {
        normalize_key(label or value): label or value for value, label in listed_levels.values()
    }
    order = list(configured_names) or _sort_levels(codes, metadata)
    names = [
        _get_modal_spelling(spellings[key]) if key in spellings else configured_names[key] for key in order
    ]
    index_by_key = {key: level_index for level_index, key in enumerate(order)}
    level_indices = np.array([-1 if key is None else index_by_key[key] for key in keys], np.int16)
    responses = [
        replace(response, code=float(level_index)) if level_index >= 0 else response
        for response, level_index in zip(responses, level_indices, strict=True)
    ]
    return CategoricalVariable(
        factorized.broadcast_to_rows(level_indices), names, [codes.get(key, key) for key in order], responses
    )


def _recode_cells(cells: list[object], metadata: ColumnMetadata, recode: RecodeMap) -> list[object]:
    new_code_by_key = {
        normalize_key(old_code): "" if code == "missing" else code for old_code, code in recode.items()
    }
    labels = map(metadata.get_label_key, cells)
    return [
        new_code_by_key.get(normalize_key(cell), new_code_by_key.get(label, cell))
        for cell, label in zip(cells, labels, strict=True)
    ]


def _is_na_an_abbreviation(cells: list[object], metadata: ColumnMetadata) -> bool:
    """Return whether NA is one of several abbreviations such as EU and AS, and so not a null marker."""
    other_values = [to_text(cell) for cell in cells if not metadata.is_missing(cell)]
    return (
        "NA" in cells
        and bool(other_values)
        and all(re.fullmatch(r"[A-Z]{2,5}", text) for text in other_values)
    )


def _get_missing_reason(
    cell: object, metadata: ColumnMetadata, column_config: ColumnConfig, valid_keys: list[str]
) -> str:
    text, number = normalize_key(cell), parse_number(cell)
    label = metadata.labels.get(text, "")
    for value, reason in column_config.missing.items():
        if normalize_key(value) in (text, metadata.get_label_key(cell)):
            return reason or label or (value if number is None else f"code {text}")
    if metadata.is_declared_missing(cell):
        return label or f"code {text}"
    return BLANK_REASON if metadata.is_missing(cell, valid_keys) else ""


def _resolve_level(
    cell: object, label: str, entries: list[tuple[str, str]], column_config: ColumnConfig
) -> tuple[str | None, str]:
    """Return the cell's level key and display name. `entries` are the listed levels that match the cell."""
    if not column_config.levels:
        return normalize_key(label or cell), label or to_text(cell)
    if not entries:
        return None, ""
    value, name = entries[0]
    if name and entries[-1][1] and normalize_key(name) != normalize_key(entries[-1][1]):
        raise InputError(
            f'`{column_config.column}`: {to_text(cell)} "{label}" is in two levels, `{name}` by its code and '
            f"`{entries[-1][1]}` by its label; keep one"
        )
    return normalize_key(name or value), name or label or value


def _get_modal_spelling(spellings: Counter[str]) -> str:
    return min(spellings, key=lambda text: (-spellings[text], text))


def _sort_levels(codes: dict[str, str], metadata: ColumnMetadata) -> list[str]:
    """Sort the level keys by the file's factor order, then by numeric code, then by name."""
    ranks = {normalize_key(level): rank for rank, level in enumerate(metadata.order or metadata.levels)}

    def get_sort_key(key: str) -> tuple[object, ...]:
        number = parse_number(codes[key])
        return ranks.get(key, len(ranks)), np.inf if number is None else number, get_natural_sort_key(key)

    return sorted(codes, key=get_sort_key)


def _bin_by_cuts(
    column: pd.Series, metadata: ColumnMetadata, column_config: ColumnConfig
) -> CategoricalVariable:
    values = parse_continuous_column(
        column,
        metadata,
        column_config.column,
        column_config.missing,
        reject_out_of_range=not isinstance(metadata, DerivedColumnMetadata),
    )
    level_indices = np.where(np.isnan(values), -1, np.digitize(values, column_config.cuts)).astype(np.int16)
    return CategoricalVariable(
        level_indices, column_config.bin_labels, [normalize_key(name) for name in column_config.bin_labels]
    )
