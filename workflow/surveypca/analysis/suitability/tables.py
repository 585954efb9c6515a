"""Result tables of the suitability checks."""

from dataclasses import dataclass

import pandas as pd
from pandera.typing import DataFrame

from surveypca.analysis.check import Check
from surveypca.analysis.table_schema import WaveTableSchema, define_column


class SampleFlowTable(WaveTableSchema):
    """A cleaning step between the input rows and the analysed sample"""

    step: str = define_column("Cleaning step")
    removed: int = define_column("Number of rows removed by the step")
    remaining: int = define_column("Number of rows remaining after the step")
    flagged: int = define_column("Number of rows or responses flagged but not removed")


class ItemStatisticsTable(WaveTableSchema):
    """An item, or a category of a nominal item"""

    item: str = define_column("Item name")
    respondents: int = define_column("Number of analysed respondents who answered the item (n)")
    mean: float = define_column("Mean, after reverse coding", nullable=True)
    sd: float = define_column("Standard deviation")
    floor: float = define_column("Proportion of responses at the lowest scale point", nullable=True)
    ceiling: float = define_column("Proportion of responses at the highest scale point", nullable=True)
    kmo: float = define_column("Measure of sampling adequacy (MSA), the item-level KMO", nullable=True)
    skipped: float = define_column("Item nonresponse: number of respondents missing the item", nullable=True)
    skipped_only_this: float = define_column("Number of respondents missing only this item", nullable=True)


class NonresponseTable(WaveTableSchema):
    """An item and a reason for nonresponse, excluding entirely blank rows"""

    item: str = define_column("Item name")
    reason: str = define_column("Missing-value label from the study or the file")
    respondents: int = define_column("Number of respondents")


class VariableMissingTable(WaveTableSchema):
    """A column or variable other than an item, and a reason why preprocessing made its values missing"""

    variable: str = define_column("Column or variable name")
    reason: str = define_column("A nonresponse label, or `not positive` for a logarithm")
    respondents: int = define_column("Number of rows, among those that `where` selects")


class ResponseDistributionTable(WaveTableSchema):
    """A response value of an item, after reverse coding"""

    item: str = define_column("Item name")
    answer: float = define_column("Response value, or the mean of a bin")
    share: float = define_column("Weighted proportion")
    binned: bool = define_column("Whether the item is binned because it has too many distinct values")
    respondents: int = define_column("Number of respondents with the value, or in the bin")


class LinearityTable(WaveTableSchema):
    """An ordered pair of items, among the 2,000 least linear"""

    predictor: str = define_column("Item whose categories define the groups")
    response: str = define_column("Item whose conditional means are computed")
    gap: float = define_column("Deviation from linearity, η² − r²")
    chance: float = define_column("Expected η² − r² under the null hypothesis of linearity", nullable=True)
    p: float = define_column("p-value of the test of linearity", nullable=True)


@dataclass(frozen=True)
class SuitabilityResults:
    """Suitability checks and descriptive statistics.

    A published matrix has only `checks`, `items` and `sources`. Nominal items have no `curves` or
    `distances`.
    """

    checks: dict[str, list[Check]]  # by wave
    items: DataFrame[ItemStatisticsTable]
    sources: pd.DataFrame
    sample: DataFrame[SampleFlowTable] | None = None
    missing: DataFrame[NonresponseTable] | None = None
    variable_missing: DataFrame[VariableMissingTable] | None = None
    distributions: DataFrame[ResponseDistributionTable] | None = None
    linearity: DataFrame[LinearityTable] | None = None
    curves: pd.DataFrame | None = None
    distances: pd.DataFrame | None = None
    histograms: pd.DataFrame | None = None
    value_labels: pd.DataFrame | None = None
