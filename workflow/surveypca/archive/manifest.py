"""The archive's directory layout, and the schema of the manifest that `verify` reads."""

from typing import Literal

from pydantic import BaseModel, Field

from surveypca.config.archive import DisclosureLevel

FORMAT_VERSION = 3  # legacy_rerun.py and method_changes.py list the differences from earlier formats
MANIFEST_FILE_NAME = "manifest.json"
CHECKSUMS_FILE_NAME = "SHA256SUMS"
CODE_PREFIX = "code/"
RESULTS_DIRECTORY = "results"
DATA_DIRECTORY = "data/raw"

SAFE_FILE_NAME_PATTERN = r"^[^./\\:\x00][^/\\:\x00]*$"


class DataFile(BaseModel):
    """An input file that a rerun reads from data/raw/."""

    name: str = Field(pattern=SAFE_FILE_NAME_PATTERN)
    sha256: str
    included: bool
    origin: str = ""  # public URL


class Manifest(BaseModel):
    format: Literal["surveypca archive"] = "surveypca archive"
    format_version: int = Field(FORMAT_VERSION, ge=1)
    study: str = Field(pattern=SAFE_FILE_NAME_PATTERN)
    data: DisclosureLevel
    files: list[DataFile]
    python: str
    versions: dict[str, str]
