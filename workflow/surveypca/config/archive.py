"""Settings for a study's replication archive: its data and citation metadata."""

import re
from contextlib import suppress
from datetime import date as Date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator
lazy from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from surveypca.config.base import ConfigModel, ensure_list

DisclosureLevel = Literal["none", "extract", "raw"]
ORCID_URL_PREFIX = "https://orcid.org/"
ORGANISATION_PATTERN = re.compile(
    r"(?i)\b(the|of|for|and|&|team|group|lab(oratory)?|project|research|surveys?|cent(er|re)|council|office|bureau|"
    r"agency|bank|school|college|department|ministry|society|network|consortium|inc|ltd|llc|gmbh|"
    r"(universi|institut|foundation|associa|organi[sz]a)\w*)\b"
)
# "Family, Given", or "Given Family", where the family name includes any particle such as "van".
PERSON_NAME_PATTERNS = (
    r"(?P<family>[^,]+), (?P<given>[^,]+)",
    r"(?P<given>[^,]+?) (?P<family>([a-z]{1,4} )+[^,]+|[^, ]+)",
)


class Author(ConfigModel):
    family: str = ""
    """A person's family name. The shorthand `Given Family` or `"Family, Given"` is parsed as a person, unless
    a word such as Institute indicates an organisation."""
    given: str = ""
    """A person's given names."""
    name: str = ""
    """An organisation's name."""
    orcid: Annotated[str, StringConstraints(pattern=r"^(\d{4}-){3}\d{3}[\dX]$")] | None = None
    """A person's ORCID iD."""
    affiliation: str = ""
    """A person's institutional affiliation."""

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not ORGANISATION_PATTERN.search(value):
            for pattern in PERSON_NAME_PATTERNS:
                if name_match := re.fullmatch(pattern, " ".join(value.split())):
                    return name_match.groupdict()
        return {"name": value}

    @field_validator("orcid", mode="before")
    @classmethod
    def _strip_orcid_prefix(cls, value: Any) -> Any:
        return value.removeprefix(ORCID_URL_PREFIX) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _validate_person_or_organisation(self) -> Self:
        if bool(self.name) == bool(self.family) or (self.name and (self.given or self.affiliation)):
            raise ValueError("specify either a person as {family:, given:} or an organisation as {name:}")
        return self


class ArchiveConfig(ConfigModel):
    data: DisclosureLevel = "none"
    """The respondent-level data to include in the archive."""
    authors: Annotated[list[Author], BeforeValidator(ensure_list)] = Field([], max_length=500)
    """Authors listed in `CITATION.cff` and the RO-Crate metadata."""
    date: Date | None = None
    """Publication date."""
    licence: str = ""
    """The archive's licence: an SPDX identifier such as `CC-BY-4.0`, or the URL of its terms."""

    @field_validator("licence")
    @classmethod
    def _validate_licence(cls, value: str) -> str:
        if not value or re.fullmatch(r"https?://\S+", value):
            return value
        if re.fullmatch(r"(?!LicenseRef)[\w.-]+", value):
            with suppress(InvalidLicenseExpression):
                return canonicalize_license_expression(value)
        raise ValueError(
            f"`{value}` is not an SPDX identifier, such as CC-BY-4.0 or CC0-1.0, or a licence URL"
        )
