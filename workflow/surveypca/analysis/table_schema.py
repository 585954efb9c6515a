"""Base schemas and helpers for the stages' results: long-format tables, each with a pandera schema.

A result is a frozen dataclass. Its fields of type `DataFrame[SomeTable]` are published under the field's
name; the other fields are inputs to figures and report text only.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, Self, cast, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
from pandera.pandas import DataFrameModel, Field
from pandera.typing import DataFrame


def define_column(description: str, nullable: bool = False) -> Any:
    """Return a pandera field with `description`, which the manual and the codebook publish."""
    return Field(description=description, nullable=nullable)


def define_se_column(statistic: str = "") -> Any:
    return define_column(f"Standard error{f' of {statistic}' if statistic else ''}", nullable=True)


def define_ci_lower_column(statistic: str = "") -> Any:
    return define_column(
        f"Lower bound of the 95% confidence interval{f' of {statistic}' if statistic else ''}", nullable=True
    )


def define_ci_upper_column(statistic: str = "") -> Any:
    return define_column(
        f"Upper bound of the 95% confidence interval{f' of {statistic}' if statistic else ''}", nullable=True
    )


class TableSchema(DataFrameModel):
    """Base table schema. A subclass's docstring describes one row, for the manual and the codebook."""

    class Config:
        coerce = True

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, **constants: object) -> DataFrame[Self]:
        """Return `frame` plus `constants`, in the schema's column order. Publication validates the values."""
        frame, names = frame.assign(**cast(Any, constants)), list(cls.to_schema().columns)
        assert set(frame) <= set(names), f"{cls.__name__} does not declare {set(frame) - set(names)}"
        return cast(DataFrame[Self], frame.reindex(columns=names))


class WaveTableSchema(TableSchema):
    wave: str = define_column("Wave name")


def to_long_frame(axes: Mapping[str, Any], **columns: object) -> pd.DataFrame:
    """Return one row per combination of the labels in `axes`, broadcasting `columns` to their shape."""
    shape = tuple(map(len, axes.values()))
    positions = np.indices(shape).reshape(len(shape), -1)
    labels = {
        name: pd.Index(list(axis_labels)).take(indices)
        for (name, axis_labels), indices in zip(axes.items(), positions, strict=True)
    }
    return pd.DataFrame(
        labels
        | {name: np.broadcast_to(np.asarray(values), shape).ravel() for name, values in columns.items()}
    )


def concat_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)


def concat_optional_results[StageResult](results: Sequence[StageResult | None]) -> StageResult | None:
    """Concatenate the results that are not None, or return None if all are."""
    available_results = [result for result in results if result is not None]
    return concat_results(available_results) if available_results else None


def concat_results[StageResult](results: Sequence[StageResult]) -> StageResult:
    """Combine several waves' results: concatenate their tables, and merge their per-wave mappings."""
    result_list: list[Any] = list(results)
    merged_fields: dict[str, Any] = {}
    for field in fields(result_list[0]):
        values = [value for result in result_list if (value := getattr(result, field.name)) is not None]
        if values and isinstance(values[0], pd.DataFrame):
            merged_fields[field.name] = concat_frames(values)
        elif values:
            merged_fields[field.name] = {key: entry for value in values for key, entry in value.items()}
    return cast(StageResult, replace(result_list[0], **merged_fields))


@cache
def get_table_schemas(result_type: type) -> dict[str, type[TableSchema]]:
    """Return the schemas of the tables that `result_type` publishes, by table name."""
    return {
        name: get_args(member_type)[0]
        for name, hint in get_type_hints(result_type).items()
        for member_type in (hint, *get_args(hint))
        if get_origin(member_type) is DataFrame
    }
