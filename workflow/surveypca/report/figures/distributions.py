"""Plots of the items' response distributions."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.ticker import PercentFormatter

from surveypca.model.schema import ModelItem
from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.layout import (
    BLUE,
    MAX_ROWS,
    MUTED_COLOUR,
    TEXT_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
)
from surveypca.report.formatting import response_labels
from surveypca.text import to_text

MAX_HISTOGRAMS = 60
MAX_ANNOTATED_ROWS = 25  # up to this row count, bars are annotated with percentages


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return {
        "distributions": plot_response_distributions,
        "categories": plot_category_proportions,
        "histograms": plot_histograms,
    }


def _format_truncation_note(displayed_count: int, total_count: int) -> str:
    return (
        f" The first {displayed_count} of {total_count:,} are shown." if displayed_count < total_count else ""
    )


def plot_response_distributions(context: ReportContext) -> CaptionedFigure | None:
    if context.results.suitability.distributions is None:
        return None
    table = context.filter_reference_wave(context.results.suitability.distributions)
    item_names, responses, weights = (table[name].to_numpy() for name in ("item", "answer", "share"))
    ordinal_items = [item for item in context.model.items if item.scale.codes and item.name in item_names]
    if not ordinal_items:
        return None
    displayed_items = ordinal_items[:MAX_ROWS]
    labels, height = layout.build_item_labels(
        context, [item.name for item in displayed_items], omit_direction=True
    )
    figure, (ax,) = create_subplots(4.2, height)
    rectangles, fill_colours = [], []
    for row, item in enumerate(displayed_items):
        item_mask, codes = item_names == item.name, np.array(item.scale.codes)
        raw_responses = (
            item.scale.endpoint_sum - responses[item_mask] if item.reverse else responses[item_mask]
        )
        proportions = np.isclose(codes[:, None], raw_responses) @ weights[item_mask]
        for right, proportion, position in zip(
            proportions.cumsum(), proportions, np.linspace(0, 1, len(codes)), strict=True
        ):
            left = right - proportion
            rectangles.append([(left, row - 0.4), (right, row - 0.4), (right, row + 0.4), (left, row + 0.4)])
            fill_colours.append(_get_response_colour(position))
            if proportion >= 0.06 and len(displayed_items) <= MAX_ANNOTATED_ROWS:
                text_colour = "white" if abs(position - 0.5) > 0.39 else TEXT_COLOUR
                text = f"{100 * proportion:.0f}"
                ax.text(
                    right - proportion / 2,
                    row,
                    text,
                    ha="center",
                    va="center",
                    size=8,
                    color=text_colour,
                    in_layout=False,
                )
    ax.add_collection(
        PolyCollection(rectangles, facecolors=fill_colours, edgecolors="white", linewidths=0.5), False
    )
    layout.label_rows([ax], labels, draw_gridlines=False)
    ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="% of answers")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend_labels = _get_legend_labels(context, displayed_items)
    positions = np.linspace(0, 1, len(legend_labels))
    add_legend(
        figure,
        [
            make_legend_handle(name, _get_response_colour(position), "s", ms=8)
            for name, position in zip(legend_labels, positions, strict=True)
        ],
    )
    reversal_clause = ", as given and before any reversal" if context.reverse_coded_items else ""
    caption = (
        f"Distribution of the answers to each item{context.reference_wave_suffix}. Values are "
        f"percentages{reversal_clause}.{_format_truncation_note(len(displayed_items), len(ordinal_items))}"
    )
    return CaptionedFigure(
        figure,
        caption,
        f"Stacked bars of the answers to {len(displayed_items)} items, from {legend_labels[0]} to {legend_labels[-1]}.",
    )


def _get_response_colour(position: float) -> Any:
    """Return the colour of a response at `position` on its scale, from 0 (lowest) to 1 (highest)."""
    return "#e2e2e2" if abs(position - 0.5) < 1e-9 else matplotlib.colormaps["PuOr_r"](0.12 + 0.76 * position)


def _get_legend_labels(context: ReportContext, items: list[ModelItem]) -> list[str]:
    """Return legend labels: each code with its common label, or generic labels if the items' codes differ."""
    codes = items[0].scale.codes
    if any(item.scale.codes != codes for item in items):
        return ["Lowest answer", "Middle", "Highest answer"]
    labels = response_labels.get_labels_by_item(context)
    labels_by_code = zip(*(labels[item.name] for item in items), strict=True)
    return [
        f"{to_text(code)} {response_labels.find_common_label(code_labels)}".strip()
        for code, code_labels in zip(codes, labels_by_code, strict=True)
    ]


def plot_category_proportions(context: ReportContext) -> CaptionedFigure | None:
    table = context.filter_reference_wave(context.results.suitability.items)
    table = table[table["item"].isin(context.category_by_column)]
    if table.empty:
        return None
    displayed_rows = table.head(MAX_ROWS)
    labels, height = layout.build_item_labels(context, list(displayed_rows["item"]))
    figure, (ax,) = create_subplots(3.6, height)
    item_indices = displayed_rows["item"].map(context.item_by_column).factorize()[0]
    ax.hlines(
        range(len(displayed_rows)),
        0,
        displayed_rows["mean"],
        np.where(item_indices % 2, MUTED_COLOUR, BLUE).tolist(),
        lw=7,
    )
    layout.label_rows([ax], labels)
    ax.set(xlim=(0, 1), xlabel="% of respondents")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    caption = (
        f"The categories of each nominal "
        f"item{context.reference_wave_suffix}.{_format_truncation_note(len(displayed_rows), len(table))}"
    )
    return CaptionedFigure(
        figure, caption, f"Bars of the shares of {len(displayed_rows)} categories.", ["items"]
    )


def plot_histograms(context: ReportContext) -> CaptionedFigure | None:
    if context.results.suitability.histograms is None:
        return None
    table = context.filter_reference_wave(context.results.suitability.histograms)
    items = list(table["item"].unique())
    if not items:
        return None
    labels, _ = layout.build_item_labels(context, items[:MAX_HISTOGRAMS])
    figure, (ax,) = create_subplots(3.4, len(labels) * (0.5 if len(labels) < 8 else 0.33))
    for row, (_, item_rows) in zip(range(len(labels)), table.groupby("item", sort=False), strict=False):
        edges = np.r_[item_rows["low"], item_rows["high"].iloc[-1]]
        density = item_rows["share"].to_numpy() / np.diff(edges)
        heights = row + 0.4 - 0.8 * density / density.max()
        ax.stairs(
            heights, (edges - edges[0]) / np.ptp(edges), baseline=row + 0.4, fill=True, color=BLUE, alpha=0.8
        )
        ax.text(
            1.03,
            row,
            f"{edges[0]:.3g} to {edges[-1]:.3g}".replace("-", "−"),
            va="center",
            size=8,
            color=MUTED_COLOUR,
        )
    layout.label_rows([ax], labels, draw_gridlines=False)
    ax.set(xlim=(0, 1), xticks=[0, 1], xticklabels=["Low", "High"])
    caption = (
        f"Each continuous item's distribution{context.reference_wave_suffix}. Its range is beside it; the "
        f"end bars take in "
        f"any values beyond.{_format_truncation_note(len(labels), len(items))}"
    )
    return CaptionedFigure(
        figure, caption, f"Histograms of {len(labels)} continuous items.", ["distributions"]
    )
