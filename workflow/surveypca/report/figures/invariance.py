"""Plots of measurement invariance across waves."""

import numpy as np
from matplotlib.colors import ListedColormap

from surveypca.analysis.check import SEVERITIES
from surveypca.report import comparison_queries
from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.groups import MAX_SUBPLOTS, create_score_subplots
from surveypca.report.figures.layout import (
    MUTED_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
)

MAX_ITEMS = 40
SEVERITY_COLOURS = ["#e3eef6", "#f6c453", "#a63603"]


def plot_invariance_grid(context: ReportContext) -> CaptionedFigure | None:
    assert context.results.invariance and context.results.invariance.drift is not None
    table = context.results.invariance.drift.query("check == 'overall'")
    matrix = context.pivot_table(
        table.assign(level=table["verdict"].map(SEVERITIES.index)), "item", "wave", "level"
    )
    matrix = matrix.reindex(["", *context.items])
    matrix = matrix[
        matrix.index.isin(matrix.sum(axis=1).drop("").nlargest(MAX_ITEMS).index) | (matrix.index == "")
    ]
    labels = ["The whole battery", *layout.build_item_labels(context, list(matrix.index[1:]))[0]]
    width = min(4.6, 0.8 * matrix.shape[1])
    figure, (ax,) = create_subplots(width, layout.compute_rows_height(labels))
    edges = (np.arange(size + 1) - 0.5 for size in matrix.shape[::-1])
    ax.pcolormesh(
        *edges,
        matrix.to_numpy(float),
        cmap=ListedColormap(SEVERITY_COLOURS),
        vmin=-0.5,
        vmax=2.5,
        ec="white",
        lw=0.8,
    )
    layout.label_rows([ax], labels, draw_gridlines=False)
    layout.label_columns(ax, comparison_queries.add_footnote_markers(context, list(matrix.columns)), width)
    ax.spines[:].set_visible(False)
    add_legend(
        figure,
        [
            make_legend_handle(name, colour, "s", ms=8)
            for name, colour in zip(SEVERITIES, SEVERITY_COLOURS, strict=True)
        ],
    )
    caption = (
        f"Measurement invariance by item and wave. {comparison_queries.format_marker_note(context)}".strip()
    )
    if matrix.isna().any(axis=None):
        caption += " A white cell is an item that the wave lacks."
    if len(context.items) > MAX_ITEMS:
        caption += f" The {MAX_ITEMS} least invariant items are shown."
    return CaptionedFigure(
        figure,
        caption,
        f"Grid of verdicts by item and wave, in which {(matrix.iloc[1:] > 0).sum().sum()} cells are flagged.",
    )


def plot_loadings_by_wave(context: ReportContext) -> CaptionedFigure | None:
    if len(context.waves) == 1:
        return None
    table, component_names = context.results.fit.loadings, context.model.main_component_names[:MAX_SUBPLOTS]
    component_rows = table[table["component"].isin(component_names)]
    max_loading_sds = (
        component_rows.groupby(["item", "component"], sort=False)["loading"]
        .std()
        .groupby("item", sort=False)
        .max()
    )
    items = [item for item in context.items if item in max_loading_sds.fillna(0).nlargest(MAX_ITEMS).index]
    figure, axes, _ = create_score_subplots(
        context, component_names, *layout.build_item_labels(context, items)
    )
    colours = layout.get_palette(len(context.waves), is_ordered=True)
    y_positions = np.add.outer(np.arange(len(items)), np.linspace(-0.25, 0.25, len(context.waves)))
    for ax, name in zip(axes, component_names, strict=True):
        loadings = context.pivot_table(
            component_rows[component_rows["component"] == name], "item", "wave", "loading"
        ).reindex(index=items, columns=context.waves)
        ax.axvline(0, color=MUTED_COLOUR, lw=0.6)
        ax.scatter(
            loadings.to_numpy(),
            y_positions,
            16 if len(context.waves) < 8 else 6,
            color=colours * len(items),
            lw=0,
            zorder=3,
        )
        ax.set(xlim=(-1.1, 1.1), xticks=[-1, 0, 1], xlabel="Loading")
    wave_labels = comparison_queries.add_footnote_markers(context, context.waves)
    add_legend(
        figure,
        [make_legend_handle(label, colour) for label, colour in zip(wave_labels, colours, strict=True)],
        offset=0.5,
    )
    caption = (
        "Each wave's own loadings. Dots that stay together mean a stable structure. "
        + comparison_queries.format_marker_note(context)
    ).strip()
    if len(items) < len(context.items):
        caption += f" The {len(items)} items whose loadings vary most are shown."
    if len(component_names) < len(context.model.main_component_names):
        caption += (
            f" The first {len(component_names)} of {len(context.model.main_component_names)} "
            f"{context.component_noun}s are shown."
        )
    return CaptionedFigure(
        figure, caption, f"Loadings of {len(items)} items in {len(context.waves)} waves.", ["loadings"]
    )


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return (
        {"drift": plot_invariance_grid, "loadings_by_wave": plot_loadings_by_wave}
        if comparison_queries.has_changes(context)
        else {}
    )
