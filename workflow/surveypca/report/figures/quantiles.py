"""Plots of each group's distribution over the score quantiles, and of each quantile's item means."""

from functools import partial

from surveypca.config.variables import GroupingConfig
from surveypca.report import comparison_queries
from surveypca.report.comparison_queries import add_index_suffix, filter_group_rows
from surveypca.report.context import ReportContext
from surveypca.report.figures.layout import CaptionedFigure, FigureBuilder, wrap_labels
from surveypca.report.figures.segmentation import plot_profile_heatmap
from surveypca.report.figures.stacked_bars import plot_stacked_bars
from surveypca.report.sections.quantiles import get_quantile_name, get_quantile_proportions


def plot_quantiles_by_group(context: ReportContext, grouping: GroupingConfig) -> CaptionedFigure | None:
    levels = comparison_queries.rank_levels(
        context, grouping, comparison_queries.get_displayed_wave(context, grouping)
    )
    if not levels:
        return None
    proportions = context.pivot_table(
        filter_group_rows(
            get_quantile_proportions(context, grouping.column),
            grouping,
            comparison_queries.get_displayed_wave(context, grouping),
        ),
        "group",
        "quantile",
        "share",
    ).loc[levels]
    legend_labels = [
        "1, lowest",
        *map(str, range(2, proportions.shape[1])),
        f"{proportions.shape[1]}, highest",
    ]
    figure = plot_stacked_bars(
        proportions.to_numpy(), wrap_labels(levels, 32), legend_labels, is_ordered=True
    )
    caption = (
        f"How each group by {grouping.title} divides among the "
        f"{get_quantile_name(context)}s{comparison_queries.format_wave_suffix(context, grouping)}."
    )
    return CaptionedFigure(
        figure,
        caption,
        f"Stacked bars of the shares of {len(levels)} groups in each {get_quantile_name(context)}.",
        ["quantiles"],
    )


def plot_quantile_profiles(context: ReportContext) -> CaptionedFigure:
    assert context.results.postestimation and context.results.postestimation.quantile_profiles is not None
    x_label = f"{get_quantile_name(context).capitalize()}, from the lowest"
    figure, caption_suffix = plot_profile_heatmap(
        context, context.results.postestimation.quantile_profiles, "quantile", x_label
    )
    return CaptionedFigure(
        figure,
        f"Each {get_quantile_name(context)}'s {caption_suffix}",
        f"Heat map of each {get_quantile_name(context)}'s means on the items.",
    )


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    if not context.study.quantiles:
        return {}
    grouping_builders = {
        add_index_suffix("quantiles", number): partial(plot_quantiles_by_group, grouping=grouping)
        for number, grouping in enumerate(context.study.group, 1)
    }
    return {**grouping_builders, "quantile_profiles": plot_quantile_profiles}
