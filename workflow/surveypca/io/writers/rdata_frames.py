"""Append columns to an R data frame. Existing columns are not converted, and keep their attributes."""

import gzip
import io
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from rdata.missing import R_FLOAT_NA
from rdata.parser import CharFlags, RData, RObject, RObjectInfo, RObjectType
from rdata.unparser import UnparserXDR

from surveypca.config.source import ReadOptions
from surveypca.io.readers import rdata_frames, read_table
from surveypca.io.readers.raw_table import ColumnMetadata

LIST_TYPES = (RObjectType.VEC, RObjectType.STR)
ATOMIC_TYPES = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.CPLX)


@dataclass(frozen=True)
class RDataFrame:
    file: RData
    name: str
    node: RObject
    column_names: list[str]
    row_count: int


def read_frame(path: Path, requested_columns: list[str], read_options: ReadOptions) -> RDataFrame:
    table = read_table(path, requested_columns, read_options)
    return RDataFrame(
        *rdata_frames.find_frame(path, requested_columns, read_options),
        table.available_columns,
        len(table.cells),
    )


def write_frame(
    frame: RDataFrame, new_columns: pd.DataFrame, metadata: Mapping[str, ColumnMetadata], output_path: Path
) -> None:
    """Write `frame` with `new_columns` appended, omitting the other objects in its source file."""
    attributes = _copy_attributes(frame.node)
    attributes["names"].value.extend(map(_make_string, new_columns.columns))
    columns = [
        *map(_copy_node, frame.node.value),
        *(_make_column(new_columns[name], metadata[name]) for name in new_columns.columns),
    ]
    root_node = _make_node(RObjectType.VEC, columns, attributes)
    content = io.BytesIO()
    if output_path.suffix != ".rds":
        content.write(b"RDX%d\n" % frame.file.versions.format)
        root_node = _make_pairlist({frame.name: root_node})
    _Unparser(content).unparse_r_data(replace(frame.file, object=root_node))
    output_path.write_bytes(gzip.compress(content.getbuffer(), compresslevel=4, mtime=0))


class _Unparser(UnparserXDR):
    def unparse_r_object(self, obj: RObject) -> None:
        """Write CHAR objects directly: rdata calls NumPy for each string, which takes seconds per column."""
        if obj.info.type is not RObjectType.CHAR:
            return super().unparse_r_object(obj)
        flags = obj.info.gp << 12 | RObjectType.CHAR.value
        self.file.write(
            struct.pack(">ii", flags, -1 if obj.value is None else len(obj.value)) + (obj.value or b"")
        )


def _make_node(
    object_type: RObjectType, value: object, attributes: Mapping[str, RObject] | None = None, flags: int = 0
) -> RObject:
    info = RObjectInfo(object_type, "class" in (attributes or {}), bool(attributes), False, flags, 0)
    return RObject(info, value, _make_pairlist(attributes) if attributes else None)


def _make_string(text: str | None) -> RObject:
    if text is None:
        return _make_node(RObjectType.CHAR, None)
    encoding = CharFlags.ASCII if text.isascii() else CharFlags.UTF8
    return _make_node(RObjectType.CHAR, text.encode(), flags=encoding.value)


def _make_pairlist(members: Mapping[str, RObject]) -> RObject:
    pairlist = _make_node(RObjectType.NILVALUE, None)
    for name, member in reversed(list(members.items())):
        info = RObjectInfo(RObjectType.LIST, False, False, True, 0, 0)
        pairlist = RObject(info, (member, pairlist), None, _make_node(RObjectType.SYM, _make_string(name)))
    return pairlist


def _copy_attributes(node: RObject) -> dict[str, RObject]:
    """Return the attributes of `node`, except non-data ones such as data.table's external self-pointer."""
    attribute_pairs = rdata_frames.iter_pairlist(node.attributes, "utf-8")
    return {
        name: _copy_node(attribute)
        for name, attribute in attribute_pairs
        if attribute.info.type in (*LIST_TYPES, *ATOMIC_TYPES)
    }


def _copy_node(node: RObject) -> RObject:
    """Copy `node` with back-references resolved, because they may point to objects that are not written."""
    object_type = node.info.type
    if object_type is RObjectType.VEC:
        return _make_node(object_type, list(map(_copy_node, node.value)), _copy_attributes(node))
    if object_type in (*LIST_TYPES, *ATOMIC_TYPES):
        return _make_node(
            object_type, list(node.value) if object_type in LIST_TYPES else node.value, _copy_attributes(node)
        )
    return _make_node(RObjectType.NILVALUE, None)


def _make_column(column: pd.Series, metadata: ColumnMetadata) -> RObject:
    attributes = {"label": _make_node(RObjectType.STR, [_make_string(metadata.wording)])}
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(float, na_value=np.nan)
        return _make_node(RObjectType.REAL, np.where(np.isnan(numbers), R_FLOAT_NA, numbers), attributes)
    codes, texts = pd.factorize(column)
    strings = [*map(_make_string, texts), _make_string(None)]
    return _make_node(RObjectType.STR, [strings[code] for code in codes], attributes)
