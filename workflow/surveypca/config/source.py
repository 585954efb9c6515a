"""Settings for a wave's data source, read options and joins."""

import codecs
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, FiniteFloat, StringConstraints, field_validator, model_validator

from surveypca.config.base import ConfigModel, StringList

Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$", to_lower=True)]
HttpUrl = Annotated[str, StringConstraints(pattern=r"^https?://\S+$")]


class SimulationConfig(ConfigModel):
    """A synthetic wave. The study's items are assigned, in order, to `factors` blocks of equal size."""

    respondents: int = Field(1_500, ge=10, le=20_000_000)
    """Sample size."""
    factors: int = Field(1, ge=1)
    """Number of latent factors, each measured by an equal block of items."""
    seed: int = Field(1, ge=0)
    """Random seed for the responses."""
    shift: list[FiniteFloat] = []
    """Shift in each factor's mean, in SDs."""
    drift: dict[str, FiniteFloat] = {}
    """`{item: SDs}`: an intercept shift in addition to the factor's, which simulates differential item
    functioning (DIF)."""
    skipped: float = Field(0.01, ge=0, lt=1)
    """Item nonresponse rate."""


class SourceConfig(ConfigModel):
    path: str | None = None
    """Path of a local data file."""
    url: HttpUrl | None = None
    """URL of a file to download to `data/raw/`."""
    doi: str | None = None
    """DOI of a Dataverse dataset."""
    matrix: str | None = None
    """Path of a published correlation or covariance matrix, full or triangular."""
    respondents: int | None = Field(None, ge=3)
    """Sample size of the `matrix`."""
    simulate: SimulationConfig | None = None
    """Settings for synthetic responses."""
    file: str | None = None
    """The file's name in a Dataverse dataset, or the name under which to save a download."""
    sha256: Checksum | None = None
    """The file's SHA-256 checksum. Required for a download."""
    host: HttpUrl | None = None
    """URL of the Dataverse server, to avoid resolving the DOI through doi.org."""
    version: str | None = Field(None, pattern=r"^\d+(\.\d+)?$")
    """Dataverse dataset version. Defaults to the latest published version."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"url" if "://" in value else "path": value}
        return value

    @model_validator(mode="after")
    def _validate_source_type(self) -> Self:
        if sum(map(bool, (self.path, self.url, self.doi, self.matrix, self.simulate))) != 1:
            raise ValueError(
                "specify exactly one of: a path, {url:, sha256:}, {doi:, file:, sha256:} or {matrix:, respondents:}"
            )
        if bool(self.matrix) != bool(self.respondents):
            raise ValueError("`matrix` and its sample size, `respondents`, must be specified together")
        if self.doi and not self.file:
            raise ValueError("a `doi` needs the name of a `file` in that dataset")
        if self.is_remote and not self.sha256:
            raise ValueError("a download needs its `sha256`: download the file once and run sha256sum on it")
        if self.is_remote and (self.name in ("", ".", "..") or "\\" in self.name):
            raise ValueError("the URL does not end in a file name; specify one as `file`")
        return self

    @property
    def is_remote(self) -> bool:
        return bool(self.url or self.doi)

    def make_dataframe_source(self, name: str) -> SourceConfig:
        """Return a source of the same type (matrix or data file) for the in-memory DataFrame `name`."""
        return (
            SourceConfig(matrix=name, respondents=self.respondents)
            if self.matrix
            else SourceConfig(path=name)
        )

    @property
    def user_path(self) -> str | None:
        """The path of a user-supplied local file; None for a remote or simulated source."""
        return self.path or self.matrix

    @property
    def name(self) -> str:
        return PurePosixPath(self.file or self.user_path or unquote(urlsplit(self.url or "").path)).name

    @property
    def local_path(self) -> Path:
        return (
            Path(self.user_path).expanduser()
            if self.user_path
            else Path("data/raw", *self._dataset_directories, self.name)
        )

    @property
    def _dataset_directories(self) -> list[str]:
        """The file's directories in a Dataverse dataset, where file names need not be unique."""
        parts = PurePosixPath(self.file).parts[:-1] if self.doi and self.file else ()
        return [part for part in parts if re.fullmatch(r"[\w ][\w .-]*", part)]

    @property
    def public_url(self) -> str:
        """The URL without userinfo, query or fragment, which may contain credentials."""
        if self.doi:
            return f"https://doi.org/{self.normalized_doi}"
        parts = urlsplit(self.url or "")
        return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()

    @property
    def normalized_doi(self) -> str:
        return "10." + (self.doi or "").partition("10.")[2]


class ReadOptions(ConfigModel):
    sheet: str | None = None
    """Name of a worksheet, a member of a `.zip`, or an object in an `.rda`."""
    encoding: str | None = None
    """Character encoding, such as `windows-1252`."""
    separator: str | None = None
    """Field delimiter: a single character, or `tab`."""
    decimal: Literal[".", ","] | None = None
    """Decimal separator."""

    @field_validator("separator")
    @classmethod
    def _validate_separator(cls, value: str | None) -> str | None:
        value = "\t" if value in ("tab", r"\t") else value
        if value is not None and (len(value.encode()) != 1 or value in '"\r\n'):
            raise ValueError(f"{value!r} is not a valid delimiter; use one character, or `tab`")
        return value

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, value: str | None) -> str | None:
        try:
            codecs.lookup(value or "utf-8")
        except LookupError:
            raise ValueError(f"`{value}` is not an encoding; try utf-8 or windows-1252") from None
        return value


class JoinConfig(ConfigModel):
    source: SourceConfig
    """The file to join, in the same format as a wave's `source`."""
    key: StringList = Field(min_length=1)
    """The join key: the column or columns on which rows are matched."""
    columns: dict[str, str] = {}
    """`{name in the study: name in this file}`, for columns to take from this file."""
    read: ReadOptions = ReadOptions()
    """Read options, in the same format as a wave's `read`."""
