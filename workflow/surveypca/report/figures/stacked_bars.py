"""Stacked bars of each group's distribution over categories."""

from collections.abc import Sequence

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.ticker import PercentFormatter

from surveypca.report.figures import layout
from surveypca.report.figures.figure import TightFigure

MAX_ORDERED_LEGEND_ENTRIES = 10  # with more ordered categories, the legend has only the first and the last
HALF_BAR_HEIGHT = 0.375


def plot_stacked_bars(
    proportions: np.ndarray, row_labels: Sequence[str], category_labels: Sequence[str], is_ordered: bool
) -> TightFigure:
    """Plot the row × category `proportions`. A NaN has no bar."""
    figure, (ax,) = layout.create_subplots(4.2, layout.compute_rows_height(row_labels))
    colours = layout.get_palette(len(category_labels), is_ordered)
    rows, categories = np.nonzero(proportions > 0)
    right = np.nancumsum(proportions, axis=1)[rows, categories]
    left, top, bottom = right - proportions[rows, categories], rows - HALF_BAR_HEIGHT, rows + HALF_BAR_HEIGHT
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1)
    ax.add_collection(
        PolyCollection(list(corners), facecolors=[colours[index] for index in categories], ec="white", lw=0.5)
    )
    layout.label_rows([ax], row_labels, draw_gridlines=False)
    ax.set(xlim=(0, 1), xlabel="% of the group")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    handles = [
        layout.make_legend_handle(label, colour, "s", ms=8)
        for label, colour in zip(category_labels, colours, strict=True)
    ]
    is_abridged = is_ordered and len(handles) > MAX_ORDERED_LEGEND_ENTRIES
    layout.add_legend(figure, [handles[0], handles[-1]] if is_abridged else handles)
    return figure
