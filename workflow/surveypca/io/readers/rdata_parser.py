"""Extend rdata's parser with unsupported object types. Only this module uses rdata's private API.

A saved workspace is a single stream, so a plot or fitted model must be parsed to reach the data after it.
"""

import bz2
import gzip
import lzma
import re
import struct
import sys
import warnings
from collections.abc import Callable
from compression import zstd
from functools import cache
from pathlib import Path
from typing import Any

from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectInfo, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET, parse_r_object_info
from rdata.parser._xdr import ParserXDR

DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x28\xb5\x2f\xfd": zstd.decompress,
}
# R's default serialisation format; the alternative is ASCII.
XDR_HEADER_PATTERN = re.compile(rb"(RDX[23]\n)?X\n")
INTEGER_STRUCT, INTEGER_PAIR_STRUCT = struct.Struct(">i"), struct.Struct(">ii")
# R's type codes, from serialize.c
STRINGS_TYPE, BYTECODE_TYPE, RAW_TYPE, PACKAGE_TYPE, BASE_NAMESPACE_TYPE, UNBOUND_TYPE = (
    16,
    21,
    24,
    248,
    250,
    252,
)
BYTECODE_SPECIAL_TYPES = {type_code.value for type_code in BYTECODE_SPECIAL_SET}
# Saved objects form a linked list, which the parser traverses recursively.
RECURSION_LIMIT = 50_000


def parse_r_file(path: Path) -> RData:
    data = path.read_bytes()
    for signature, decompress in DECOMPRESSORS.items():
        if data.startswith(signature):
            data = decompress(data)
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous_limit, RECURSION_LIMIT))
    try:
        # Rdata warns about the extension, and about tags on code.
        with warnings.catch_warnings(action="ignore"):
            xdr_header = XDR_HEADER_PATTERN.match(data)
            return _Parser(data, xdr_header.end()).parse_all() if xdr_header else parse_data(data)
    except struct.error:
        raise EOFError("unexpected end of file in an object") from None
    finally:
        sys.setrecursionlimit(previous_limit)


def _make_placeholder() -> RObject:
    return RObject(parse_r_object_info(RObjectType.NILVALUE.value), None, None)


def _expand_deferred_string(state: RObject) -> tuple[RObjectInfo, Any]:
    """Expand a deferred as.character(ids), keeping integer digits: rdata would write 100000 as 1e+05."""
    info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    if state.value[0].info.type is RObjectType.INT:
        for string, number in zip(strings, state.value[0].value.tolist(), strict=True):
            string.value = None if number is None else b"%d" % number
    return info, strings


ALTREP_CONSTRUCTORS = {
    **DEFAULT_ALTREP_MAP,
    b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
    b"deferred_string": _expand_deferred_string,
}
_parse_string_info = cache(parse_r_object_info)


class _Parser(ParserXDR):
    def __init__(self, data: bytes, start: int) -> None:
        super().__init__(memoryview(data), expand_altrep=True, altrep_constructor_dict=ALTREP_CONSTRUCTORS)
        self.data = data
        self.file.seek(start)

    def parse_int(self) -> int:
        return int(INTEGER_STRUCT.unpack(self.file.read(4))[0])

    def parse_R_object(
        self,
        reference_list: list[RObject] | None = None,
        bytecode_rep_list: list[RObject | None] | None = None,
        info_int: int | None = None,
    ) -> RObject:
        references = [] if reference_list is None else reference_list
        if info_int in BYTECODE_SPECIAL_TYPES:
            return super().parse_R_object(references, bytecode_rep_list, info_int)
        flags = self.parse_int()
        type_code = flags & 0xFF
        if type_code in (BASE_NAMESPACE_TYPE, UNBOUND_TYPE):
            return _make_placeholder()
        if type_code == PACKAGE_TYPE:
            self.parse_int()
            self._parse_strings()
            references.append(_make_placeholder())
            return references[-1]
        if type_code in (RAW_TYPE, STRINGS_TYPE):
            info = parse_r_object_info(flags)
            value: Any = (
                self._parse_strings() if type_code == STRINGS_TYPE else self.parse_string(self.parse_int())
            )
            return RObject(info, value, self.parse_R_object(references) if info.attributes else None)
        self.file.seek(-4, 1)
        # A function nested in compiled code has separate bytecode, with a new reference list.
        return super().parse_R_object(references, None if type_code == BYTECODE_TYPE else bytecode_rep_list)

    def _parse_strings(self) -> list[RObject]:
        """Parse a character vector, interning equal strings so that text responses are fast to read."""
        count = self.parse_int()
        data, start = self.data, self.file.tell()
        string_cache: dict[bytes, RObject] = {}
        strings = []
        for _ in range(count):
            flags, length = INTEGER_PAIR_STRUCT.unpack_from(data, start)
            end = start + 8 + (length if length > 0 else 0)
            raw_bytes = data[start:end]
            if raw_bytes not in string_cache:
                string_cache[raw_bytes] = RObject(
                    _parse_string_info(flags), raw_bytes[8:] if length >= 0 else None, None
                )
            strings.append(string_cache[raw_bytes])
            start = end
        self.file.seek(start)
        return strings
