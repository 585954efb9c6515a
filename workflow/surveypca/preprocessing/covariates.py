"""Encode the variables used in outcomes, regressions, quantiles and supplementary correlations."""

import numpy as np
import pandas as pd

from surveypca.config.variables import ColumnConfig, VariableConfig
from surveypca.config.wave_spec import VariableRole
from surveypca.errors import InputError
from surveypca.io.parse_cells import factorize_column, parse_identifiers, parse_number
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.preprocessing.categorical import CategoricalVariable, encode_categorical
from surveypca.preprocessing.encode_item import parse_continuous_column
from surveypca.preprocessing.nonresponse import DerivedColumnMetadata
from surveypca.stats.survey.sample import Vector
from surveypca.text import format_list, format_quoted_list, normalize_key

BINARY_LEVEL_SETS = [{"0", "1"}, {"no", "yes"}, {"false", "true"}]


def encode_variable(
    column: pd.Series, metadata: ColumnMetadata, variable_role: VariableRole
) -> Vector | CategoricalVariable:
    column_config, is_derived = variable_role.variable, isinstance(metadata, DerivedColumnMetadata)
    if variable_role.role == "event" or column_config.event:
        return _encode_binary_outcome(encode_listed_levels(column, metadata, column_config), column_config)
    if variable_role.role == "cluster":
        return pd.factorize(parse_identifiers(column))[0].astype(float)
    is_categorical = True if variable_role.role == "domain" else column_config.categorical
    if is_categorical is None:
        is_categorical = bool(column_config.levels or column_config.cuts) or (
            bool(metadata.levels) if is_derived else _is_mostly_non_numeric(column, metadata)
        )
    if variable_role.role in ("predictor", "outcome", "domain") and is_categorical:
        return encode_listed_levels(column, metadata, column_config)
    return parse_continuous_column(
        column,
        metadata,
        column_config.column,
        column_config.missing,
        reject_out_of_range=column_config.categorical is not False and not is_derived,
    )


def _is_mostly_non_numeric(column: pd.Series, metadata: ColumnMetadata) -> bool:
    sampled_values = factorize_column(column.iloc[:: len(column) // 2000 + 1]).distinct_values
    cells = [cell for cell in sampled_values if not metadata.is_missing(cell)]
    non_numeric_flags = [
        parse_number(metadata.labels.get(normalize_key(cell), cell)) is None for cell in cells
    ]
    return sum(non_numeric_flags) > len(non_numeric_flags) / 2


def encode_listed_levels(
    column: pd.Series, metadata: ColumnMetadata, column_config: ColumnConfig
) -> CategoricalVariable:
    levels = encode_categorical(column, metadata, column_config)
    if unlisted_values := [str(response) for response in levels.responses if response.is_unparsable]:
        raise InputError(
            f"`{column_config.column}` also has {format_list(unlisted_values)}; add each to its `levels` or "
            f"its `missing`"
        )
    return levels


def _encode_binary_outcome(levels: CategoricalVariable, column_config: VariableConfig) -> Vector:
    event_keys = set(map(normalize_key, column_config.event))
    names = [normalize_key(name) for name in levels.names]
    if not event_keys and (set(names) in BINARY_LEVEL_SETS or set(levels.codes) in BINARY_LEVEL_SETS):
        event_keys = {"yes", "true"} if {"yes", "true"} & set(names) else {"1"}
    event_flags = [
        name in event_keys or code in event_keys for name, code in zip(names, levels.codes, strict=True)
    ]
    # A column with no values is a question that this wave did not ask.
    if names and (not any(event_flags) or all(event_flags)):
        raise InputError(
            f"`{column_config.column}` has the values {format_quoted_list(levels.names)}; specify which count as "
            f"the event, as `{{column: {column_config.column}, event: […]}}`"
        )
    return np.array([*event_flags, np.nan])[levels.level_indices]
