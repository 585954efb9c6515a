"""Result tables of the comparisons between waves and groups."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandera.typing import DataFrame

from surveypca.analysis.check import Check
from surveypca.analysis.table_schema import (
    WaveTableSchema,
    define_ci_lower_column,
    define_ci_upper_column,
    define_column,
    define_se_column,
)


def define_p_value_column(statistic: str) -> Any:
    return define_column(f"p-value of {statistic}", nullable=True)


def define_holm_column(family: str) -> Any:
    return define_column(
        f"Holm-adjusted p-value, over {family}; the first component is a separate family from the other scores",
        nullable=True,
    )


def define_invariance_column() -> Any:
    return define_column(
        "Measurement invariance of the wave against the baseline: ok, warn or fail", nullable=True
    )


class GroupTableSchema(WaveTableSchema):
    grouping: str = define_column("Grouping variable; empty for the full sample")
    group: str = define_column("Level of the grouping variable; empty for the full sample")


class WaveInvarianceTable(WaveTableSchema):
    """A measurement invariance or differential item functioning (DIF) test against the baseline"""

    item: str = define_column("Item name; empty for the whole battery")
    check: str = define_column(
        "Test: overall, congruence, direction, loading, shift, distribution or wording"
    )
    value: float = define_column(
        "Effect size, empty if the item has no anchors; for overall, the number of tests or items flagged",
        nullable=True,
    )
    verdict: str = define_column("Status: ok, warn or fail")
    p: float = define_column("p-value; empty if the effect is too small to be tested", nullable=True)
    cause: str = define_column("Probable type of noninvariance")
    detail: str = define_column("The other item of a swapped pair, or this wave's wording")
    sentence: str = define_column("Message describing the result, added by the report", nullable=True)


class GroupInvarianceTable(GroupTableSchema):
    """A measurement invariance or differential item functioning (DIF) test against the other groups"""

    item: str = define_column("Item name; empty for the whole battery")
    check: str = define_column("Test: overall, congruence, loading, shift or distribution")
    value: float = define_column(
        "Effect size, empty if the item has no anchors; for overall, the number of tests or items flagged",
        nullable=True,
    )
    verdict: str = define_column("Status: ok, warn or fail")
    p: float = define_column("p-value; empty if the effect is too small to be tested", nullable=True)
    cause: str = define_column("Probable type of noninvariance")
    detail: str = define_column("The other item of a swapped pair")
    sentence: str = define_column("Message describing the result, added by the report", nullable=True)


@dataclass(frozen=True)
class InvarianceResults:
    drift: DataFrame[WaveInvarianceTable] | None = None
    group_drift: DataFrame[GroupInvarianceTable] | None = None


class ScoreMeansTable(GroupTableSchema):
    """The mean score on a component or subscale, for the full sample or a group"""

    component: str = define_column("Component or subscale name")
    respondents: int = define_column("Number of respondents in the mean (n)")
    withheld: int = define_column("Always 0: disclosure control removes no respondent from a mean")
    items: int = define_column("Number of items administered in the wave")
    mean: float = define_column(
        "Mean in baseline SDs, or scale points for a subscale; empty if too few items were administered",
        nullable=True,
    )
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()
    rank: float = define_column(
        "Rank of the mean among an unordered grouping's levels of 10 or more, from 1 for the highest",
        nullable=True,
    )
    rank_lower: float = define_ci_lower_column("the rank")
    rank_upper: float = define_ci_upper_column("the rank")
    mean_without: float = define_column(
        "Group mean excluding items with DIF against the other groups; empty if such an item has no anchors",
        nullable=True,
    )
    change: float = define_column("Change from the baseline", nullable=True)
    change_se: float = define_se_column("the change")
    change_lower: float = define_ci_lower_column("the change")
    change_upper: float = define_ci_upper_column("the change")
    change_p: float = define_p_value_column("the change")
    change_p_holm: float = define_holm_column("all waves and scores of the full sample or of one grouping")
    change_without: float = define_column(
        "Change excluding items with DIF against the baseline; empty if such an item has no anchors",
        nullable=True,
    )
    change_without_se: float = define_se_column("`change_without`")
    change_without_lower: float = define_ci_lower_column("`change_without`")
    change_without_upper: float = define_ci_upper_column("`change_without`")
    step: float = define_column("Change from the previous wave", nullable=True)
    step_se: float = define_se_column("`step`")
    step_lower: float = define_ci_lower_column("`step`")
    step_upper: float = define_ci_upper_column("`step`")
    step_p: float = define_p_value_column("`step`")
    step_p_holm: float = define_holm_column("the same family as `change_p_holm`")
    comparable: str = define_column(
        "The wave's invariance status if its noninvariance affects this score; otherwise ok", nullable=True
    )


class ChangeDecompositionTable(WaveTableSchema):
    """An item's term in the decomposition of a score's change from the baseline"""

    component: str = define_column("Component or subscale name")
    item: str = define_column("Item name")
    shift: float = define_column("Change in the item mean, in baseline SDs, after reverse coding")
    contribution: float = define_column(
        "The item's contribution; contributions sum to the change", nullable=True
    )
    comparable: str = define_invariance_column()


class GroupContrastsTable(GroupTableSchema):
    """A contrast between a group and the reference level"""

    reference: str = define_column("Reference level: the first with at least 10 respondents")
    component: str = define_column("Component or subscale name")
    difference: float = define_column("Group mean minus the reference level's mean", nullable=True)
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()
    p: float = define_p_value_column("the difference")
    p_holm: float = define_holm_column("the grouping's levels and scores in this wave")
    change: float = define_column("Change in the difference from the baseline", nullable=True)
    change_se: float = define_se_column("the change")
    change_lower: float = define_ci_lower_column("the change")
    change_upper: float = define_ci_upper_column("the change")
    change_p: float = define_p_value_column("the change")
    change_p_holm: float = define_holm_column("the grouping's levels, scores and waves")


class EtaSquaredTable(WaveTableSchema):
    """The effect size of a grouping variable on a score"""

    grouping: str = define_column("Grouping variable")
    component: str = define_column("Component or subscale name")
    eta_squared: float = define_column(
        "Bias-corrected η²: the between-group proportion of variance, adjusted for sampling error"
    )
    eta_squared_raw: float = define_column("η² without bias correction")
    p: float = define_p_value_column("the design-based test of equal group means")
    p_holm: float = define_holm_column("the wave's groupings and scores")


class MeanSensitivityTable(WaveTableSchema):
    """A sensitivity analysis of a mean change or group difference, under one analysis variant"""

    grouping: str = define_column(
        "Grouping variable whose highest and lowest means are compared; empty for change from baseline"
    )
    component: str = define_column("Component or subscale name")
    variant: str = define_column("Analysis variant")
    reported: float = define_column("Estimate under the study's settings")
    value: float = define_column("Estimate under the variant; published with at most two decimals")
    holds: bool = define_column("Whether the direction and the Holm-adjusted significance are unchanged")


@dataclass(frozen=True)
class ComparisonResults:
    checks: dict[str, list[Check]]  # by wave
    trend: DataFrame[ScoreMeansTable]
    drivers: DataFrame[ChangeDecompositionTable] | None
    contrasts: DataFrame[GroupContrastsTable] | None
    group_variance: DataFrame[EtaSquaredTable] | None
    robustness: DataFrame[MeanSensitivityTable] | None
    # The reference wave's scores on component pairs, in cells of at least 10 respondents.
    density_contours: pd.DataFrame
    score_sample: pd.DataFrame | None  # individual scores, only for synthetic data or under `report.points`
    group_moments: pd.DataFrame | None  # the first grouping's means and covariances
