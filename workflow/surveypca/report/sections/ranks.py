"""The ranks of an unordered grouping's means, within the Groups section."""

from collections.abc import Iterator, Sequence

import pandas as pd

from surveypca.report import references
from surveypca.report.comparison_queries import get_comparison
from surveypca.report.context import ReportContext
from surveypca.report.document import Text
from surveypca.report.formatting.estimates import format_with_bounds

MIN_RANKED_GROUPS = 3
NOTE = "Rank 1 is the highest mean."


def build_rank_column(
    context: ReportContext, means: pd.DataFrame, groups: Sequence[str]
) -> dict[str, list[str]]:
    """Return the column of ranks on the first score that has them. `means` is indexed by group."""
    for name in context.model.reported_score_names:
        rows = means[means["component"] == name].loc[list(groups), ["rank", "rank_lower", "rank_upper"]]
        if rows["rank"].count() >= MIN_RANKED_GROUPS:
            cells = [format_with_bounds(rank, lower, upper, 0) for rank, lower, upper in rows.to_numpy()]
            return {f"Rank on {context.format_score_name(name)}": cells}
    return {}


def describe_methods(context: ReportContext) -> Iterator[Text]:
    if (get_comparison(context).trend["rank_upper"] >= MIN_RANKED_GROUPS).any():
        yield [
            "A group's rank has a marginal 95% confidence interval (",
            references.MOGSTAD,
            "), from its pairwise comparisons with the other groups under Holm's correction.",
        ]
