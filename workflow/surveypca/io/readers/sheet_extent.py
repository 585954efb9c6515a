"""Refuse a worksheet that is almost all empty cells, each of which calamine would allocate."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from surveypca.errors import InputError

MAX_SPARSE_CELLS = 1_000_000  # any worksheet may span this many cells
MAX_CELLS_PER_BYTE = 4  # a stored cell takes 10 bytes or more
DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
# A self-closing cell has a style but no value, and is not loaded.
FILLED_CELL_PATTERN = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><(?:\w+:)?(?:v|is|f)\b')


def get_unpacked_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def validate_extent(path: Path, sheet_name: str, row_count: int, column_count: int) -> None:
    if row_count * column_count > _get_max_cell_count(path):
        raise InputError(
            f"sheet `{sheet_name}` is too large: it is almost empty, but reaches row {row_count:,} and column "
            f"{column_count:,}; delete the stray cells outside the data (Ctrl+End goes there), or select "
            "another sheet with `read: {sheet: NAME}`"
        )


def _get_max_cell_count(path: Path) -> int:
    return max(MAX_SPARSE_CELLS, MAX_CELLS_PER_BYTE * get_unpacked_size(path))


def read_xlsx_extent(path: Path, sheet_name: str) -> tuple[int, int]:
    """Return a bound on the rows and columns of an .xlsx sheet without loading it; (0, 0) in other formats."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return 0, 0
    with zipfile.ZipFile(path) as archive:
        if not (member_name := _find_sheet_member(archive, sheet_name)):
            return 0, 0
        with archive.open(member_name) as file:
            block = file.read(2**16)
            row_count, column_count = _get_extent(DIMENSION_PATTERN.findall(block))
            if 0 < row_count * column_count <= _get_max_cell_count(path):
                return row_count, column_count
            # The declared dimension is optional, and includes cells that are only formatted.
            row_count = column_count = 0
            while block:
                block_rows, block_columns = _get_extent(FILLED_CELL_PATTERN.findall(block))
                row_count, column_count = max(row_count, block_rows), max(column_count, block_columns)
                block = block[-200:] + next_block if (next_block := file.read(2**22)) else b""
    return row_count, column_count


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str | None:
    member_names = archive.namelist()
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"}.issubset(member_names):
        return None
    relationship_ids = [
        value
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for key, value in sheet.items()
        if sheet.get("name") == sheet_name and key.endswith("}id")
    ]
    targets = (
        "xl/" + relationship.get("Target", "").removeprefix("/xl/")
        for relationship in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        if relationship.get("Id") in relationship_ids
    )
    return next((target for target in targets if target in member_names), None)


def _get_extent(cell_references: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """Return the largest row and column numbers of `cell_references`, which are (letters, digits) pairs."""
    if not cell_references:
        return 0, 0
    column_letters, row_digits = map(set, zip(*cell_references, strict=True))
    last_column = max(column_letters, key=lambda letters: (len(letters), letters))
    column_count = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column)))
    return max(map(int, row_digits)), column_count
