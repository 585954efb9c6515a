"""Diagnose why a file cannot be read, reporting only causes for which there is evidence."""

import errno
import re
import zipfile
from pathlib import Path

from surveypca.errors import InputError, format_missing_file_error

# The signature of .xls files, and of any password-protected workbook.
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
# Maps magic bytes to the format's description and its valid extensions.
SIGNATURES = {
    (b"$FL2", b"$FL3"): ("an SPSS file", ".sav .zsav"),
    (b"<stata_dta>",): ("a Stata file", ".dta"),
    (b"HEADER RECORD*",): ("a SAS transport file", ".xpt"),
    (bytes(12) + b"\xc2\xea\x81\x60",): ("a SAS file", ".sas7bdat"),
    (b"PAR1",): ("a Parquet file", ".parquet"),
    (b"PK\x03\x04",): ("a workbook or a zip file", ".xlsx .ods .zip .xlsm .xlsb"),
    (OLE_SIGNATURE,): ("an old Excel workbook", ".xls"),
    (b"\x1f\x8b",): ("gzipped, or an R file", ".gz .rds .rda .rdata"),
}
# Patterns for library errors that have no specific exception type.
OUT_OF_MEMORY_PATTERN = re.compile(
    r"(?i)allocate memory|out of memory|bad_alloc|alloc(ation)?( of size \d+)? failed|start new thread|"
    r"launch worker thread"
)
TRUNCATION_PATTERN = re.compile(
    r"(?i)unable to read from file|expected number of rows|ended before|end.of.(stream|file)"
)
DECODE_ERROR_PATTERN = re.compile(r"(?i)convert string|codec can't decode|unsupported character set")


def make_password_error() -> InputError:
    return InputError("the file is protected by a password; open it, and save a copy without one")


def check_file_signature(path: Path) -> None:
    """Raise InputError if the file is missing, empty or encrypted, or its signature and extension differ."""
    if not path.is_file():
        raise InputError(format_missing_file_error(path))
    with path.open("rb") as file:
        leading_bytes = file.read(64)
    if not leading_bytes.strip() and path.stat().st_size <= 64:
        raise InputError("the file is empty; download or export it again")
    if _is_encrypted(path, leading_bytes):
        raise make_password_error()
    suffix = path.suffix.lower()
    for signatures, (format_name, suffixes) in SIGNATURES.items():
        if leading_bytes.startswith(signatures) and suffix not in suffixes.split():
            raise InputError(
                f"this is {format_name}, not {suffix or 'text'}; rename it to end in {suffixes.split()[0]}"
            )
    if leading_bytes.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise InputError("this is a web page, not data; download the file itself")


def _is_encrypted(path: Path, leading_bytes: bytes) -> bool:
    if leading_bytes.startswith(OLE_SIGNATURE):
        return "EncryptedPackage".encode("utf-16-le") in path.read_bytes()
    return leading_bytes[8:17] == b"ENCRYPTED" or (
        leading_bytes.startswith(b"PARE") and path.suffix.lower() == ".parquet"
    )


def translate_reader_error(error: Exception, path: Path) -> Exception:
    """Return the exception to raise for `error`, as each library reports a corrupt file differently."""
    cause = " ".join(str(error).split())[:120] or type(error).__name__
    suffix = path.suffix.lower()
    if OUT_OF_MEMORY_PATTERN.search(str(error)) or getattr(error, "errno", None) == errno.ENOMEM:
        return MemoryError(cause)
    if isinstance(error, InputError | MemoryError | ImportError) or getattr(error, "errno", None):
        return error
    if "password" in cause.lower():
        return make_password_error()
    if DECODE_ERROR_PATTERN.search(str(error)):
        return InputError(
            "the file has text that is invalid in its declared encoding; set the actual "
            "encoding, as `read: {encoding: windows-1252}`, or pass `--encoding` to init"
        )
    if isinstance(error, EOFError) or TRUNCATION_PATTERN.search(cause) or _is_truncated(path):
        return InputError(f"this {suffix} file is truncated ({cause}); download or export it again")
    return InputError(
        f"this cannot be read as a {suffix} file ({cause}); export it again from the "
        "program that created it, in this format or as CSV"
    )


def _is_truncated(path: Path) -> bool:
    with path.open("rb") as file:
        leading_bytes = file.read(16)
        file.seek(max(0, path.stat().st_size - 16))
        trailing_bytes = file.read()
    if leading_bytes.startswith(b"PK\x03\x04"):
        return not zipfile.is_zipfile(path)
    trailer_by_signature = {b"PAR1": b"PAR1", b"<stata_dta>": b"</stata_dta>"}
    return any(
        leading_bytes.startswith(signature) and trailer not in trailing_bytes
        for signature, trailer in trailer_by_signature.items()
    )
