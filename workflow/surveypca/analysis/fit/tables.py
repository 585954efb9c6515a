"""Result tables of a wave's fit."""

from dataclasses import dataclass

import pandas as pd
from pandera.typing import DataFrame

from surveypca.analysis.check import Check
from surveypca.analysis.table_schema import (
    TableSchema,
    WaveTableSchema,
    define_ci_lower_column,
    define_ci_upper_column,
    define_column,
    define_se_column,
)
from surveypca.stats.survey.sample import Matrix


class EigenvaluesTable(WaveTableSchema):
    """An eigenvalue. One in a cluster of close eigenvalues has no individual confidence interval"""

    component: str = define_column("Component name: PC1, PC2, …")
    eigenvalue: float = define_column("Variance of the component")
    proportion: float = define_column("Proportion of total variance")
    cumulative: float = define_column("Cumulative proportion of total variance")
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()
    proportion_se: float = define_se_column("the proportion")
    proportion_lower: float = define_ci_lower_column("the proportion")
    proportion_upper: float = define_ci_upper_column("the proportion")
    threshold: float = define_column("Parallel-analysis critical value (95th percentile)")
    retained: bool = define_column("Whether the component is retained")
    reduced: float = define_column(
        "Eigenvalue of the reduced matrix (squared multiple correlations on the diagonal)", nullable=True
    )
    reduced_threshold: float = define_column(
        "Parallel-analysis critical value (95th percentile) for `reduced`", nullable=True
    )


class EigenvalueClustersTable(WaveTableSchema):
    """A cluster of statistically indistinguishable eigenvalues (an effective multiplet)"""

    first: str = define_column("Component with the cluster's largest eigenvalue")
    last: str = define_column("Component with the cluster's smallest eigenvalue")
    eigenvalue: float = define_column("Sum of the eigenvalues")
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()
    proportion: float = define_column("The cluster's proportion of total variance")
    proportion_lower: float = define_ci_lower_column("the proportion")
    proportion_upper: float = define_ci_upper_column("the proportion")


class LoadingsTable(WaveTableSchema):
    """An item's loading on a component"""

    item: str = define_column("Item name")
    component: str = define_column("Component name: PC1, …; RC1, … if rotated; F1, … for common factors")
    loading: float = define_column(
        "Item-component correlation; the pattern coefficient if rotation is oblique"
    )
    eigenvector: float = define_column(
        "Unit-length eigenvector element, for an unrotated component", nullable=True
    )
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()
    unstable: bool = define_column("Whether the component is unstable across samples, and so has no interval")
    structure: float = define_column(
        "Structure coefficient: the item-component correlation under any rotation"
    )
    contribution: float = define_column(
        "The item's proportion of the component; if unrotated, the squared eigenvector element"
    )
    cos2: float = define_column("Squared item-component correlation")


class CommunalitiesTable(WaveTableSchema):
    """An item"""

    item: str = define_column("Item name")
    communality: float = define_column(
        "Proportion of the item's variance explained by the retained components"
    )


class RetentionTable(WaveTableSchema):
    """A criterion for the number of components to retain"""

    rule: str = define_column("Retention criterion")
    components: int = define_column("Number of components that the criterion retains")


class CorrelationsTable(WaveTableSchema):
    """An element of the analysed matrix, scaled to a unit diagonal"""

    item: str = define_column("Row item")
    other: str = define_column("Column item")
    correlation: float = define_column("Correlation between the two items")


class RotatedVarianceTable(WaveTableSchema):
    """A rotated component, or a common factor"""

    component: str = define_column("Component name: RC1, RC2, …, or F1, F2, …")
    sum_of_squares: float = define_column("Sum of squared loadings")
    variance: float = define_column("Σ pattern × structure, which is additive even for correlated components")
    proportion: float = define_column("`variance` as a proportion of total variance")


class ComponentCorrelationsTable(WaveTableSchema):
    """A pair of rotated components"""

    component: str = define_column("Row component")
    other: str = define_column("Column component")
    correlation: float = define_column("Correlation between the two components")


class FitIndicesTable(WaveTableSchema):
    """A fit index of the common factor model"""

    statistic: str = define_column("Fit index: chi2, df, p, rmsea, tli or srmr")
    value: float = define_column("Value of the index; empty if no valid χ² exists", nullable=True)


class FactorCountsTable(WaveTableSchema):
    """A common factor model with the retained number of factors, a neighbouring one, or the suggested one"""

    factors: int = define_column("Number of factors")
    retained: bool = define_column("Whether this is the retained model")
    proportion: float = define_column("Proportion of total variance that the factors explain")
    chi2: float = define_column("χ², as in `model_fit`; empty if no valid χ² exists", nullable=True)
    df: int = define_column("Degrees of freedom")
    p: float = define_column("p-value of χ²", nullable=True)
    rmsea: float = define_column("Root mean square error of approximation", nullable=True)
    tli: float = define_column("Tucker–Lewis index", nullable=True)
    srmr: float = define_column("Standardized root mean square residual")
    well_defined: bool = define_column(
        "Whether each oblimin-rotated principal axis has three primary loadings of .40 or more"
    )
    proper: bool = define_column("Whether the extraction converged with no Heywood case")


class ReliabilityTable(WaveTableSchema):
    """A reliability coefficient of a subscale"""

    subscale: str = define_column("Subscale name")
    statistic: str = define_column("Cronbach's alpha, or McDonald's omega")
    value: float = define_column("Value of the coefficient", nullable=True)
    se: float = define_se_column()
    lower: float = define_ci_lower_column()
    upper: float = define_ci_upper_column()


class ItemAnalysisTable(WaveTableSchema):
    """An item in a subscale"""

    subscale: str = define_column("Subscale name")
    item: str = define_column("Item name")
    key: int = define_column("−1 if the subscale reverse-codes the item, after any `reverse`; otherwise 1")
    item_rest: float = define_column("Item-rest correlation, with the sum of the other items", nullable=True)
    alpha_without: float = define_column("Cronbach's alpha if item deleted", nullable=True)


@dataclass(frozen=True)
class FitResults:
    checks: dict[str, list[Check]]  # by wave
    eigenvalues: DataFrame[EigenvaluesTable]
    loadings: DataFrame[LoadingsTable]
    communalities: DataFrame[CommunalitiesTable]
    retention: DataFrame[RetentionTable]
    correlations: DataFrame[CorrelationsTable]
    rotation: DataFrame[RotatedVarianceTable] | None = None
    component_correlations: DataFrame[ComponentCorrelationsTable] | None = None
    eigenvalue_blocks: DataFrame[EigenvalueClustersTable] | None = None
    model_fit: DataFrame[FitIndicesTable] | None = None
    factor_counts: DataFrame[FactorCountsTable] | None = None
    reliability: DataFrame[ReliabilityTable] | None = None
    item_analysis: DataFrame[ItemAnalysisTable] | None = None


class LoadingSensitivityTable(WaveTableSchema):
    """A sensitivity analysis of a component, under one analysis variant"""

    variant: str = define_column("Analysis variant")
    extraction: str = define_column("Extraction method: pca, minres or ml")
    component: str = define_column("Component name")
    respondents: int = define_column("Number of respondents analysed (n)")
    eigenvalue: float = define_column("Variance of the component", nullable=True)
    proportion: float = define_column("Proportion of total variance", nullable=True)
    congruence: float = define_column(
        "Tucker's congruence coefficient with the reported loadings", nullable=True
    )
    above_noise: float = define_column(
        "Number that `components: auto` retains under this extraction", nullable=True
    )


class AlternativeEigenvaluesTable(WaveTableSchema):
    """An eigenvalue of the alternative matrix set by `analysis.beside`"""

    matrix: str = define_column("Alternative matrix type")
    component: str = define_column("Component name")
    eigenvalue: float = define_column("Variance of the component")
    proportion: float = define_column("Proportion of total variance")


class AlternativeLoadingsTable(WaveTableSchema):
    """An item's loading on a component of the alternative matrix set by `analysis.beside`"""

    matrix: str = define_column("Alternative matrix type")
    item: str = define_column("Item name")
    component: str = define_column("Component name")
    loading: float = define_column("Loading of the item on the component")


@dataclass(frozen=True)
class SensitivityResults:
    # By wave and variant: column × component, mapping unstandardised responses to unit-variance scores
    coefficients: dict[str, dict[str, Matrix]]
    sensitivity: DataFrame[LoadingSensitivityTable]
    beside_eigenvalues: DataFrame[AlternativeEigenvaluesTable] | None = None
    beside_loadings: DataFrame[AlternativeLoadingsTable] | None = None


class SubsampleStabilityTable(TableSchema):
    """A component's stability in subsamples of one size from the reference wave"""

    respondents: int = define_column("Subsample size")
    component: str = define_column("Component name")
    congruence: float = define_column("Median congruence with the full-sample component")
    lower: float = define_column("10th percentile of the congruence")
    upper: float = define_column("90th percentile of the congruence")


@dataclass(frozen=True)
class FigureData:
    stability: DataFrame[SubsampleStabilityTable]
    # A subsample of rows of a three-item study, scaled as in the analysed matrix.
    points_3d: pd.DataFrame | None = None
    principal_axes: pd.DataFrame | None = None
