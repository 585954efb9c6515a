"""Encode a wave's items and grouping variables, and validate them against the study's schema."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surveypca import limits
from surveypca.config.variables import ColumnConfig
from surveypca.config.wave_spec import ItemCoding, WaveSpec
from surveypca.errors import InputError, add_error_context
from surveypca.parallel import map_in_threads, split_range
from surveypca.preprocessing import validation
from surveypca.preprocessing.categorical import CategoricalVariable, encode_categorical
from surveypca.preprocessing.design_matrix import ResponseMatrix
from surveypca.preprocessing.encode_item import BLANK_REASON, EncodedItem, ParsedResponse, encode_item
from surveypca.preprocessing.merge import MergedTable
from surveypca.stats.survey.sample import MISSING_CODE, Vector, to_float
from surveypca.text import to_text


@dataclass(frozen=True)
class EncodedWave:
    items: dict[str, EncodedItem | CategoricalVariable]  # only the items present in the wave's files
    groups: dict[str, CategoricalVariable]
    row_count: int
    invalid_responses: dict[validation.ColumnKey, list[ParsedResponse]]

    @property
    def ordered_items(self) -> list[EncodedItem]:
        return [item for item in self.items.values() if isinstance(item, EncodedItem)]

    def get_item_values(self, name: str) -> Vector:
        item = self.items[name]
        if isinstance(item, CategoricalVariable):
            return np.where(item.level_indices < 0, MISSING_CODE, item.level_indices).astype(np.int8)
        return item.get_values(self.invalid_responses.get(("item", name), ()))

    def to_response_matrix(self) -> ResponseMatrix:
        names = list(self.items)
        columns = _map_items(self.get_item_values, names, self.row_count)
        is_compact = all(column.dtype == np.int8 for column in columns)
        stacked_columns = np.stack([column if is_compact else to_float(column) for column in columns])
        categories = {
            name: dict(zip(item.names, item.codes, strict=True))
            for name, item in self.items.items()
            if isinstance(item, CategoricalVariable)
        }
        return ResponseMatrix(stacked_columns.T, names, categories)

    def count_missing_by_reason(self, blank_row_count: int) -> list[tuple[str, str, int]]:
        rows = []
        for name, item in self.items.items():
            invalid_count = sum(response.count for response in self.invalid_responses.get(("item", name), []))
            reason_counts = Counter({BLANK_REASON: -blank_row_count, "invalid": invalid_count})
            for response in item.responses:
                reason_counts[response.missing_reason] += response.count
            rows += [
                (name, reason, response_count)
                for reason, response_count in sorted(reason_counts.items())
                if reason and response_count > 0
            ]
        return rows


def encode_wave(spec: WaveSpec, merged_table: MergedTable, wave_schema: validation.WaveSchema) -> EncodedWave:
    """Encode the items and groups. Record invalid responses in the result without raising on them."""
    codings = {
        item_coding.item: item_coding
        for item_coding in spec.codings
        if item_coding.item in merged_table.cells and item_coding.item not in spec.wave.lacks
    }
    if not codings:
        raise InputError(
            "the file has none of the study's items; map them to this file's column names "
            "under the wave's `columns`"
        )
    columns = {name: merged_table.get_column(name) for name in codings}

    def encode_column(name: str) -> EncodedItem | CategoricalVariable:
        coding = codings[name]
        with add_error_context(spec.describe_column(name)):
            if coding.scale.nominal:
                return encode_categorical(
                    columns[name],
                    merged_table.metadata[name],
                    _build_nominal_config(coding),
                    coding.recode,
                    limits.MAX_NOMINAL_CATEGORIES,
                )
            return encode_item(columns[name], merged_table.metadata[name], coding)

    items = dict(zip(codings, _map_items(encode_column, list(codings), len(merged_table.cells)), strict=True))
    groups = {
        grouping.column: encode_categorical(*merged_table.read_column(grouping), grouping)
        for grouping in spec.groups
    }
    distinct_responses = {("item", name): item.responses for name, item in items.items()}
    distinct_responses |= {("group", name): levels.responses for name, levels in groups.items()}
    return EncodedWave(
        items,
        groups,
        len(merged_table.cells),
        validation.find_invalid_responses(wave_schema, distinct_responses),
    )


def _build_nominal_config(coding: ItemCoding) -> ColumnConfig:
    """Return a column config whose levels match a nominal scale's values by code or by label."""
    levels = {to_text(code): label for code, label in coding.scale.values.items()}
    levels |= {label: label for label in levels.values() if label and label not in levels}
    return ColumnConfig(column=coding.item, levels=levels, missing=coding.file_scale.missing)


def _map_items[OutputT](
    function: Callable[[str], OutputT], names: list[str], row_count: int
) -> list[OutputT]:
    """Map `function` over the items, in threads only above 100,000 rows: short columns are GIL-bound."""
    chunks = split_range(len(names), 4 if row_count > 100_000 else len(names))
    return [
        result
        for chunk in map_in_threads(lambda chunk: list(map(function, names[chunk])), chunks)
        for result in chunk
    ]
