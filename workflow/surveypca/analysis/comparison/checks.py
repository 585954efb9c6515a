"""Checks of the comparability of waves and groups."""

from dataclasses import dataclass

from surveypca.analysis.check import Check


@dataclass(frozen=True)
class NoCommonGroupsCheck(Check):
    """`value` is 0: the number of levels that the wave has in common with the baseline."""

    name = "groups"
    grouping: str
    baseline_wave: str


@dataclass(frozen=True)
class NoPanelOverlapCheck(Check):
    """`value` is 0: the number of respondents or PSUs that also occur in another wave."""

    name = "panel"
    panel_unit: str  # "people" or "psus"


@dataclass(frozen=True)
class RepeatedPsuCheck(Check):
    """`value` is the correlation of the PSUs' mean scores with those in the previous wave."""

    name = "psus_recur"
    common_psu_count: int
    previous_wave: str


@dataclass(frozen=True)
class MissingItemsCheck(Check):
    """`value` is the number of items not administered to the wave, or to one of its groups."""

    name = "lacks_items"
    items: list[str]
    total_item_count: int
    grouping: str  # empty for the whole wave
    level: str
    inestimable_scores: list[str]  # scores that cannot be estimated as a result


@dataclass(frozen=True)
class ConstantItemsCheck(Check):
    """`value` is the number of items that are constant in this wave, and so are scored but not fitted."""

    name = "constant_items"
    items: list[str]


@dataclass(frozen=True)
class EmptyCategoriesCheck(Check):
    """`value` is the number of baseline categories that are empty in this wave."""

    name = "lost_categories"
    columns: list[str]


@dataclass(frozen=True)
class UnseenCategoriesCheck(Check):
    """`value` is the number of responses in categories that the baseline does not have."""

    name = "new_categories"
    categories: dict[str, dict[str, int]]  # response count by item and category


@dataclass(frozen=True)
class MissingGroupCheck(Check):
    """`value` is the number of respondents whose level of `grouping` is missing."""

    name = "ungrouped"
    grouping: str
    row_count: int
    small_level_count: int  # levels with fewer than `limits.MIN_GROUP_SIZE` respondents
    small_level_row_count: int


@dataclass(frozen=True)
class QuantileBalanceCheck(Check):
    """`value` is the largest absolute deviation of a quantile's baseline proportion from 1 / count."""

    name = "quantiles"
    proportions: list[float]
