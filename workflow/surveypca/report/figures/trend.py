"""Plots of score trends across waves, and of each item's contribution to the change."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator

from surveypca.config.variables import GroupingConfig
from surveypca.report import comparison_queries
from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.groups import MAX_SUBPLOTS, create_score_subplots, get_group_colours
from surveypca.report.figures.layout import (
    BLUE,
    MARKERS,
    MUTED_COLOUR,
    RED,
    TEXT_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
    wrap_label,
)
from surveypca.report.formatting.numbers import format_decimal
from surveypca.report.formatting.score_direction import format_pole_note
from surveypca.stats.survey.sample import Vector
from surveypca.text import parse_date

FAILED_WAVE_COLOUR = "#fbe3d5"
MAX_ITEMS = 25
MIN_LABEL_SPACING = 0.125  # inches, between rotated tick labels


def compute_wave_positions(context: ReportContext) -> Vector:
    """Return each wave's x coordinate: years if the wave names are ascending dates, else 0, 1, …."""
    dates = [date for date in map(parse_date, context.waves) if date]
    if len(dates) < len(context.waves) or any(
        date_before >= date_after for date_before, date_after in pairwise(dates)
    ):
        return np.arange(len(context.waves), dtype=float)
    return np.array([date.toordinal() / 365.25 for date in dates])


def plot_wave_series(
    context: ReportContext,
    ax: Axes,
    table: pd.DataFrame,
    column: str,
    colour: Any,
    marker: str,
    dodge: float = 0,
    is_emphasized: bool = True,
) -> None:
    """Plot `column` of `table` by wave, with its intervals, and hollow markers where invariance failed.

    `dodge` shifts the series along x by that fraction of the smallest wave spacing, so that intervals do not
    overlap.
    """
    wave_rows, x = table.set_index("wave").reindex(context.waves), compute_wave_positions(context)
    x = x + dodge * np.diff(x).min()
    ax.plot(
        x,
        wave_rows[column],
        color=colour,
        marker=marker,
        ms=4.5 if is_emphasized else 3,
        lw=1.6 if is_emphasized else 0.9,
        zorder=3 + is_emphasized,
    )
    is_failed = wave_rows.index.map(comparison_queries.get_wave_severities(context)) == "fail"
    if is_failed.any():
        ax.plot(
            x[is_failed], wave_rows[column][is_failed], marker, color=colour, mfc="white", ms=4.5, zorder=5
        )
    ax.vlines(
        x,
        wave_rows["lower"],
        wave_rows["upper"],
        colour,
        lw=1.3 if is_emphasized else 0.8,
        zorder=3 + is_emphasized,
    )


def spread_positions(positions: Vector, min_spacing: float) -> Vector:
    """Move the ascending `positions` apart, symmetrically, until neighbours differ by `min_spacing`."""
    offsets = min_spacing * np.arange(len(positions))
    slack = positions - offsets
    return offsets + (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2


def configure_wave_axis(
    context: ReportContext, ax: Axes, width_inches: float, show_labels: bool = True
) -> list[Any]:
    """Label the waves, shade those that failed invariance, and return any legend handle for the shading."""
    x, markers = compute_wave_positions(context), comparison_queries.get_footnote_markers(context)
    labels, min_spacing = (
        [
            label + markers[wave]
            for wave, label in zip(context.waves, layout.wrap_labels(context.waves, 22), strict=True)
        ],
        np.diff(x).min(),
    )
    margin = max(min_spacing / 2, np.ptp(x) / 30)
    units_per_inch = (np.ptp(x) + 2 * margin) / width_inches
    # With too many waves to label, every `stride`-th is labelled, and so is each one with a marker.
    stride = int(np.ceil(len(x) * MIN_LABEL_SPACING / width_inches))
    tick_indices = [index for index, wave in enumerate(context.waves) if index % stride == 0 or markers[wave]]
    # Crowded labels move apart, and the minor ticks show the waves' true positions.
    label_spacing = min(MIN_LABEL_SPACING, width_inches / len(tick_indices)) * units_per_inch
    label_positions = spread_positions(x[tick_indices], label_spacing)
    x_limits = min(x[0] - margin, label_positions[0]), max(x[-1] + margin, label_positions[-1])
    ax.xaxis.set_major_locator(FixedLocator(label_positions.tolist()))
    if not np.allclose(label_positions, x[tick_indices], rtol=0):
        ax.xaxis.remove_overlapping_locs = False
        ax.set_xticks(x, minor=True)
        ax.tick_params("x", length=0, pad=5)
    if len(tick_indices) < len(x) and show_labels:
        ax.set_xlabel(layout.format_thinning_note(len(tick_indices), len(x)))
    ax.xaxis.set_major_formatter(FixedFormatter([labels[index] for index in tick_indices]))
    has_overlap = (max(map(len, labels)) * 0.075 + 0.05) * units_per_inch > min_spacing
    ax.tick_params("x", labelbottom=show_labels, labelrotation=90 if has_overlap else 0)
    ax.set_xlim(x_limits)
    failed_indices = [
        index for index, wave in enumerate(context.waves) if comparison_queries.FAILED_MARKER in markers[wave]
    ]
    for index in failed_indices:
        ax.axvspan(
            x[index] - 0.4 * min_spacing,
            x[index] + 0.4 * min_spacing,
            color=FAILED_WAVE_COLOUR,
            lw=0,
            zorder=0,
        )
    return [make_legend_handle("† Not comparable", FAILED_WAVE_COLOUR, "s", ms=9)] if failed_indices else []


def plot_trend(context: ReportContext, grouping: GroupingConfig | None) -> CaptionedFigure | None:
    colours = get_group_colours(context, grouping) if grouping else {}
    if len(context.waves) == 1 or (grouping and not 0 < len(colours) <= len(MARKERS)):
        return None
    score_names, full_sample_means = (
        comparison_queries.list_estimable_scores(context, grouping.column if grouping else ""),
        comparison_queries.get_score_means(context),
    )
    if not score_names:
        return None
    table = comparison_queries.get_score_means(context, grouping.column) if grouping else full_sample_means
    column_count = (
        1
        if len(context.waves) > 8 and len(score_names) <= 4
        else 2
        if len(score_names) == 4 or len(context.waves) > 8
        else min(3, len(score_names))
    )
    width, has_subscales = (
        min(5.8 / column_count, 1.2 * len(context.waves) + 1),
        bool(context.model.subscales),
    )
    height = 2 if column_count > 1 or len(score_names) == 1 else 1.4
    figure, axes = create_subplots(
        width, height, len(score_names), column_count, (0.6 if has_subscales else 0.2, 0.55)
    )
    dodges = np.linspace(-0.1, 0.1, len(colours)) if len(colours) > 1 else np.zeros(len(colours))
    for index, (ax, name) in enumerate(zip(axes, score_names, strict=True)):
        score_rows, is_component = (
            table[table["component"] == name],
            name in context.model.main_component_names,
        )
        for (level, colour), marker, dodge in zip(colours.items(), MARKERS, dodges, strict=False):
            plot_wave_series(
                context,
                ax,
                score_rows[score_rows["group"] == level],
                "mean",
                colour,
                marker,
                dodge,
                is_emphasized=False,
            )
        if not grouping:
            plot_wave_series(context, ax, score_rows, "mean", TEXT_COLOUR, "o")
        if is_component:
            ax.axhline(0, color=MUTED_COLOUR, lw=0.6)
        shared_axis_rows = (
            table[table["component"].isin(context.model.main_component_names)] if is_component else score_rows
        )
        plotted_values = np.r_[
            shared_axis_rows[["mean", "lower", "upper"]].to_numpy().ravel(),
            [-0.1, 0.1] if is_component else [],
        ]
        failed_handles = configure_wave_axis(context, ax, width, index >= len(score_names) - column_count)
        ax.set(
            title=wrap_label(context.format_component_name(name), int(width * 14), 2),
            ylim=(np.nanmin(plotted_values) - 0.05, np.nanmax(plotted_values) + 0.05),
        )
        if has_subscales or index % column_count == 0:
            ax.set_ylabel("Mean, baseline SDs" if is_component else "Mean, points")
        else:
            ax.tick_params(labelleft=False)
    handles = [
        make_legend_handle(level, colour, marker, "-", ms=3, lw=0.9)
        for (level, colour), marker in zip(colours.items(), MARKERS, strict=False)
    ]
    if handles or failed_handles:
        add_legend(figure, [*handles, *failed_handles], offset=0.4)
    by_clause = f"by {grouping.title} and wave" if grouping else "by wave"
    caption = (
        f"Mean scores {by_clause}. {context.component_noun.capitalize()}s are in SDs "
        f"from the mean of {context.baseline_name}.{format_pole_note(context, score_names)}"
        f"{context.include_if_resampled(' Lines are 95% confidence intervals.')} "
        f"{comparison_queries.format_marker_note(context)}"
    )
    first_score_means = full_sample_means[full_sample_means["component"] == score_names[0]]["mean"].dropna()
    alt_text = (
        f"Trend over {len(context.waves)} waves; {score_names[0]} goes from "
        f"{format_decimal(first_score_means.iloc[0])} to {format_decimal(first_score_means.iloc[-1])}."
    )
    return CaptionedFigure(figure, caption.strip(), alt_text, ["trend"])


def plot_change_decomposition(context: ReportContext) -> CaptionedFigure | None:
    table, latest_wave = (
        comparison_queries.get_comparison(context).drivers,
        comparison_queries.get_latest_wave(context),
    )
    assert table is not None
    if not (
        score_names := [
            name
            for name in comparison_queries.list_estimable_scores(context, "", latest_wave)
            if name in context.model.main_component_names
        ]
    ):
        return None
    contributions = context.pivot_table(
        table[table["wave"] == latest_wave], "item", "component", "contribution"
    )[score_names]
    contributions = contributions[
        contributions.index.isin(contributions.abs().max(axis=1).nlargest(MAX_ITEMS).index)
    ]
    labels, height = layout.build_item_labels(context, list(contributions.index))
    axis_limit = 1.1 * contributions.abs().max().max() or 1
    if len(score_names) > MAX_SUBPLOTS:
        figure = layout.plot_heatmap(
            contributions.to_numpy(), labels, score_names, float(f"{axis_limit:.1g}"), "Part, SDs", height
        )
    else:
        figure, axes, _ = create_score_subplots(context, score_names, labels, height)
        for ax, name in zip(axes, score_names, strict=True):
            ax.hlines(
                range(len(contributions)),
                0,
                contributions[name],
                [RED if x > 0 else BLUE for x in contributions[name]],
                lw=7,
            )
            ax.axvline(0, color=MUTED_COLOUR, lw=0.6)
            # Small changes have long tick labels, so only three ticks fit.
            tick = float(f"{0.65 * axis_limit:.1g}")
            ax.set(xticks=[-tick, 0, tick], xlim=(-axis_limit, axis_limit), xlabel="SDs")
    caption = (
        f"Each item's contribution to the change from {context.baseline_name} to "
        f"{comparison_queries.add_footnote_markers(context, [latest_wave])[0]}. "
        f"Over all items, the contributions sum to the change. {comparison_queries.format_marker_note(context)}"
    ).strip()
    if len(contributions) < len(context.items):
        caption += f" The {len(contributions)} largest are shown."
    return CaptionedFigure(
        figure,
        caption,
        f"Items' contributions; the largest is "
        f"{context.get_short_label(str(contributions.abs().max(axis=1).idxmax()))}.",
    )


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    if not comparison_queries.has_changes(context):
        return {}
    grouping_builders = {
        f"trend-{number}": partial(plot_trend, grouping=grouping)
        for number, grouping in enumerate(context.study.group, 1)
    }
    return {
        "trend": partial(plot_trend, grouping=None),
        **grouping_builders,
        "drivers": plot_change_decomposition,
    }
