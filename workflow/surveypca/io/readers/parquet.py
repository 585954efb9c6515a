"""Read Parquet files, and read and write archive extracts: Parquet with the source's column metadata."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from pydantic import BaseModel

from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers.raw_table import (
    ColumnMetadata,
    RawTable,
    build_table_from_columns,
    check_cell_limit,
    get_factor_metadata,
    select_columns,
    to_float32,
)

METADATA_KEY = b"surveypca"
EXTRACT_FORMAT_VERSION = 1
NULLABLE_INTEGER_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


class _Extract(BaseModel, ser_json_inf_nan="constants"):
    """An extract's metadata. These field names, and those of `ColumnMetadata`, are a released format."""

    format_version: int = EXTRACT_FORMAT_VERSION
    notes: dict[str, ColumnMetadata] = {}
    question_rows: int = 0


def read_file(
    path: Path,
    requested_columns: list[str] | None,
    read_options: ReadOptions,
    numeric_columns: Collection[str],
) -> RawTable:
    with pyarrow.parquet.ParquetFile(path) as file:
        available_columns = file.schema_arrow.names
        extract = _Extract.model_validate_json((file.schema_arrow.metadata or {}).get(METADATA_KEY, b"{}"))
        if extract.format_version > EXTRACT_FORMAT_VERSION:
            raise InputError("a newer version of surveypca wrote this extract; upgrade to read it")
        positions = select_columns(available_columns, requested_columns)
        check_cell_limit(file.metadata.num_rows, len(positions))
        columns = {}
        for name, position in positions.items():
            cells = _to_series(file.read([available_columns[position]]).column(0))
            metadata = extract.notes.get(available_columns[position]) or get_factor_metadata(cells.dtype)
            columns[name] = to_float32(cells, metadata) if name in numeric_columns else cells, metadata
    wordings = {name: metadata.wording for name, metadata in extract.notes.items()}
    return replace(
        build_table_from_columns(columns, available_columns, wordings),
        non_data_row_count=extract.question_rows,
    )


def _to_series(column: pa.ChunkedArray) -> pd.Series:
    """Convert to a Series, with a nullable dtype for integers above 2**53, which floats would round."""
    if column.null_count and column.type in NULLABLE_INTEGER_DTYPES:
        value_range = pc.min_max(column).as_py()
        if max(-(value_range["min"] or 0), value_range["max"] or 0) > 2**53:
            return column.to_pandas(types_mapper=NULLABLE_INTEGER_DTYPES.get)
    return column.to_pandas()


def write_extract(table: RawTable, path: Path) -> None:
    extract = _Extract(notes=table.metadata, question_rows=table.non_data_row_count)
    columns = pa.Table.from_pandas(table.cells, preserve_index=False)
    pyarrow.parquet.write_table(
        columns.replace_schema_metadata({METADATA_KEY: extract.model_dump_json()}), path
    )
