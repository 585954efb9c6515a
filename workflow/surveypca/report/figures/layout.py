"""Shared plotting functions. Subplots have fixed sizes in inches; the bounding box grows to fit labels."""

import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Affine2D, offset_copy

from surveypca.report.context import ReportContext
from surveypca.report.figures.figure import TightFigure
from surveypca.report.formatting.numbers import format_correlation
from surveypca.text import truncate_middle

TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR = "#1d232a", "#56606b", "#d5dae0"
# The Okabe-Ito colour-blind-safe palette, with indigo replacing black, which is reserved for totals.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#8c8c8c"]
BLUE, RED = PALETTE[:2]
MARKERS = "osD^vPX<"
MAX_ROWS = 150


@dataclass
class CaptionedFigure:
    figure: TightFigure
    caption: str
    alt_text: str
    source_tables: Sequence[str] = ()  # the published source tables; defaults to the figure's name
    biplot_json: str = ""  # the JSON from which biplot.js renders an interactive figure


FigureBuilder = Callable[[ReportContext], CaptionedFigure | None]


def create_subplots(
    width: float,
    height: float,
    subplot_count: int = 1,
    column_count: int = 0,
    spacing: tuple[float, float] = (0.25, 0.65),
) -> tuple[TightFigure, list[Axes]]:
    """Create a figure with `subplot_count` subplots, each `width` by `height` inches."""
    column_count = min(column_count or subplot_count, subplot_count)
    row_count = -(-subplot_count // column_count)
    figure_width = column_count * (width + spacing[0]) - spacing[0]
    figure_height = row_count * (height + spacing[1]) - spacing[1]
    figure = TightFigure(figsize=(figure_width, figure_height))
    axes = []
    for row, column in (divmod(index, column_count) for index in range(subplot_count)):
        left, top = column * (width + spacing[0]), figure_height - row * (height + spacing[1])
        ax = figure.add_axes(
            (
                left / figure_width,
                (top - height) / figure_height,
                width / figure_width,
                height / figure_height,
            )
        )
        ax.xaxis.set_major_locator(MaxNLocator(max(3, int(width * 1.5)), steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.append(ax)
    return figure, axes


def wrap_label(text: object, width: int, max_lines: int = 1) -> str:
    """Wrap `text` to `width` columns and truncate it to `max_lines`. An East Asian wide character is two."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    display_width = sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
    width = max(1, round(width * len(text) / max(1, display_width)))
    for length in range(width * max_lines, 6, -2):
        if len(wrapped_lines := textwrap.wrap(truncate_middle(text, length), width)) <= max_lines:
            return "\n".join(wrapped_lines)
    return text[:1]


def wrap_labels(texts: Iterable[object], width: int, max_lines: int = 1) -> list[str]:
    """Apply `wrap_label` to `texts`, keeping distinct texts distinct.

    Texts that would be cut to the same stub are cut around the first word in which they differ. If that is
    not enough, they are numbered.
    """
    full_texts = list(map(str, texts))
    labels = {text: wrap_label(text, width, max_lines) for text in full_texts}
    for duplicates in _group_duplicates(labels):
        shared_words = takewhile(
            lambda words: len(set(words)) == 1,
            zip(*(text.split(" ")[:-1] for text in duplicates), strict=False),
        )
        start = sum(len(words[0]) + 1 for words in shared_words)
        for text in duplicates:
            lines = textwrap.wrap(
                f"… {text[start:]}" if start else text, width, max_lines=max_lines, placeholder=" …"
            )
            labels[text] = wrap_label(" ".join(lines), width, max_lines)
    for duplicates in _group_duplicates(labels):
        for number, text in enumerate(duplicates, 1):
            labels[text] = f"{wrap_label(text, width, max_lines)} [{number}]"
    return [labels[text] for text in full_texts]


def _group_duplicates(labels: Mapping[str, str]) -> list[list[str]]:
    texts_by_label = defaultdict(list)
    for text, label in labels.items():
        texts_by_label[label].append(text)
    return [texts for texts in texts_by_label.values() if len(texts) > 1]


def build_item_labels(
    context: ReportContext, items: Sequence[str], omit_direction: bool = False
) -> tuple[list[str], float]:
    """Return the row labels for `items`, and the total row height in inches."""
    label_by_item = context.truncated_labels if omit_direction else context.directional_labels
    labels = wrap_labels((label_by_item.get(item, item) for item in items), 40, 2 if len(items) <= 30 else 1)
    return labels, compute_rows_height(labels)


def compute_rows_height(labels: Sequence[str]) -> float:
    return len(labels) * (
        0.33 if any("\n" in label for label in labels) else 0.26 if len(labels) <= 20 else 0.16
    )


def label_rows(axes: Sequence[Axes], labels: Sequence[str], draw_gridlines: bool = True) -> None:
    """Set up top-down rows, labelled left of `axes[0]`. Text artists render much faster than ticks."""
    for ax in axes:
        ax.set_ylim(len(labels) - 0.5, -0.5)
        ax.yaxis.set_visible(False)
        ax.spines["left"].set_visible(False)
        if draw_gridlines:
            ax.hlines(
                range(len(labels)), 0, 1, GRID_COLOUR, lw=0.4, zorder=0, transform=ax.get_yaxis_transform()
            )
    label_transform = offset_copy(axes[0].get_yaxis_transform(), axes[0].get_figure(root=True), x=-0.08)
    for row, label in enumerate(labels):
        axes[0].text(
            0, row, label, ha="right", va="center", size=8, linespacing=1.1, transform=label_transform
        )


def label_columns(ax: Axes, labels: Sequence[str], width_inches: float) -> None:
    """Label x = 0, 1, …, rotating or thinning labels that would overlap. Labels ending in † always stay."""
    labels = wrap_labels(labels, 24)
    stride = int(np.ceil(len(labels) * 0.125 / width_inches))
    marked_indices = [index for index, label in enumerate(labels) if label.endswith("†")]
    tick_indices = [
        index
        for index in range(len(labels))
        if index in marked_indices
        or (
            index % stride == 0
            and all(abs(index - marked_index) >= stride for marked_index in marked_indices)
        )
    ]
    ax.xaxis.set_major_locator(FixedLocator(tick_indices))
    ax.xaxis.set_major_formatter(FixedFormatter([labels[index] for index in tick_indices]))
    if stride > 1:
        ax.set_xlabel(format_thinning_note(len(tick_indices), len(labels)))
    if max(map(len, labels)) * 0.075 + 0.05 > width_inches / len(labels):
        ax.tick_params("x", labelrotation=90)
    ax.set_xlim(-0.5, len(labels) - 0.5)


def format_thinning_note(label_count: int, total_count: int) -> str:
    return f"{label_count} of {total_count} are labelled"


def set_log_scale(ax: Axes, ticks: Sequence[float], axis: str = "x") -> None:
    ax.set(**{f"{axis}scale": "log"})
    target_axis = ax.xaxis if axis == "x" else ax.yaxis
    target_axis.set_major_locator(FixedLocator(ticks))
    target_axis.set_major_formatter(FixedFormatter([f"{tick:,g}" for tick in ticks]))
    target_axis.set_minor_locator(NullLocator())


def plot_point_estimates(
    ax: Axes, rows: Any, estimates: Any, lower: Any, upper: Any, colour: Any = BLUE
) -> None:
    ax.axvline(0, color=MUTED_COLOUR, lw=0.6)
    ax.hlines(rows, lower, upper, colour, lw=1.4)
    ax.scatter(estimates, rows, 20, color=colour, zorder=3)


def plot_heatmap(
    values: np.ndarray,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    limit: float,
    colourbar_label: str,
    height: float = 0,
) -> TightFigure:
    """Plot `values` from blue (`-limit`) to red (`limit`), annotating the cells of a small matrix."""
    width = min(4.6, 0.5 * values.shape[1])
    height = height or compute_rows_height(row_labels)
    figure, (ax,) = create_subplots(width, height)
    colormap = matplotlib.colormaps["RdBu_r"].with_extremes(bad="white")
    if values.size <= 400:
        edges = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
        ax.pcolormesh(*edges, values, cmap=colormap, vmin=-limit, vmax=limit, ec="white", lw=0.5)
    else:
        ax.imshow(values, colormap, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    if values.size <= 200 and values.shape[1] <= 14:
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value):
                text_colour = "white" if abs(value) > 0.6 * limit else TEXT_COLOUR
                ax.text(
                    column,
                    row,
                    format_correlation(value),
                    ha="center",
                    va="center",
                    size=8,
                    color=text_colour,
                    in_layout=False,
                )
    if row_labels:
        label_rows([ax], row_labels, draw_gridlines=False)
        label_columns(ax, column_labels, width)
    ax.spines[:].set_visible(False)
    _draw_colourbar(figure, colormap, limit, colourbar_label)
    return figure


def _draw_colourbar(figure: TightFigure, colormap: Colormap, limit: float, label: str) -> None:
    """Draw a colour scale above the plot's left edge. `Figure.colorbar` is several times slower."""
    inch_transform = Affine2D().scale(*1 / figure.get_size_inches()) + figure.transFigure
    top = figure.get_figheight() + 0.12
    edges = np.linspace(0, 1.4, 15)
    rectangles = [
        [(left, top), (right, top), (right, top + 0.1), (left, top + 0.1)] for left, right in pairwise(edges)
    ]
    fill_colours = colormap(np.linspace(0, 1, len(rectangles)))
    figure.add_artist(
        PolyCollection(rectangles, facecolors=fill_colours, linewidths=0, transform=inch_transform)
    )
    for x, value in ((0, -limit), (0.7, 0), (1.4, limit)):
        figure.text(
            x,
            top + 0.13,
            f"{value:g}".replace("-", "−"),
            ha="center",
            size=8,
            color=MUTED_COLOUR,
            transform=inch_transform,
        )
    figure.text(1.52, top + 0.05, label, va="center", size=8, transform=inch_transform)


def get_palette(colour_count: int, is_ordered: bool = False) -> list[Any]:
    if is_ordered or colour_count > len(PALETTE):
        return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.85, colour_count)))
    return list(PALETTE[:colour_count])


def make_legend_handle(
    label: str, colour: Any, marker: str = "o", line_style: Any = "none", **line_options: Any
) -> Line2D:
    return Line2D(
        [],
        [],
        color=colour,
        marker=marker,
        linestyle=line_style,
        label=label,
        **line_options,
    )


def add_legend(
    figure: TightFigure, handles: Sequence[Any], offset: float = 0.05, column_count: int = 0
) -> None:
    """Add a legend of `handles`, `offset` inches above the subplots."""
    width, height = figure.get_size_inches()
    labels = wrap_labels((handle.get_label() for handle in handles), 30, 2)
    max_line_length = max(len(line) for label in labels for line in [*label.splitlines(), ""])
    column_count = column_count or max(
        1, min(len(handles), int(max(width, 5) * 1.25 / (0.062 * max_line_length + 0.45)))
    )
    row_count = -(-len(handles) // column_count)
    order = sorted(range(len(handles)), key=lambda index: index % -(-len(handles) // row_count))  # row-major
    figure_legend = figure.legend(
        [handles[index] for index in order],
        [" "] * len(handles),
        loc="lower center",
        bbox_to_anchor=(0.5, 1 + offset / height),
        ncols=-(-len(handles) // row_count),
        columnspacing=1.2,
        handletextpad=0.4,
        handlelength=1.5,
    )
    for text, index in zip(figure_legend.get_texts(), order, strict=True):
        text.set_text(labels[index])  # Figure.legend omits labels that start with an underscore
