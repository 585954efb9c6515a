"""Build the design matrix: one column per ordered item, and one indicator per nominal category."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surveypca import limits
from surveypca.config.base import ConfigModel
from surveypca.config.scale import ResponseScale
from surveypca.config.wave_spec import ItemCoding
from surveypca.errors import InputError
from surveypca.stats.survey.sample import MISSING_CODE, Matrix, Vector, get_missing_mask
from surveypca.text import normalize_key

BINARY_SCALE = ResponseScale(range=(0, 1))
POOLED_CATEGORY_NAME = "rare categories"
DIGEST_PREFIX = "sha256:"


class MatrixColumn(ConfigModel):
    name: str
    item: str
    scale: ResponseScale
    # For a nominal item, the name and code of each category that is coded 1. A published model has
    # their digests for a rare category.
    categories: dict[str, str] = {}

    @property
    def common_categories(self) -> list[str]:
        """The first category, unless the column is the pool. The others were merged in for being rare."""
        return [] if self.name == f"{self.item}: {POOLED_CATEGORY_NAME}" else list(self.categories)[:1]

    def hash_rare_categories(self) -> dict[str, str]:
        """Return `categories` with digests for the rare ones, which match the same responses."""
        return dict(
            (name, code)
            if name in self.common_categories or name.startswith(DIGEST_PREFIX)
            else (_hash_category(self.item, normalize_key(name)), _hash_category(self.item, code))
            for name, code in self.categories.items()
        )


def _hash_category(item: str, key: str) -> str:
    return DIGEST_PREFIX + hashlib.sha256(f"{item}\n{key}".encode()).hexdigest()[:32]


@dataclass(frozen=True)
class ResponseMatrix:
    """Responses with one column per item. A nominal response is its category's index in `categories`."""

    values: Matrix
    items: list[str]
    # For each nominal item, maps category names to their codes in the file.
    categories: dict[str, dict[str, str]]

    def count_categories(self, item: str, row_mask: Vector) -> dict[str, int]:
        item_responses = self.values[row_mask, self.items.index(item)]
        counts = np.bincount(
            item_responses[~get_missing_mask(item_responses)].astype(int),
            minlength=len(self.categories[item]),
        )
        return dict(zip(self.categories[item], counts.tolist(), strict=True))

    def get_category_columns(self, item: str, columns: Sequence[MatrixColumn]) -> Vector:
        """Return the index in `columns` of each category of `item`, or −1. Match by name, then by code."""
        item_columns = [
            (column_index, column) for column_index, column in enumerate(columns) if column.item == item
        ]
        index_by_name = {
            normalize_key(name): column_index
            for column_index, column in item_columns
            for name in column.categories
        }
        index_by_code = {
            code: column_index for column_index, column in item_columns for code in column.categories.values()
        }

        def find_column(name: str, code: str) -> int:
            for indices, key in ((index_by_name, name), (index_by_code, name), (index_by_name, code)):
                if (index := indices.get(key, indices.get(_hash_category(item, key)))) is not None:
                    return index
            return -1

        return np.array(
            [find_column(normalize_key(name), code) for name, code in self.categories[item].items()]
        )

    def mask_unseen_categories(self, columns: Sequence[MatrixColumn]) -> ResponseMatrix:
        """Return the responses with every category that is absent from `columns` set to missing."""
        values = self.values.copy() if self.categories else self.values
        for item in self.categories:
            item_responses = values[:, self.items.index(item)]
            unseen_indices = np.flatnonzero(self.get_category_columns(item, columns) < 0)
            item_responses[np.isin(item_responses, unseen_indices)] = (
                MISSING_CODE if values.dtype == np.int8 else np.nan
            )
        return ResponseMatrix(values, self.items, self.categories)

    def select_items(self, items: list[str]) -> ResponseMatrix:
        if items == self.items:
            return self
        categories = {item: self.categories[item] for item in items if item in self.categories}
        return ResponseMatrix(self.values[:, [self.items.index(item) for item in items]], items, categories)

    def to_design_matrix(self, columns: Sequence[MatrixColumn]) -> Matrix:
        """Return the design matrix for `columns`. The columns of an item not in `items` are all missing."""
        if not self.categories and [column.item for column in columns] == self.items:
            return self.values
        missing_value = MISSING_CODE if self.values.dtype == np.int8 else np.nan
        matrix = np.full((len(columns), len(self.values)), missing_value, self.values.dtype)
        for item, item_responses in zip(self.items, self.values.T, strict=True):
            column_indices = [
                column_index for column_index, column in enumerate(columns) if column.item == item
            ]
            if self.categories.get(item):
                missing_mask = get_missing_mask(item_responses)
                response_columns = self.get_category_columns(item, columns)[
                    np.where(missing_mask, 0, item_responses).astype(int)
                ]
                matrix[column_indices] = np.where(
                    missing_mask, missing_value, response_columns == np.array(column_indices)[:, None]
                )
            elif column_indices and item not in self.categories:
                matrix[column_indices[0]] = item_responses
        return np.ascontiguousarray(matrix.T)


def build_matrix_columns(
    codings: Sequence[ItemCoding], wave_responses: Sequence[tuple[ResponseMatrix, Vector]]
) -> list[MatrixColumn]:
    """Return the design-matrix columns. `wave_responses` has each wave's responses and row mask."""
    columns = []
    for coding in codings:
        if coding.scale.nominal:
            columns += _build_indicator_columns(coding.item, wave_responses)
        else:
            columns.append(
                MatrixColumn.model_construct(name=coding.item, item=coding.item, scale=coding.scale)
            )
    if len(columns) > limits.MAX_ITEMS:
        raise InputError(
            f"the items and their categories make {len(columns):,} columns, past the limit of "
            f"{limits.MAX_ITEMS:,}; merge categories with the wave's `recode`"
        )
    return columns


def _build_indicator_columns(
    item: str, wave_responses: Sequence[tuple[ResponseMatrix, Vector]]
) -> list[MatrixColumn]:
    """Return indicator columns. Rare categories are pooled; a pool still rare joins the smallest other."""
    category_by_key: dict[str, tuple[str, str]] = {}
    respondent_counts: Counter[str] = Counter()
    for responses, row_mask in wave_responses:
        for name, respondent_count in responses.count_categories(item, row_mask).items():
            canonical_name, _ = category_by_key.setdefault(
                normalize_key(name), (name, responses.categories[item][name])
            )
            respondent_counts[canonical_name] += respondent_count
    codes = dict(category_by_key.values())
    category_sets = {name: [name] for name in codes if respondent_counts[name] >= limits.MIN_GROUP_SIZE}
    rare_categories = [name for name in codes if name not in category_sets]
    if sum(respondent_counts[name] for name in rare_categories) >= limits.MIN_GROUP_SIZE:
        category_sets[POOLED_CATEGORY_NAME] = rare_categories
    elif rare_categories and category_sets:
        smallest_category = min(category_sets, key=lambda name: respondent_counts[name])
        category_sets[smallest_category] += rare_categories
        if any(respondent_counts[name] for name in rare_categories):
            category_sets = {
                (f"{name}, or rare" if name == smallest_category else name): set_members
                for name, set_members in category_sets.items()
            }
    if len(category_sets) < 2:
        raise InputError(
            f"`{item}` does not have two categories of {limits.MIN_GROUP_SIZE} or more "
            "respondents; remove it from `items`"
        )
    return [
        MatrixColumn(
            name=f"{item}: {name}",
            item=item,
            scale=BINARY_SCALE,
            categories={member: codes[member] for member in members},
        )
        for name, members in category_sets.items()
    ]


def get_item_indices(columns: Sequence[MatrixColumn]) -> Vector:
    """Return the index of each column's item."""
    index_by_item = {
        item: item_index for item_index, item in enumerate(dict.fromkeys(column.item for column in columns))
    }
    return np.array([index_by_item[column.item] for column in columns])
