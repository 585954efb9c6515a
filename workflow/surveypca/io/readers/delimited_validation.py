"""Parse delimited text row by row: the slow path, which detects malformed rows and quoting."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from surveypca import limits
from surveypca.errors import InputError
from surveypca.io.readers.header_detection import Header
from surveypca.io.readers.raw_table import RawTable

csv.field_size_limit(2**24)


@dataclass(frozen=True)
class DelimitedFile:
    """A delimited text file with its encoding and dialect."""

    path: Path
    encoding: str
    separator: str = ","
    escape_character: str | None = None

    def iter_rows(self) -> Iterator[tuple[list[str], int]]:
        """Yield each row, with the number of the line on which it ends."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with self.path.open(encoding=encoding, errors="replace", newline="") as file:
            reader = csv.reader(
                file,
                delimiter=self.separator,
                escapechar=self.escape_character,
                skipinitialspace=self.separator != " ",
            )
            for row in reader:
                yield row, reader.line_num


def iter_text_blocks(file: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield a text file's bytes in blocks. Raise InputError as soon as a line exceeds `MAX_LINE_BYTES`."""
    line_length = 0
    while block := file.read(2**20) + file.readline(2**20):
        last_break = max(block.rfind(b"\n"), block.rfind(b"\r"))
        line_length = len(block) - last_break - 1 + (line_length if last_break < 0 else 0)
        if line_length > limits.MAX_LINE_BYTES:
            raise InputError(
                f"a line is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MB; "
                "export the data with one line for each respondent"
            )
        yield block


def validate_detected_encoding(delimited_file: DelimitedFile, table: RawTable, names: list[str]) -> None:
    """Raise InputError if `names` and the cells of `table` are UTF-8 that was decoded as a code page.

    One invalid byte anywhere in a file rules out UTF-8 for the detector.
    """
    if delimited_file.encoding.lower().startswith("utf"):
        return
    texts = {*names, *(cell for _, column in table.cells.items() for cell in column.unique().tolist())}
    encoded_texts = [
        text.encode(delimited_file.encoding, "replace")
        for text in texts
        if isinstance(text, str) and not text.isascii()
    ]
    if not encoded_texts or sum(map(_is_utf8, encoded_texts)) < len(encoded_texts) / 2:
        return
    with delimited_file.path.open(encoding="latin-1") as file:
        for line_number, line in enumerate(file, 1):
            if not _is_utf8(line.encode("latin-1")):
                raise InputError(
                    f"the text is UTF-8, but line {line_number} has a byte that is not; correct that line, or "
                    "set `read: {encoding: utf-8}` (in init, `--encoding utf-8`), which ignores it in an "
                    "unused column"
                )


def _is_utf8(raw_bytes: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        raw_bytes.decode()
        return True
    return False


def validate_multiline_cells(delimited_file: DelimitedFile, width: int) -> None:
    """Raise InputError if two unmatched quotation marks merge the rows between them into one cell.

    A separator followed by a space is not counted, because that is usual in multi-line free text.
    """
    separator = delimited_file.separator
    separator_pattern = re.compile(re.escape(separator) + "(?! )")
    last_line = 0
    rows = delimited_file.iter_rows()
    for row, end_line in rows:
        start_line, last_line = last_line + 1, end_line
        if end_line > start_line and all(
            len(separator_pattern.findall(line_text)) >= width - 1
            for line_text in re.split("\r\n?|\n", separator.join(row))
        ):
            raise InputError(
                f"the quotation mark on line {start_line} is not closed until line {end_line}, which would "
                "merge the rows between into one cell; correct it, or export the file again"
            )


def validate_header_width(leading_rows: list[list[str]]) -> None:
    """Reject a header that is one cell short: the unnamed column could be the first or the last."""
    names, *rows = leading_rows
    if (
        len(names) > 1
        and all(names)
        and {len(row) for row in rows} == {len(names) + 1}
        and any(data_row[-1] for data_row in rows)
    ):
        raise InputError(
            "the header has one cell fewer than the rows, as when R's write.table adds row names; "
            "write it with row.names = FALSE, or add the missing name in a copy"
        )


def iter_ragged_rows(delimited_file: DelimitedFile, header: Header) -> Iterator[list[str]]:
    """Yield the data rows. They may omit trailing empty cells only if the file does so consistently."""
    separator = delimited_file.separator
    rows = islice(delimited_file.iter_rows(), header.row_index, None)
    names, last_line = next(rows)
    width = len(names)
    length_counts = Counter[int]()
    is_padded = False
    first_line_by_length: dict[int, int] = {}  # the first line with each row length
    for row, end_line in rows:
        start_line, last_line = last_line + 1, end_line
        if row and row[-1].endswith(("\n", "\r")) and last_line - start_line == len(row[-1].splitlines()) - 1:
            raise InputError(
                f"a quotation mark on line {start_line} is never closed; correct it, or export the file again"
            )
        if any(cell.strip() for cell in row[width:]):
            raise _make_width_error(start_line, len(row), width, separator)
        if sum(bool(cell.strip()) for cell in row) > 1:  # not a blank row or a footnote
            length_counts[len(row)] += 1
            first_line_by_length.setdefault(len(row), start_line)
            is_padded |= len(row) >= width and not row[-1]
        yield row
    modal_length = max(length_counts, key=length_counts.__getitem__, default=width)
    for length, start_line in first_line_by_length.items():
        if length < modal_length and start_line == last_line and len(length_counts) == 2:
            raise InputError(
                f"the last line has {length} of {width} cells: the file is truncated; download or "
                "export it again"
            )
        if (length < min(width, max(length_counts)) and is_padded) or length > max(width, modal_length):
            raise _make_width_error(start_line, length, width, separator)


def _make_width_error(line_number: int, cell_count: int, width: int, separator: str) -> InputError:
    return InputError(
        f"line {line_number} has {cell_count} cells where the header has {width}; "
        f"check it for an extra or missing {separator!r} or quotation mark"
    )
