"""The scree plot and the loadings plot."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from surveypca.report.context import ReportContext
from surveypca.report.figures import layout
from surveypca.report.figures.layout import (
    BLUE,
    MAX_ROWS,
    MUTED_COLOUR,
    RED,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
    wrap_label,
)
from surveypca.report.formatting.numbers import format_correlation, format_decimal, format_percent
from surveypca.report.formatting.phrases import MIN_SALIENT_LOADING, UNSTABLE_MARKER, sort_items_by_loading
from surveypca.text import format_count, format_list

MAX_SUBPLOTS = 5
GREY = "#9aa3ad"


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return {"scree": plot_scree, "loadings": plot_loadings}


def plot_scree(context: ReportContext) -> CaptionedFigure:
    table = context.filter_reference_wave(context.results.fit.eigenvalues).head(
        max(30, context.model.retained + 5)
    )
    is_reduced = not context.is_pca and bool(table["reduced"].notna().all())
    eigenvalues = table["reduced" if is_reduced else "eigenvalue"].to_numpy()
    x, retained_mask = np.arange(1, len(table) + 1), table["retained"].to_numpy()
    figure, (ax,) = create_subplots(5.2, 2.5)
    ax.plot(x, table["reduced_threshold" if is_reduced else "threshold"], color=RED, ls="--", lw=1.1)
    ax.plot(x, eigenvalues, color=BLUE, lw=1)
    ax.scatter(x, eigenvalues, 26, np.where(retained_mask, BLUE, "white"), edgecolors=BLUE, zorder=3)
    caption = (
        f"Scree plot of the "
        f"eigenvalues{' of the common variance' if is_reduced else ''}{context.reference_wave_suffix}."
    )
    if is_reduced:
        ax.axhline(0, color=MUTED_COLOUR, lw=0.6)
    else:
        if table["lower"].notna().any():
            ax.vlines(x, table["lower"], table["upper"], BLUE, lw=1.6)
            caption += " Bars are 95% confidence intervals, for well-separated eigenvalues."
        ax.set_ylim(0, None)
    for index in range(min(context.model.retained, 2 if len(table) > 15 else 4) if context.is_pca else 0):
        percent_label = format_percent(table["proportion"].iloc[index])
        ax.annotate(percent_label, (x[index], eigenvalues[index]), (6, 4), textcoords="offset points", size=8)
    ax.set(xlabel=context.component_noun.capitalize(), ylabel="Eigenvalue", xlim=(0.5, len(table) + 0.5))
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    handles = [
        make_legend_handle("Retained", BLUE),
        make_legend_handle("Not retained", BLUE, mfc="white"),
        make_legend_handle("Parallel analysis", RED, "", "--"),
    ]
    add_legend(figure, handles)
    caption += " The dashed line is the 95th percentile in parallel analysis."
    alt_text = (
        f"Scree plot that starts at {format_decimal(eigenvalues[0])}, with "
        f"{format_count(int(retained_mask.sum()), context.component_noun)} retained."
    )
    return CaptionedFigure(figure, caption, alt_text, ["eigenvalues"])


def plot_loadings(context: ReportContext) -> CaptionedFigure:
    table, component_names = (
        context.filter_reference_wave(context.results.fit.loadings),
        context.model.main_component_names,
    )
    matrix = context.pivot_table(table, "item", "component", "loading")[component_names]
    top_items = matrix.abs().max(axis=1).nlargest(MAX_ROWS).index
    items = sort_items_by_loading(context, matrix[matrix.index.isin(top_items)])
    labels, height = layout.build_item_labels(context, items)
    markers = {
        name: f"{UNSTABLE_MARKER} " if name in context.unstable_components else "" for name in component_names
    }
    sentences = [
        f"{'Pattern loadings' if context.is_oblique else 'Loadings'}{context.reference_wave_suffix}."
    ]
    if len(component_names) > MAX_SUBPLOTS:
        headings = [markers[name] + name for name in component_names]
        figure = layout.plot_heatmap(matrix.loc[items].to_numpy(), labels, headings, 1, "Loading", height)
    else:
        width = min(2.6, 4.4 / len(component_names))
        axis_limit = 1.08 * max(1, matrix.abs().to_numpy().max())
        figure, axes = create_subplots(width, height, len(component_names), spacing=(0.2, 0))
        for ax, name in zip(axes, component_names, strict=True):
            component_rows = table[table["component"] == name].set_index("item").loc[items]
            colours = np.where(
                component_rows["loading"].abs() < MIN_SALIENT_LOADING,
                GREY,
                np.where(component_rows["loading"] > 0, RED, BLUE),
            )
            layout.plot_point_estimates(
                ax,
                range(len(component_rows)),
                component_rows["loading"],
                component_rows["lower"],
                component_rows["upper"],
                colours,
            )
            ax.set(xlim=(-axis_limit, axis_limit), xticks=[-1, 0, 1], xlabel="Loading")
            ax.set_title(
                wrap_label(markers[name] + context.format_component_name(name), int(width * 14), 3),
                loc="center",
            )
        layout.label_rows(axes, labels)
        if table[table["component"].isin(component_names)]["lower"].notna().any():
            sentences.append("Lines are 95% confidence intervals.")
        sentences.append(f"Loadings under {format_correlation(MIN_SALIENT_LOADING)} in size are grey.")
    if context.unstable_components:
        sentences.append(
            f"{UNSTABLE_MARKER} Unstable: another sample could give other loadings, so no interval holds."
        )
    if len(items) < len(matrix):
        sentences.append(f"The {len(items)} strongest of {len(matrix):,} items are shown.")
    top_item_list = format_list(
        [
            f"{context.get_short_label(str(matrix[name].abs().idxmax()))} on {name}"
            for name in component_names
        ],
        4,
    )
    return CaptionedFigure(
        figure, " ".join(sentences), f"Loadings of {len(items)} items. The strongest: {top_item_list}."
    )
