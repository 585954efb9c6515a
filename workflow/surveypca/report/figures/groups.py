"""Plots of group means, and of differential item functioning (DIF) between groups."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surveypca.config.variables import GroupingConfig
from surveypca.report import comparison_queries
from surveypca.report.comparison_queries import add_index_suffix
from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.figure import TightFigure
from surveypca.report.figures.layout import (
    BLUE,
    PALETTE,
    TEXT_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    create_subplots,
    wrap_label,
)
from surveypca.report.formatting.numbers import format_decimal
from surveypca.report.formatting.score_direction import format_pole_note
from surveypca.report.sections.group_invariance import get_group_invariance_rows
from surveypca.text import normalize_key

MAX_SUBPLOT_COLUMNS = 4
MAX_SUBPLOTS = 12
MAX_ITEMS = 30


def get_group_colours(context: ReportContext, grouping: GroupingConfig | None = None) -> dict[str, Any]:
    """Return the colour of each level of `grouping`, which defaults to the study's first grouping."""
    if not (grouping := grouping or next(iter(context.study.group), None)):
        return {}
    levels, configured_colours = (
        comparison_queries.list_levels(context, grouping),
        {normalize_key(level): colour for level, colour in grouping.colours.items()},
    )
    exceeds_palette = len(levels) > len(PALETTE) and not grouping.has_order
    default_colours = (
        [BLUE] * len(levels) if exceeds_palette else layout.get_palette(len(levels), grouping.has_order)
    )
    return {
        level: configured_colours.get(normalize_key(level), default_colour)
        for level, default_colour in zip(levels, default_colours, strict=True)
    }


def create_score_subplots(
    context: ReportContext, score_names: Sequence[str], labels: Sequence[str], height: float
) -> tuple[TightFigure, list[Axes], float]:
    """Create a titled subplot per score, with `labels` left of each row of subplots.

    Return the figure, the axes, and the subplot width in inches.
    """
    column_count = min(
        len(score_names), MAX_SUBPLOT_COLUMNS if len(score_names) % 3 or len(score_names) > 9 else 3
    )
    width = min(2.8, 4.8 / column_count)
    figure, axes = create_subplots(width, height, len(score_names), column_count, (0.25, 1.0))
    for ax, name in zip(axes, score_names, strict=True):
        ax.set_title(wrap_label(context.format_component_name(name), int(width * 14), 3), loc="center")
    for start in range(0, len(axes), column_count):
        layout.label_rows(axes[start : start + column_count], labels)
    return figure, axes, width


def plot_group_means(context: ReportContext, grouping: GroupingConfig) -> CaptionedFigure | None:
    wave = comparison_queries.get_displayed_wave(context, grouping)
    levels, score_names = (
        comparison_queries.rank_levels(context, grouping, wave),
        comparison_queries.list_estimable_scores(context, grouping.column, wave),
    )
    if not levels:
        return None
    table = comparison_queries.get_score_means(context, grouping.column, wave)
    labels = layout.wrap_labels(levels, 32, 2 if len(levels) <= 20 else 1)
    caption = f"Mean scores by {grouping.title}{comparison_queries.format_wave_suffix(context, grouping)}" + (
        "" if grouping.has_order else f", ranked by {score_names[0]}"
    )
    alt_text = (
        f"Mean scores of {len(levels)} groups, from {format_decimal(table['mean'].min())} to "
        f"{format_decimal(table['mean'].max())}."
    )
    if len(score_names) > MAX_SUBPLOTS:
        means = (
            context.pivot_table(table, "group", "component", "mean")
            .loc[levels, context.model.main_component_names]
            .to_numpy()
        )
        figure = layout.plot_heatmap(
            means,
            labels,
            context.model.main_component_names,
            np.ceil(2 * np.nanmax(np.abs(means))) / 2,
            "Mean, SDs",
        )
        return CaptionedFigure(figure, f"{caption}.", alt_text, ["trend"])
    figure, axes, _ = create_score_subplots(context, score_names, labels, layout.compute_rows_height(labels))
    colours = get_group_colours(context, grouping)
    axis_limit = (
        1.1
        * table[table["component"].isin(context.model.main_component_names)][
            ["mean", "lower", "upper", "mean_without"]
        ]
        .abs()
        .max()
        .max()
    )
    for ax, name in zip(axes, score_names, strict=True):
        score_rows = table[table["component"] == name].set_index("group").loc[levels]
        layout.plot_point_estimates(
            ax,
            range(len(score_rows)),
            score_rows["mean"],
            score_rows["lower"],
            score_rows["upper"],
            [colours[level] for level in levels],
        )
        ax.plot(
            score_rows["mean_without"],
            range(len(score_rows)),
            "D",
            ms=3.5,
            mfc="none",
            mec=TEXT_COLOUR,
            mew=0.7,
            zorder=4,
        )
        if name in context.model.main_component_names:
            ax.set(xlim=(-axis_limit or -1, axis_limit or 1), xlabel="Mean, SDs")
        else:
            plotted_values = score_rows[["mean", "lower", "upper", "mean_without"]].to_numpy()
            ax.set(
                xlim=(np.nanmin(plotted_values) - 0.1, np.nanmax(plotted_values) + 0.1), xlabel="Mean, points"
            )
    caption += "." + context.include_if_resampled(" Lines are 95% confidence intervals.")
    caption += format_pole_note(context, score_names)
    if table["mean_without"].notna().any():
        caption += " A diamond is a group's mean without its items that show differential item functioning."
    return CaptionedFigure(figure, caption, alt_text, ["trend"])


def plot_group_dif(context: ReportContext, grouping: GroupingConfig) -> CaptionedFigure | None:
    table = get_group_invariance_rows(
        context, grouping, comparison_queries.get_displayed_wave(context, grouping)
    )
    if table.empty or (table["verdict"] == "ok").all():
        return None
    shifts = context.pivot_table(table[table["check"] == "shift"], "group", "item", "value")
    severities = context.pivot_table(
        table[(table["check"] == "overall") & (table["item"] != "")], "group", "item", "verdict"
    )
    levels = [
        level
        for level in comparison_queries.rank_levels(
            context, grouping, comparison_queries.get_displayed_wave(context, grouping)
        )
        if level in shifts.index
    ]
    items = [item for item in shifts.columns if item in shifts.abs().max().nlargest(MAX_ITEMS).index]
    shifts, severities = shifts.loc[levels, items], severities.loc[levels, items]
    labels = layout.wrap_labels(levels, 32)
    figure = layout.plot_heatmap(
        shifts.to_numpy(), labels, [context.get_short_label(str(item)) for item in items], 0.8, "Shift, SDs"
    )
    for severity, line_width in (("warn", 0.6), ("fail", 1.8)):
        for row, column in np.argwhere(severities.to_numpy() == severity):
            x, y = column + np.array([-1, 1, 1, -1, -1]) * 0.46, row + np.array([-1, -1, 1, 1, -1]) * 0.44
            figure.axes[0].plot(x, y, color=TEXT_COLOUR, lw=line_width, scalex=False, scaley=False)
    caption = (
        f"Differential item functioning by {grouping.title}"
        f"{comparison_queries.format_wave_suffix(context, grouping)}. Each cell is how much higher or lower a "
        "group answers an item than its other answers predict. A thin frame marks a caution on some check, and "
        "a thick one a failure."
    )
    if len(items) < table["item"].nunique() - 1:
        caption += f" The {len(items)} items that shift most are shown."
    return CaptionedFigure(
        figure,
        caption,
        f"Heat map of the shifts of {len(items)} items in {len(levels)} groups.",
        ["group_drift"],
    )


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return {
        add_index_suffix(name, number): partial(builder, grouping=grouping)
        for number, grouping in enumerate(context.study.group, 1)
        for name, builder in (("groups", plot_group_means), ("group_drift", plot_group_dif))
    }
