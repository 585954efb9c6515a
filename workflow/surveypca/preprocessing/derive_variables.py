"""Compute the study's `variables` as additional columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surveypca import limits
from surveypca.config.derived_variables import DerivedVariableConfig, DerivedVariables
from surveypca.config.variables import ColumnConfig
from surveypca.errors import InputError, add_error_context
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.preprocessing.categorical import CategoricalVariable, encode_categorical
from surveypca.preprocessing.column_set import ColumnSet
from surveypca.preprocessing.covariates import encode_listed_levels
from surveypca.preprocessing.nonresponse import DerivedColumnMetadata, declare_missing
from surveypca.stats.survey.sample import Vector
from surveypca.text import format_list, format_quoted_list, normalize_key


def add_variables(columns: ColumnSet, variables: DerivedVariables) -> ColumnSet:
    """Add those `variables`, in dependency order, that `columns` lacks. Unselected rows get no value."""
    for name, variable in variables.items():
        if name in columns.cells:
            continue
        with add_error_context(f"variables.{name}"):
            column, metadata = _compute_variable(columns, variable)
        cells = columns.cells.copy(deep=False)
        cells[name] = column
        metadata = replace(metadata, wording=variable.label or variable.definition)
        columns = replace(columns, cells=cells, metadata=columns.metadata | {name: metadata})
    return columns


def list_operand_configs(variable: DerivedVariableConfig) -> list[ColumnConfig]:
    if variable.column:
        return [variable]
    return [ColumnConfig(column=name, missing=variable.missing) for name in variable.operands]


def count_nonpositive(columns: ColumnSet, variable: DerivedVariableConfig) -> int:
    """Return the number of selected rows that a `log` variable makes missing."""
    return int((columns.read_numbers(list_operand_configs(variable)[0])[0] <= 0).sum())


def _compute_variable(
    columns: ColumnSet, variable: DerivedVariableConfig
) -> tuple[pd.Series, ColumnMetadata]:
    values: Vector | CategoricalVariable
    if variable.cross:
        values = _cross_levels(columns, variable)
    elif variable.levels or variable.cuts or variable.event:
        values = _recode_column(columns, variable)
    elif variable.column and not variable.continuous:
        column, metadata = columns.read_column(variable)
        return column, declare_missing(metadata, variable.missing)
    else:
        values = _multiply_operands(columns, variable)
        if variable.log:
            values = np.log(np.where(values > 0, values, np.nan))
    index = columns.cells.index[columns.selected_mask]
    if isinstance(values, CategoricalVariable):
        categorical = pd.Categorical.from_codes(values.level_indices, pd.Index(values.names, dtype="str"))
        return pd.Series(categorical, index), DerivedColumnMetadata(levels=tuple(values.names))
    return pd.Series(values, index), DerivedColumnMetadata()


def _multiply_operands(columns: ColumnSet, variable: DerivedVariableConfig) -> Vector:
    factors = []
    for operand in list_operand_configs(variable):
        values, suspect_responses = columns.read_numbers(operand)
        if suspect_responses and not variable.continuous:
            raise InputError(
                f"`{operand.column}` seems to have missing-value codes: "
                f"{format_list(list(map(str, suspect_responses)))}; list them under the variable's `missing`, "
                "or add `continuous: true` if they are valid"
            )
        factors.append(values)
    with np.errstate(over="ignore", invalid="ignore"):
        product: Vector = np.prod(factors, axis=0, dtype=float)
    if np.isinf(product).any():
        raise InputError(f"{variable.definition} exceeds the floating-point range; use fewer factors")
    return product


def _recode_column(columns: ColumnSet, variable: DerivedVariableConfig) -> Vector | CategoricalVariable:
    column, metadata = columns.read_column(variable)
    if variable.cuts:
        column, metadata = pd.Series(_multiply_operands(columns, variable)), DerivedColumnMetadata()
    levels = encode_listed_levels(column, metadata, variable)
    if not variable.event:
        return levels
    event_keys = set(map(normalize_key, variable.event))
    level_keys = [{normalize_key(name), code} for name, code in zip(levels.names, levels.codes, strict=True)]
    for response in levels.responses:
        if not np.isnan(response.code):
            level_keys[int(response.code)] |= {normalize_key(response.text), normalize_key(response.label)}
    # A labelled value is known even if no row of this wave has it.
    known_keys = set(metadata.labels).union(map(normalize_key, metadata.labels.values()), *level_keys)
    # A column with no values is a question that this wave did not ask.
    if levels.names and event_keys.isdisjoint(known_keys):
        raise InputError(
            f"no row has the `event` {format_quoted_list(variable.event)} in `{variable.column}`, which has "
            f"{format_quoted_list(levels.names)}"
        )
    return np.array([*(bool(keys & event_keys) for keys in level_keys), np.nan])[levels.level_indices]


def _cross_levels(columns: ColumnSet, variable: DerivedVariableConfig) -> CategoricalVariable:
    """Return the observed combinations, ordered by the first operand's levels and then by the next's."""
    operands = [
        encode_categorical(*columns.read_column(operand), operand)
        for operand in list_operand_configs(variable)
    ]
    frame = pd.DataFrame(np.column_stack([operand.level_indices for operand in operands]))
    complete_mask = (frame >= 0).all(axis=1).to_numpy()
    combinations = frame[complete_mask].groupby(list(frame.columns))
    if combinations.ngroups > limits.MAX_GROUPS:
        raise InputError(
            f"crossing {format_quoted_list(variable.cross)} gives {combinations.ngroups:,} levels, past the "
            f"limit of {limits.MAX_GROUPS}; cross fewer columns, or merge their levels first"
        )
    names = [
        " / ".join(operand.names[index] for operand, index in zip(operands, indices, strict=True))
        for indices in combinations.size().index
    ]
    if len(set(map(normalize_key, names))) < len(names):
        raise InputError("two combinations have the same name; relabel the levels that contain ` / `")
    level_indices = np.full(len(frame), -1, np.int16)
    level_indices[complete_mask] = combinations.ngroup()
    return CategoricalVariable(level_indices, names, names)
