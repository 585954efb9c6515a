"""The survey design: a sampling weight, and either strata and PSUs or replicate weights."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from surveypca import limits
from surveypca.config.base import ConfigModel, StringList, require_unique_names

EXPLICIT_NONE = ""  # parsed value of `weight: none`: falsy, but distinct from an omitted key (None)


def _parse_explicit_none(value: Any) -> Any:
    return EXPLICIT_NONE if isinstance(value, str) and value.lower() == "none" else value


def _expand_column_range(pattern: str) -> list[str]:
    """Expand a range such as w01..w80 to its 80 column names. Any other `pattern` is a single name."""
    range_match = re.fullmatch(r"(.*?)(\d{1,9})(\D*?)\s*\.\.\s*\1(\d{1,9})\3", pattern)
    if not range_match:
        return [pattern]
    prefix, start, suffix, stop = range_match.groups()
    if not 0 < int(stop) - int(start) < limits.MAX_REPLICATE_WEIGHTS:
        raise ValueError(
            f"range `{pattern}` must be ascending and span at most {limits.MAX_REPLICATE_WEIGHTS:,} columns"
        )
    return [f"{prefix}{number:0{len(start)}}{suffix}" for number in range(int(start), int(stop) + 1)]


class ReplicateWeightsConfig(ConfigModel):
    columns: StringList = Field(min_length=1, max_length=limits.MAX_REPLICATE_WEIGHTS)
    """Replicate weight columns: a range such as `w1..w80`, a glob pattern such as `'rep_*'`, or a list. Each
    column holds a full weight, not a multiplier."""
    type: Literal["jk1", "jk2", "brr", "fay", "sdr", "bootstrap"] | None = None
    """Replication method, as stated in the survey's documentation."""
    rho: float | None = Field(None, gt=0, lt=1)
    """Fay's coefficient, for `type: fay`."""
    scale: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Alternative to `type`: the multiplier c in variance = c × Σ(replicate − estimate)²."""

    @model_validator(mode="after")
    def _validate_method(self) -> Self:
        if (self.type is None) == (self.scale is None):
            raise ValueError("specify either `type` (jk1, jk2, brr, fay, sdr or bootstrap) or `scale`")
        if self.type == "fay" and self.rho is None:
            raise ValueError(
                "`type: fay` needs Fay's coefficient from the survey's documentation, such as `rho: 0.5`"
            )
        if self.type != "fay" and self.rho is not None:
            raise ValueError("`rho` is valid only with `type: fay`")
        require_unique_names(self.column_names)
        return self

    @property
    def glob_patterns(self) -> list[str]:
        return [pattern for pattern in self.columns if set(pattern) & set("*?")]

    @property
    def column_names(self) -> list[str]:
        """The explicit column names, with ranges expanded. Glob patterns need the file's header."""
        return [
            name
            for pattern in self.columns
            if pattern not in self.glob_patterns
            for name in _expand_column_range(pattern)
        ]

    def compute_variance_multiplier(self, replicate_count: int) -> float:
        if self.type is None:
            assert self.scale
            return self.scale
        return {
            "jk1": (replicate_count - 1) / replicate_count,
            "jk2": 1,
            "brr": 1 / replicate_count,
            "fay": 1 / (replicate_count * (1 - (self.rho or 0)) ** 2),
            "sdr": 4 / replicate_count,
            "bootstrap": 1 / (replicate_count - 1),
        }[self.type]


class DesignConfig(ConfigModel):
    weight: Annotated[str | None, BeforeValidator(_parse_explicit_none)] = None
    """Sampling weight column. `none` confirms an unweighted analysis of a file that has weights."""
    strata: str | None = None
    """Stratum column."""
    psu: str | None = None
    """Primary sampling unit (PSU, or cluster) column."""
    psus_recur: bool | None = None
    """Whether a PSU code identifies the same PSU in every wave, which makes estimates of change more
    precise."""
    replicates: ReplicateWeightsConfig | Literal["none"] | None = None
    """The survey's replicate weights, used instead of strata and PSUs. `none` ignores replicate weights in
    the file."""

    @model_validator(mode="after")
    def _validate_design_type(self) -> Self:
        if self.replicate_weights and (self.psu or self.strata):
            raise ValueError(
                "`replicates` cannot be combined with `strata` or `psu`; specify one or the other"
            )
        return self

    @property
    def replicate_weights(self) -> ReplicateWeightsConfig | None:
        return self.replicates if isinstance(self.replicates, ReplicateWeightsConfig) else None

    @property
    def columns_by_role(self) -> dict[str, str]:
        """The column name for each of `weight`, `strata` and `psu` that is set."""
        columns = {"weight": self.weight, "strata": self.strata, "psu": self.psu}
        return {role: column for role, column in columns.items() if column}
