"""Plots of the segments' item means and proportions."""

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from surveypca.report.comparison_queries import format_marker_note
from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.figure import TightFigure
from surveypca.report.figures.layout import (
    MARKERS,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
)
from surveypca.report.figures.trend import configure_wave_axis, plot_wave_series

MAX_ITEMS = 40


def plot_profile_heatmap(
    context: ReportContext, table: pd.DataFrame, cluster_column: str, x_label: str
) -> tuple[TightFigure, str]:
    """Plot standardised item means by `cluster_column`, and return the figure and a caption suffix."""
    means = context.pivot_table(table, "item", cluster_column, "standardised")
    displayed_means = means[means.index.isin(means.std(axis=1).nlargest(MAX_ITEMS).index)]
    labels, height = layout.build_item_labels(context, list(displayed_means.index))
    limit = np.ceil(2 * np.nanmax(np.abs(displayed_means.to_numpy()))) / 2
    figure = layout.plot_heatmap(
        displayed_means.to_numpy(),
        labels,
        list(map(str, displayed_means.columns)),
        limit,
        "SDs from the mean",
        height,
    )
    figure.axes[0].set_xlabel(x_label)
    truncation_note = (
        f" The {len(displayed_means)} that differ most are shown."
        if len(displayed_means) < len(means)
        else ""
    )
    return (
        figure,
        f"mean answers{context.reference_wave_suffix}. They are in SDs from the baseline's mean, after any "
        f"reversal.{truncation_note}",
    )


def plot_segment_profiles(context: ReportContext) -> CaptionedFigure:
    assert context.results.postestimation and context.results.postestimation.segment_profiles is not None
    assert context.study.segments
    table = context.results.postestimation.segment_profiles
    figure, caption_suffix = plot_profile_heatmap(
        context,
        table.assign(segment=table["segment"].map(context.study.segments.get_name)),
        "segment",
        "Segment",
    )
    return CaptionedFigure(
        figure,
        f"Each segment's {caption_suffix}",
        "Heat map of the segments' means on the items.",
        ["segment_profiles"],
    )


def plot_segment_trend(context: ReportContext) -> CaptionedFigure | None:
    assert context.results.postestimation and context.results.postestimation.segment_shares is not None
    assert context.study.segments
    if len(context.waves) == 1:
        return None
    rows_by_segment = list(
        context.results.postestimation.segment_shares.query("grouping == ''").groupby("segment")
    )
    figure, (ax,) = create_subplots(5, 2.2)
    handles = []
    for index, ((segment, segment_rows), colour) in enumerate(
        zip(rows_by_segment, layout.get_palette(len(rows_by_segment)), strict=True)
    ):
        plot_wave_series(context, ax, segment_rows, "share", colour, MARKERS[index % len(MARKERS)])
        label = context.study.segments.get_name(int(str(segment)), "Segment ")
        handles.append(make_legend_handle(label, colour, MARKERS[index % len(MARKERS)], "-"))
    ax.set(ylabel="Share of respondents", ylim=(0, None))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    add_legend(figure, handles + configure_wave_axis(context, ax, 5))
    caption = (
        f"The share of each segment by wave{context.include_if_resampled(', with 95% intervals')}. "
        f"The segments' centres are fixed on the baseline. {format_marker_note(context)}"
    )
    return CaptionedFigure(
        figure,
        caption.strip(),
        f"Shares of {len(rows_by_segment)} segments over {len(context.waves)} waves.",
        ["segment_shares"],
    )


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return (
        {"segments": plot_segment_profiles, "segment_trend": plot_segment_trend}
        if context.study.segments
        else {}
    )
