"""Settings for confirmatory factor analysis."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from surveypca.config.base import ConfigModel, StringList, ensure_list, require_unique_names

ConfirmatoryModelName = Literal["single", "correlated", "bifactor"]
GENERAL_FACTOR = "general"
WAVE_GROUPING = "wave"


class ConfirmConfig(ConfigModel):
    models: Annotated[list[ConfirmatoryModelName], BeforeValidator(ensure_list)] = Field(
        ["correlated"], min_length=1
    )
    """The models to fit and compare: one factor, a correlated factor for each subscale, or a general factor
    with an orthogonal specific factor for each subscale."""
    invariance: StringList = []
    """The `group` columns, or `wave`, across which to test configural, metric and scalar invariance."""
    holdout: float = Field(0, ge=0, lt=1)
    """Proportion of the baseline's respondents, or of its PSUs, that is excluded from the exploratory fit and
    used for the confirmatory models. `analysis.seed` selects them, and they are still scored."""

    @field_validator("models", "invariance")
    @classmethod
    def _validate_unique_names(cls, names: list[str]) -> list[str]:
        require_unique_names(names)
        return names

    @property
    def invariance_model(self) -> ConfirmatoryModelName:
        return "single" if self.models == ["single"] else "correlated"
