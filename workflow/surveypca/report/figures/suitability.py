"""Plots for the suitability checks: correlations, linearity and multivariate outliers."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from surveypca.analysis.suitability.checks import OutlierCheck
from surveypca.report.context import MATRIX_DISPLAY_NAMES, ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.layout import (
    BLUE,
    GRID_COLOUR,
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
from surveypca.report.formatting.numbers import format_correlation, format_integer, format_percent
from surveypca.report.formatting.phrases import sort_items_by_loading

MAX_LABELLED_ITEMS = 36  # in the correlation heatmap


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return {"correlations": plot_correlations, "linearity": plot_linearity, "outliers": plot_outliers}


def plot_correlations(context: ReportContext) -> CaptionedFigure:
    table = context.filter_reference_wave(context.results.fit.correlations)
    item_count = round(len(table) ** 0.5)
    items = list(table["other"].iloc[:item_count])
    values = table["correlation"].to_numpy().reshape(item_count, item_count)
    labels = (
        layout.wrap_labels(map(context.get_short_label, items), 33)
        if item_count <= MAX_LABELLED_ITEMS
        else []
    )
    if not labels:
        loadings = context.pivot_table(
            context.filter_reference_wave(context.results.fit.loadings), "item", "component", "loading"
        )[context.model.main_component_names]
        order = loadings.index.get_indexer(pd.Index(sort_items_by_loading(context, loadings)))
        values = values[np.ix_(order, order)]
    lower_triangle = np.where(np.tri(item_count, k=-1, dtype=bool), values, np.nan)[1:, :-1]
    figure = layout.plot_heatmap(
        lower_triangle, labels[1:], labels[:-1], 1, "Correlation", min(4.6, 0.42 * (item_count - 1))
    )
    if not labels:
        figure.axes[0].set(xlabel="Items, in the order of the table of loadings", ylabel="Item")
    matrix_name = MATRIX_DISPLAY_NAMES[
        context.model.matrix if context.model.matrix in ("spearman", "polychoric") else "correlation"
    ]
    matrix_name = "correlations" if context.model.from_matrix else matrix_name
    alt_text = (
        f"Heat map of correlations from {format_correlation(np.nanmin(lower_triangle))} to "
        f"{format_correlation(np.nanmax(lower_triangle))}."
    )
    return CaptionedFigure(
        figure,
        f"{matrix_name[0].upper()}{matrix_name[1:]} between the items{context.reference_wave_suffix}.",
        alt_text,
    )


def plot_linearity(context: ReportContext) -> CaptionedFigure | None:
    if context.results.suitability.curves is None:
        return None
    pairs = [
        pair
        for _, pair in context.filter_reference_wave(context.results.suitability.curves).groupby(
            ["predictor", "response"], sort=False
        )
    ]
    pairs = [pair for pair in pairs if len(pair) > 2]
    if not pairs:
        return None
    figure, axes = create_subplots(1.6, 1.4, len(pairs), spacing=(0.7, 0))
    for ax, pair in zip(axes, pairs, strict=True):
        first_row = pair.iloc[0]
        ax.plot(pair["answer"], pair["line"], color=RED, lw=1)
        ax.scatter(
            pair["answer"], pair["mean"], 8 + 260 * pair["share"], color=BLUE, alpha=0.85, lw=0, zorder=3
        )
        ax.set(
            xlabel=wrap_label(context.get_short_label(first_row["predictor"]), 26),
            ylabel=wrap_label(f"Mean {context.get_short_label(first_row['response'])}", 24, 2),
        )
        ax.set_title(f"A curve adds {format_percent(first_row['gap'], 1)}", size=8, color=MUTED_COLOUR)
        ax.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        ax.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        ax.margins(0.12)
    caption = (
        f"The least linear pairs of items{context.reference_wave_suffix}. Dots are one item's mean at each answer to "
        f"the other, with the straight "
        "line that a correlation assumes. A larger dot has more respondents. Above each is the further share of the "
        "variance that a curve through the dots would explain."
    )
    return CaptionedFigure(
        figure, caption, f"Mean answers against fitted lines for {len(pairs)} pairs of items."
    )


def plot_outliers(context: ReportContext) -> CaptionedFigure | None:
    check, distances = context.get_check(OutlierCheck), context.results.suitability.distances
    if not check or distances is None or (table := context.filter_reference_wave(distances)).empty:
        return None
    edges = np.r_[table["low"], table["high"].iloc[-1]]
    cutoff = table["cutoff"].iloc[0]
    x_max = max(edges[-1], 1.05 * cutoff)
    figure, (ax,) = create_subplots(5.2, 1.9)
    ax.stairs(table["share"] / np.diff(edges), edges, fill=True, color=BLUE, alpha=0.75)
    ax.plot((edges[1:] + edges[:-1]) / 2, table["normal"] / np.diff(edges), color=TEXT_COLOUR, lw=1)
    ax.axvspan(cutoff, x_max, color=GRID_COLOUR, alpha=0.4, lw=0, zorder=0)
    ax.axvline(cutoff, color=RED, ls="--", lw=1)
    ax.set(xlabel="Mahalanobis distance", ylabel="Density", xlim=(edges[0], x_max), yticks=[])
    cutoff_handle = make_legend_handle(f"Cut-off: {format_integer(check.value)} beyond", RED, "", "--")
    add_legend(
        figure,
        [
            make_legend_handle("Respondents", BLUE, "s"),
            make_legend_handle("Normal data", TEXT_COLOUR, "", "-"),
            cutoff_handle,
        ],
    )
    caption = (
        f"Mahalanobis distances of the respondents{context.reference_wave_suffix}. On skewed answers, "
        "those past the cut-off are often real people at one end, not errors."
    )
    alt_text = f"Histogram of Mahalanobis distances, with {format_integer(check.value)} respondents past the cut-off."
    return CaptionedFigure(figure, caption, alt_text)
