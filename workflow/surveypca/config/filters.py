"""Row filters: the conditions under `where`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, FiniteFloat, Tag, model_validator

from surveypca.config.base import ConfigModel, ensure_list
from surveypca.config.scale import MissingCodes
from surveypca.text import to_text


class RangeFilter(ConfigModel):
    min: FiniteFloat | None = None
    """Lower bound, inclusive."""
    max: FiniteFloat | None = None
    """Upper bound, inclusive."""
    missing: MissingCodes = {}
    """Missing-value codes or labels. A missing value is outside every range."""

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a range needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({to_text(self.min)}) is greater than `max` ({to_text(self.max)})")
        return self

    def __str__(self) -> str:
        if self.max is None:
            return f"at least {to_text(self.min)}"
        if self.min is None:
            return f"at most {to_text(self.max)}"
        return f"from {to_text(self.min)} to {to_text(self.max)}"


def _get_condition_tag(value: Any) -> str:
    return "<range>" if isinstance(value, dict | RangeFilter) else "<values>"


# "" is a valid filter value: it selects the rows whose cell is empty.
FilterValues = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if value == "" else ensure_list(value)),
]
FilterCondition = Annotated[
    Annotated[FilterValues, Tag("<values>")] | Annotated[RangeFilter, Tag("<range>")],
    Discriminator(_get_condition_tag),
]
