"""Read R's .rds and .rda files, including factors, tibbles and haven's labelled vectors.

rdata parses the file. Only the requested columns of one data frame are then converted, so wide frames are
fast and other saved objects are ignored.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RData, RObject, RObjectType

from surveypca.config.source import ReadOptions
from surveypca.errors import InputError
from surveypca.io.readers.raw_table import (
    ColumnMetadata,
    RawTable,
    add_value_labels,
    build_table_from_columns,
    find_columns,
    get_factor_metadata,
    select_columns,
    validate_decoded_text,
)
from surveypca.io.readers.rdata_parser import parse_r_file
from surveypca.text import format_quoted_list, to_text

NA_INTEGER64 = np.iinfo(np.int64).min
DATE_RANGE_SECONDS = (-62_135_510_400, 253_402_214_400)  # the years 1 to 9999


def read_file(
    path: Path,
    requested_columns: list[str] | None,
    read_options: ReadOptions,
    numeric_columns: Collection[str],
) -> RawTable:
    parsed_file, name, node = find_frame(path, requested_columns, read_options)
    encoding = _get_encoding(parsed_file, read_options)
    frame = _RValue(node, encoding)
    available_columns = frame.get_string_attribute("names")
    columns = {
        column: _convert_column(_RValue(frame.node.value[position], encoding), _count_rows(frame))
        for column, position in select_columns(available_columns, requested_columns).items()
    }
    wordings = {
        column: _get_wording(_RValue(column_node, encoding))
        for column, column_node in zip(available_columns, frame.node.value, strict=True)
    }
    table = build_table_from_columns(columns, available_columns, wordings)
    if requested_columns:
        validate_decoded_text(table, encoding)
    return replace(table, sheet=name if len(_find_data_frames(parsed_file, path, encoding)) > 1 else None)


def find_frame(
    path: Path, requested_columns: list[str] | None, read_options: ReadOptions
) -> tuple[RData, str, RObject]:
    """Return the parsed file, and the name and node of the selected data frame.

    That is the frame with the most `requested_columns`, or with the most cells if none are requested.
    """
    parsed_file = parse_r_file(path)
    encoding = _get_encoding(parsed_file, read_options)
    frames = _find_data_frames(parsed_file, path, encoding)
    names = [name for name in frames if read_options.sheet in (None, name)]
    if not names:
        contents = (
            format_quoted_list(list(_get_saved_objects(parsed_file.object, encoding))) or "no named object"
        )
        raise InputError(f"there is no data frame {read_options.sheet or 'here'}; the file has {contents}")

    def get_sort_key(name: str) -> int:
        columns = frames[name].get_string_attribute("names")
        return (
            len(find_columns(columns, requested_columns, strict=False))
            if requested_columns
            else len(columns) * _count_rows(frames[name])
        )

    name = max(names, key=get_sort_key)
    return parsed_file, name, frames[name].node


def _find_data_frames(parsed_file: RData, path: Path, encoding: str) -> dict[str, _RValue]:
    objects = _get_saved_objects(parsed_file.object, encoding) or {path.stem: parsed_file.object}
    values = {name: _RValue(node, encoding) for name, node in objects.items()}
    return {name: value for name, value in values.items() if "data.frame" in value.classes}


def _get_encoding(parsed_file: RData, read_options: ReadOptions) -> str:
    """Return the encoding, by default UTF-8: R before 3.5 declares none, and the C locale passes it on."""
    declared_encoding = parsed_file.extra.encoding
    is_undeclared = declared_encoding in (None, "ANSI_X3.4-1968", "ASCII", "US-ASCII", "unknown")
    return read_options.encoding or ("utf-8" if is_undeclared else str(declared_encoding))


class _RValue:
    """A parsed R object whose attributes are converted lazily."""

    def __init__(self, node: RObject, encoding: str) -> None:
        self.node = node
        self.encoding = encoding
        self.attributes = dict(iter_pairlist(node.attributes, encoding))
        self.classes = self.get_string_attribute("class")

    def get_attribute(self, name: str) -> _RValue | None:
        return _RValue(self.attributes[name], self.encoding) if name in self.attributes else None

    def get_string_attribute(self, name: str) -> list[str]:
        node = self.attributes.get(name)
        if node is None or node.info.type is not RObjectType.STR:
            return []
        return [_decode_string(string_node, self.encoding) or "" for string_node in node.value]

    def to_series(self) -> pd.Series:
        object_type, data = self.node.info.type, self.node.value
        if object_type is RObjectType.STR:
            distinct_nodes = {id(string_node): string_node for string_node in data}
            texts = {
                key: _decode_string(string_node, self.encoding) for key, string_node in distinct_nodes.items()
            }
            return pd.Series([texts[id(string_node)] for string_node in data], dtype="str")
        if object_type is RObjectType.LGL:
            return pd.Series(pd.arrays.BooleanArray(np.ma.getdata(data), np.ma.getmaskarray(data)))
        if object_type is RObjectType.INT:
            return pd.Series(np.ma.filled(data.astype(float), np.nan) if np.ma.is_masked(data) else data)
        if object_type is not RObjectType.REAL:
            return pd.Series([], dtype=float)
        if "integer64" in self.classes:
            integers = data.view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(integers, integers == NA_INTEGER64))
        return _decode_tagged_nas(data)


def iter_pairlist(node: RObject | None, encoding: str) -> Iterator[tuple[str, RObject]]:
    """Yield the name and value of each member of an R pairlist, which stores objects or attributes."""
    while node is not None and node.info.type is RObjectType.LIST:
        if node.tag is not None:
            symbol = node.tag.referenced_object or node.tag
            yield _decode_string(symbol.value, encoding) or "", node.value[0]
        node = node.value[1]


def _get_saved_objects(node: RObject, encoding: str) -> dict[str, RObject]:
    """Return the objects in an .rda file, or the members of the list in an .rds file, by name."""
    root = _RValue(node, encoding)
    if node.info.type is RObjectType.VEC and "data.frame" not in root.classes:
        return dict(zip(root.get_string_attribute("names"), node.value, strict=False))
    return dict(iter_pairlist(node, encoding))


def _decode_string(node: RObject, native_encoding: str) -> str | None:
    if node.value is None:
        return None
    flags = node.info.gp
    flagged_encoding = (
        "utf-8" if flags & CharFlags.UTF8.value else "cp1252" if flags & CharFlags.LATIN1.value else None
    )
    return str(node.value, flagged_encoding or native_encoding, "replace")


def _decode_tagged_nas(numbers: np.ndarray) -> pd.Series:
    """Replace haven's tagged NAs (Stata's .a to .z, stored in the NaN payload) with their letters."""
    nan_mask = np.isnan(numbers)
    if not nan_mask.any():
        return pd.Series(numbers, copy=False)
    tags = (numbers.view(np.uint64) >> np.uint64(32)).astype(np.uint8)
    tagged_mask = nan_mask & (tags >= ord("A")) & (tags <= ord("z"))
    # Arithmetic on R's NA, a signalling NaN, raises a floating-point warning.
    quiet_nan_values = np.where(nan_mask, np.nan, numbers)
    if not tagged_mask.any():
        return pd.Series(quiet_nan_values, copy=False)
    cells = quiet_nan_values.astype(object)
    cells[tagged_mask] = list(map(chr, tags[tagged_mask]))
    return pd.Series(cells)


def _count_rows(frame: _RValue) -> int:
    names = frame.attributes["row.names"].value
    is_automatic = len(names) == 2 and np.ma.is_masked(names)  # stored as NA and the count
    return abs(int(names[1])) if is_automatic else len(names)


def _convert_column(value: _RValue, row_count: int) -> tuple[pd.Series, ColumnMetadata]:
    cells = _convert_factor(value) if "factor" in value.classes else value.to_series()
    if len(cells) != row_count:  # a list column or a multi-column matrix cannot be an item
        return pd.Series(np.full(row_count, np.nan)), ColumnMetadata()
    metadata = replace(get_factor_metadata(cells.dtype), wording=_get_wording(value))
    if cells.dtype.kind in "if" and {"Date", "POSIXct"}.intersection(value.classes):
        return _convert_dates(cells, value), metadata
    if missing_range := value.get_attribute("na_range"):
        lower_bound, upper_bound = missing_range.to_series()
        metadata = replace(metadata, missing_ranges=((float(lower_bound), float(upper_bound)),))
    labels_attribute = value.get_attribute("labels")
    labels = (
        dict(zip(labels_attribute.to_series(), labels_attribute.get_string_attribute("names"), strict=False))
        if labels_attribute
        else {}
    )
    missing_codes = list(na_values.to_series()) if (na_values := value.get_attribute("na_values")) else []
    if cells.dtype == object:
        missing_codes += sorted({cell for cell in cells if isinstance(cell, str)})
    return add_value_labels(
        cells, metadata, {code: text for code, text in labels.items() if pd.notna(code)}, missing_codes
    )


def _get_wording(value: _RValue) -> str:
    return to_text("".join(value.get_string_attribute("label")[:1]))


def _convert_dates(numbers: pd.Series, value: _RValue) -> pd.Series:
    """Convert a Date (days since 1970) or a POSIXct (seconds) to the types that pyreadstat returns."""
    seconds = np.floor(numbers.astype(float)) * (1 if "POSIXct" in value.classes else 86_400)
    times = pd.Series(seconds.where(seconds.between(*DATE_RANGE_SECONDS)).to_numpy().astype("datetime64[s]"))
    if "POSIXct" not in value.classes:
        return times.dt.date.where(times.notna(), None)
    # Without a known `tzone`, R would use the machine's, which is not reproducible.
    with suppress(KeyError, ValueError):
        time_zone = ZoneInfo("".join(value.get_string_attribute("tzone")[:1]))
        times = times.dt.tz_localize("UTC").dt.tz_convert(time_zone).dt.tz_localize(None)
    return times


def _convert_factor(value: _RValue) -> pd.Series:
    """Convert an R factor to a categorical. Its levels may include NA, from addNA(), and duplicates."""
    level_nodes = value.attributes["levels"].value
    names = [_decode_string(string_node, value.encoding) for string_node in level_nodes]
    levels = {
        name: level_index
        for level_index, name in enumerate(
            dict.fromkeys(level_name for level_name in names if level_name is not None)
        )
    }
    code_lookup = np.array([-1, *(-1 if name is None else levels[name] for name in names)], np.int32)
    dtype = pd.CategoricalDtype(list(levels), ordered="ordered" in value.classes)
    codes = code_lookup[np.ma.filled(value.node.value, 0)]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype, validate=False), copy=False)
