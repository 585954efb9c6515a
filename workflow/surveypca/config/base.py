"""The base class of the study file's models, and validators for shorthand lists and switches."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from surveypca.errors import suggest_close_match
from surveypca.text import format_quoted_list, normalize_key


def ensure_list(value: Any) -> Any:
    """Wrap a scalar in a one-element list. None and "" become an empty list."""
    if value is None or value == "":
        return []
    return value if isinstance(value, list | tuple) else [value]


def parse_switch(value: Any) -> Any:
    """Map `true` to {}, which enables a section with its defaults, and `false` to None."""
    return {"true": {}, "yes": {}, "false": None, "no": None}.get(str(value).lower(), value)


StringList = Annotated[list[str], BeforeValidator(ensure_list)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class ConfigModel(BaseModel):
    """Base of the config models. Field docstrings generate config/keys.md and the JSON Schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def from_shorthand(cls, value: Any) -> Any:
        return value

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        value = {} if value in ("", None) else cls.from_shorthand(value)
        if isinstance(value, dict) and (
            unknown_keys := [key for key in value if key not in cls.model_fields]
        ):
            hints = [f"`{key}`{suggest_close_match(str(key), cls.model_fields)}" for key in unknown_keys]
            raise UnknownKeyError(
                unknown_keys[0], f"unknown key {', '.join(hints)}; valid keys: {', '.join(cls.model_fields)}"
            )
        return value


def require_unique_names(names: Iterable[str]) -> None:
    names = list(names)
    key_counts = Counter(map(normalize_key, names))
    if duplicates := list(dict.fromkeys(name for name in names if key_counts[normalize_key(name)] > 1)):
        raise ValueError(
            f"{format_quoted_list(duplicates)} is given twice (ignoring case and extra whitespace)"
        )


def require_known_names(
    names: Iterable[str], known_names: list[str], location: str, collection_name: str
) -> None:
    if unknown_names := [
        f"`{name}`{suggest_close_match(name, known_names)}" for name in names if name not in known_names
    ]:
        raise ValueError(f"{location}: {', '.join(unknown_names)} is not among the study's {collection_name}")
