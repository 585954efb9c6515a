"""Copy a data file with columns appended. There is one function for each format in io/readers/."""

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
lazy import xlsxwriter

from surveypca.config.source import ReadOptions
from surveypca.io.readers import delimited, read_table
from surveypca.io.readers.raw_table import ColumnMetadata
from surveypca.io.writers.csv import escape_formulas
from surveypca.text import format_list, make_unique_name, normalize_key
lazy from surveypca.io.readers import spreadsheet
lazy from surveypca.io.writers.rdata_frames import read_frame, write_frame
lazy from surveypca.io.writers.readstat import (
    LabelledDataset,
    read_dataset,
    write_spss,
    write_stata,
    write_xport,
)


@dataclass(frozen=True)
class SourceFile:
    path: Path
    read_options: ReadOptions
    requested_columns: list[str]  # one wave's columns, used to detect the header row


@dataclass(frozen=True)
class AppendedColumns:
    columns: pd.DataFrame  # indexed by the readers' 1-based row numbers
    metadata: dict[str, ColumnMetadata]

    def resolve_name_collisions(
        self, existing_names: Iterable[str], output_path: Path
    ) -> tuple[AppendedColumns, list[str]]:
        """Rename columns that collide with `existing_names`; return the result and any warning."""
        existing_keys = set(map(normalize_key, existing_names))
        used_keys = existing_keys | set(map(normalize_key, self.metadata))
        renames = {
            name: make_unique_name(name, used_keys)
            for name in self.metadata
            if normalize_key(name) in existing_keys
        }
        rename_description = format_list(
            [f"the new `{name}` is `{new_name}`" for name, new_name in renames.items()]
        )
        renamed_columns = AppendedColumns(
            self.columns.rename(columns=renames),
            {
                renames.get(column_name, column_name): column_metadata
                for column_name, column_metadata in self.metadata.items()
            },
        )
        return renamed_columns, [
            f"{output_path.name}: column names collide with existing ones, so {rename_description}"
        ] if renames else []

    def expand_rows(self, row_count: int) -> pd.DataFrame:
        return self.columns.reindex(range(1, row_count + 1)).reset_index(drop=True)


def copy_delimited(
    source_file: SourceFile, appended_columns: AppendedColumns, output_path: Path
) -> list[str]:
    """Copy a delimited file, appending the new cells to each record and preserving its existing text."""
    dialect = delimited.detect_dialect(
        source_file.path, source_file.requested_columns, source_file.read_options
    )
    delimited_file, column_count = (
        dialect.delimited_file,
        max(map(len, dialect.rows[dialect.header.row_index :])),
    )
    appended_columns, warnings = appended_columns.resolve_name_collisions(
        [*dialect.header.names, *dialect.rows[dialect.header.row_index]], output_path
    )
    decimal = source_file.read_options.decimal or ("," if delimited_file.separator == ";" else ".")
    line_suffixes = _format_lines(appended_columns.columns, delimited_file.separator, decimal)
    line_suffixes[dialect.header.row_index + 1] = line_suffixes.pop(0)
    empty_suffix = delimited_file.separator * (len(appended_columns.metadata) - 1)
    with (
        source_file.path.open(
            encoding=delimited_file.encoding, errors="surrogateescape", newline=""
        ) as input_stream,
        output_path.open(
            "w", encoding=delimited_file.encoding, errors="surrogateescape", newline=""
        ) as output_stream,
    ):
        copied_line_count = 0
        for row_number, (row, last_line) in enumerate(delimited_file.iter_rows(), 1):
            record = "".join(islice(input_stream, last_line - copied_line_count))
            copied_line_count = last_line
            record_text = record.rstrip("\r\n")
            if row:
                suffix = (
                    line_suffixes.get(row_number, empty_suffix)
                    .encode(delimited_file.encoding, "replace")
                    .decode(delimited_file.encoding)
                )
                padding = delimited_file.separator * (column_count - len(row) + 1)
                extra_separators = delimited_file.separator * (len(row) - column_count)
                record = (
                    record_text.removesuffix(extra_separators)
                    + (padding or delimited_file.separator)
                    + suffix
                ) + record[len(record_text) :]
            output_stream.write(record)
    return warnings


def _format_lines(table: pd.DataFrame, separator: str, decimal: str) -> dict[int, str]:
    """Return each row of `table` as delimited text, keyed by row number. The header is row 0."""
    header = io.StringIO()
    names = escape_formulas(pd.DataFrame({"name": table.columns}))["name"]
    csv.writer(header, delimiter=separator, lineterminator="").writerow(names)
    body = escape_formulas(table).to_csv(
        sep=separator, decimal=decimal, header=False, index=False, lineterminator="\0"
    )
    return dict(zip([0, *table.index], [header.getvalue(), *body.split("\0")[:-1]], strict=True))


def copy_workbook(source_file: SourceFile, appended_columns: AppendedColumns, output_path: Path) -> list[str]:
    table = read_table(source_file.path, source_file.requested_columns, source_file.read_options)
    rows = spreadsheet.read_all_rows(source_file.path, source_file.read_options)
    output_path = output_path.with_suffix(".xlsx")
    appended_columns, warnings = appended_columns.resolve_name_collisions(
        table.available_columns, output_path
    )
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
        "in_memory": True,
    }
    content = io.BytesIO()  # buffered, so that a full disk raises OSError, not an xlsxwriter exception
    with xlsxwriter.Workbook(content, options) as output_workbook:
        output_workbook.set_properties({"created": datetime(2000, 1, 1)})  # for reproducible output
        sheet = output_workbook.add_worksheet((source_file.read_options.sheet or "")[:31])
        sheet.add_write_handler(
            str,
            lambda worksheet, row, column_index, text, *_: (
                worksheet.write_string(row, column_index, text) if text else 0
            ),
        )
        for row_number, row in enumerate(rows):
            sheet.write_row(row_number, 0, row)
        column_count = max(map(len, rows))
        sheet.write_row(table.cells.index[0] - 2, column_count, appended_columns.columns.columns)
        new_cells = appended_columns.columns.astype(object).where(appended_columns.columns.notna(), None)
        for row_number, *cells in new_cells.itertuples(name=None):
            sheet.write_row(row_number - 1, column_count, cells)
    output_path.write_bytes(content.getvalue())
    return [
        *warnings,
        f"{output_path.name} contains only the data worksheet's values, without formulas, styles or other sheets",
    ]


def copy_parquet(source_file: SourceFile, appended_columns: AppendedColumns, output_path: Path) -> list[str]:
    table = pyarrow.parquet.read_table(source_file.path)
    appended_columns, warnings = appended_columns.resolve_name_collisions(table.column_names, output_path)
    for name, column in appended_columns.expand_rows(table.num_rows).items():
        table = table.append_column(name, pa.array(column, from_pandas=True))
    pyarrow.parquet.write_table(table, output_path)
    return warnings


def copy_readstat(source_file: SourceFile, appended_columns: AppendedColumns, output_path: Path) -> list[str]:
    dataset = read_dataset(source_file.path, source_file.read_options)
    warnings = []
    if output_path.suffix == ".sas7bdat":
        output_path = output_path.with_suffix(".dta")
        warnings.append(
            f"{output_path.name} is a Stata file, which PROC IMPORT reads: only SAS can write a .sas7bdat"
        )
    appended_columns, rename_warnings = appended_columns.resolve_name_collisions(
        dataset.variables, output_path
    )
    row_count = len(next(iter(dataset.variables.values())).values)
    dataset.variables.update(
        LabelledDataset.from_frame(
            appended_columns.expand_rows(row_count), appended_columns.metadata
        ).variables
    )
    writers = {".dta": write_stata, ".xpt": write_xport}
    return [*warnings, *rename_warnings, *writers.get(output_path.suffix, write_spss)(dataset, output_path)]


def copy_rdata(source_file: SourceFile, appended_columns: AppendedColumns, output_path: Path) -> list[str]:
    frame = read_frame(source_file.path, source_file.requested_columns, source_file.read_options)
    appended_columns, warnings = appended_columns.resolve_name_collisions(frame.column_names, output_path)
    write_frame(frame, appended_columns.expand_rows(frame.row_count), appended_columns.metadata, output_path)
    return warnings


COPY_FUNCTIONS: dict[str, Callable[[SourceFile, AppendedColumns, Path], list[str]]] = {
    "delimited": copy_delimited,
    "spreadsheet": copy_workbook,
    "parquet": copy_parquet,
    "readstat": copy_readstat,
    "rdata_frames": copy_rdata,
}
