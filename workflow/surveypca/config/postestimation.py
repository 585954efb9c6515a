"""Settings for the analyses that relate the scores to other variables: outcomes and regressions."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from surveypca import limits
from surveypca.config.base import ConfigModel, StringList, ensure_list, require_unique_names
from surveypca.config.variables import COMPONENT_PATTERN, VariableConfig

# A predictor or an outcome is continuous or categorical. A domain is categorical.
RoleName = Literal["quantity", "size", "event", "predictor", "outcome", "domain", "cluster"]
VariableList = Annotated[list[VariableConfig], BeforeValidator(ensure_list)]


class OutcomeConfig(VariableConfig):
    by: VariableList | None = Field(None, max_length=limits.MAX_GROUPINGS + 2)
    """The groupings to compare in each wave: a `group`, `quantile`, `segment`, or any categorical column. By
    default, the study's quantiles, segments and groups."""
    inequality: bool = False
    """Add the concentration index and curve over the first component, and for a 0/1 variable, a category or
    a variable with a `range`, the Erreygers index."""
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    """The lowest and highest possible values of a numeric outcome, for the Erreygers index."""

    @model_validator(mode="after")
    def _validate_groupings_and_range(self) -> Self:
        require_unique_names(grouping.column for grouping in self.by or ())
        if names := [grouping.column for grouping in self.by or () if grouping.event]:
            raise ValueError(f"by: `{names[0]}` cannot have an `event`; merge its values with `levels`")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must be [lowest, highest]")
        return self

    @property
    def role(self) -> RoleName:
        return "event" if self.event else "outcome"

    @property
    def variable(self) -> VariableConfig:
        return VariableConfig.model_construct(
            **{key: getattr(self, key) for key in VariableConfig.model_fields}
        )


class RegressionConfig(ConfigModel):
    outcome: VariableConfig
    """Dependent variable: a column, a component, a subscale, `quantile` or `segment`."""
    model: Literal["linear", "logistic"] = "linear"
    """Regression type."""
    scores: StringList | None = Field(None, max_length=limits.MAX_VARIABLES)
    """The components and subscales that are predictors; `[]` for none. By default, the retained components if
    the outcome is a column. The covariate `quantile` then replaces the first, and `segment` all of them."""
    covariates: VariableList = Field([], max_length=limits.MAX_VARIABLES)
    """Additional predictors: columns, `quantile` or `segment`. The first level of a categorical covariate is
    the reference category."""
    interactions: list[Annotated[list[str], Field(min_length=2, max_length=3)]] = Field(
        [], max_length=limits.MAX_VARIABLES
    )
    """Pairs or triples of predictors, such as `[[PC1, female]]`. Their lower-order terms are added, as by `*`
    in R and `##` in Stata."""
    cluster: str | None = None
    """The column by which standard errors are clustered, or `none`. By default, an unordered `group` of 10 or
    more levels within which a covariate is constant."""

    @field_validator("interactions", mode="before")
    @classmethod
    def _wrap_single_interaction(cls, value: Any) -> Any:
        entries = ensure_list(value)
        return [entries] if entries and all(isinstance(entry, str) for entry in entries) else entries

    @field_validator("cluster", mode="before")
    @classmethod
    def _parse_cluster(cls, value: Any) -> Any:
        return "none" if str(value).lower() in ("false", "no") else value or None

    @model_validator(mode="after")
    def _add_interacted_covariates(self) -> Self:
        for members in self.interactions:
            if len(set(members)) < len(members):
                raise ValueError(
                    f"interactions: [{', '.join(members)}] repeats a predictor; for a square, define a "
                    "`product` under `variables`"
                )
            known_names = {*(self.scores or ()), *(covariate.column for covariate in self.covariates)}
            self.covariates.extend(
                VariableConfig(column=name)
                for name in members
                if name not in known_names and not re.match(COMPONENT_PATTERN, name)
            )
        require_unique_names(covariate.column for covariate in self.covariates)
        require_unique_names(self.scores or ())
        return self

    @property
    def outcome_role(self) -> RoleName:
        return "event" if self.model == "logistic" else "quantity"

    @property
    def cluster_variable(self) -> VariableConfig | None:
        return VariableConfig(column=self.cluster) if self.cluster and self.cluster != "none" else None
