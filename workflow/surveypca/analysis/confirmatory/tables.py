"""The results of confirmatory factor analysis and of the invariance tests."""

from dataclasses import dataclass, field

from pandera.typing import DataFrame

from surveypca.analysis.confirmatory.specification import Specification
from surveypca.analysis.table_schema import TableSchema, WaveTableSchema, define_column, define_se_column
from surveypca.stats.confirmatory.estimation import SolutionStatus

STATUS_DESCRIPTION = f"One of {', '.join(SolutionStatus)}. Only an admissible solution can support its model"
FIT_STATISTICS = (
    "respondents, chi2, chi2_scaled, df, p, cfi, tli, rmsea, rmsea_lower, rmsea_upper (its 90% confidence interval) "
    "or srmr"
)


class _ModelTableSchema(WaveTableSchema):
    model: str = define_column("single, correlated or bifactor")


class ConfirmatoryFitTable(_ModelTableSchema):
    """A fit statistic of a confirmatory factor model"""

    statistic: str = define_column(
        f"{FIT_STATISTICS}; for a bifactor model also omega_total, omega_hierarchical or ecv"
    )
    value: float = define_column("Its value", nullable=True)
    status: str = define_column(STATUS_DESCRIPTION)


class ConfirmatoryLoadingsTable(_ModelTableSchema):
    """An item's standardised loading in a confirmatory factor model"""

    factor: str = define_column("A subscale, or general")
    item: str = define_column("Item name")
    key: int = define_column(
        "−1 if `subscales: auto` reverse-codes the item, in addition to any `reverse`; else 1"
    )
    loading: float = define_column("Standardised loading of the item as keyed")
    se: float = define_se_column()
    status: str = define_column(STATUS_DESCRIPTION)


class ConfirmatoryCorrelationsTable(_ModelTableSchema):
    """The correlation between two factors of a confirmatory factor model"""

    factor: str = define_column("A subscale")
    other: str = define_column("The other subscale")
    correlation: float = define_column("Factor correlation")
    se: float = define_se_column()


class ConfirmatoryReliabilityTable(_ModelTableSchema):
    """The model-based reliability of a factor's items, in an admissible confirmatory factor model"""

    factor: str = define_column("A subscale, or general")
    composite_reliability: float = define_column(
        "Omega: the proportion of the variance of the sum of the standardised items that all factors explain"
    )
    omega_hierarchical: float = define_column(
        "In a bifactor model, the proportion of that variance that this factor explains", nullable=True
    )
    ave: float = define_column("Average variance extracted: the mean squared loading on this factor")


class ConfirmatoryResidualsTable(_ModelTableSchema):
    """One of the ten largest residual correlations of a confirmatory factor model"""

    item: str = define_column("Item name")
    other: str = define_column("The other item")
    residual: float = define_column("Observed less implied covariance, divided by the observed SDs")


class _InvarianceTableSchema(TableSchema):
    wave: str = define_column("Wave name; empty for a test across waves")
    grouping: str = define_column("A `group` column, or wave")


class InvarianceTable(_InvarianceTableSchema):
    """A fit statistic of a multiple-group confirmatory factor model"""

    level: str = define_column(
        "configural, metric or scalar; partial_metric or partial_scalar if parameters were freed"
    )
    statistic: str = define_column(
        f"groups, {FIT_STATISTICS}; or, against the preceding level, delta_chi2 (scaled), delta_df, delta_p, "
        "delta_cfi or delta_rmsea"
    )
    value: float = define_column("Its value", nullable=True)
    status: str = define_column(STATUS_DESCRIPTION)


class InvarianceParametersTable(_InvarianceTableSchema):
    """A loading or intercept that differs between groups, in the order in which the search found them"""

    parameter: str = define_column("loading or intercept")
    factor: str = define_column("The item's factor")
    item: str = define_column("Item name")
    relative_to: str = define_column(
        "The factor's only other constrained item, if so: the data cannot show which of the two differs"
    )
    group: str = define_column("The group that is farthest from the others; of two groups, the second")
    difference: float = define_column(
        "That group's expected parameter change less the mean of the others, in within-group SDs of the item"
    )
    chi2: float = define_column(
        "Scaled score test (modification index) of freeing the parameter in all groups"
    )
    df: int = define_column("Its degrees of freedom")
    p: float = define_column("Its p-value, not adjusted for the search")
    freed: bool = define_column("Whether the partial invariance model frees it")


@dataclass(frozen=True)
class ModelProblem:
    """Why a solution is not admissible, and the parts of the model that are implicated."""

    status: SolutionStatus
    items: list[str]
    factors: list[str]
    groups: list[str]


@dataclass(frozen=True)
class WaveModels:
    specification: Specification
    respondent_count: int
    is_holdout: bool
    estimator: str  # "ML", "MLM" or "WLSMV"
    model_names: list[str] = field(default_factory=list)
    problems: dict[str, ModelProblem] = field(default_factory=dict)  # by model
    skip_reason: str = ""  # a key of the reasons for which no model was fitted


@dataclass(frozen=True)
class InvarianceVerdict:
    groups: list[str]  # those that were tested
    omitted_counts: dict[str, int]  # the number of other groups, by skip reason
    problems: dict[str, ModelProblem] = field(default_factory=dict)  # by level
    has_configural_fit: bool = False
    # By factor: scalar, partial_scalar, metric, partial_metric or configural. Empty if there is no verdict.
    levels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ConfirmatoryResults:
    models_by_wave: dict[str, WaveModels] = field(default_factory=dict)
    verdicts: dict[tuple[str, str], InvarianceVerdict] = field(default_factory=dict)  # by wave and grouping
    confirmatory_fit: DataFrame[ConfirmatoryFitTable] | None = None
    confirmatory_loadings: DataFrame[ConfirmatoryLoadingsTable] | None = None
    confirmatory_correlations: DataFrame[ConfirmatoryCorrelationsTable] | None = None
    confirmatory_reliability: DataFrame[ConfirmatoryReliabilityTable] | None = None
    confirmatory_residuals: DataFrame[ConfirmatoryResidualsTable] | None = None
    invariance: DataFrame[InvarianceTable] | None = None
    invariance_parameters: DataFrame[InvarianceParametersTable] | None = None
