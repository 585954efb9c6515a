"""Biplots of respondents, groups and items on two components."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.font_manager import FontProperties

from surveypca import limits
from surveypca.analysis.comparison.biplot_data import MAX_POINTS
from surveypca.errors import InputError
from surveypca.report.context import ReportContext
from surveypca.report.figures.biplot_spec import BiplotSpec, build_biplot_spec
from surveypca.report.figures.figure import TightFigure
from surveypca.report.figures.label_placement import draw_point_labels
from surveypca.report.figures.layout import (
    BLUE,
    GRID_COLOUR,
    MARKERS,
    MUTED_COLOUR,
    TEXT_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    add_legend,
    create_subplots,
    make_legend_handle,
    wrap_label,
    wrap_labels,
)
from surveypca.report.formatting.numbers import format_percent
from surveypca.report.formatting.response_labels import get_common_endpoint_labels
from surveypca.text import format_list

ARROW_STYLE: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "zorder": 5, "width": 0.0022}
ARROW_STYLE |= {"headwidth": 6, "headlength": 8, "headaxislength": 7}
PLOT_SIZE = np.array([5.9, 4.5])  # inches
MAX_VECTOR_POINTS = 500  # more points are rasterized, which is faster and smaller


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    """Return the biplot builders. The first is interactive in HTML, and covers all retained components."""
    component_names = _list_plotted_components(context)
    if len(component_names) < 2:
        return {}
    requested_builders = {
        f"biplot-{x}-{y}": partial(plot_biplot, pair=(x, y))
        for x, y in context.study.report.biplots
        if [x, y] != component_names[:2]
    }
    return {
        "biplot": partial(
            plot_biplot, pair=component_names[:2], other_components=component_names[2:], is_interactive=True
        ),
        **requested_builders,
    }


def _list_plotted_components(context: ReportContext) -> list[str]:
    return (
        context.model.main_component_names
        if len(context.model.main_component_names) > 1
        else context.model.component_names[:2]
    )


def plot_biplot(
    context: ReportContext,
    pair: Sequence[str],
    other_components: Sequence[str] = (),
    is_interactive: bool = False,
) -> CaptionedFigure:
    if unknown_names := [name for name in pair if name not in context.model.component_names]:
        raise InputError(
            f"biplot: unknown {context.component_noun} `{unknown_names[0]}` in `pair`; choose from "
            f"{', '.join(context.model.component_names)}"
        )
    spec = build_biplot_spec(context, list(dict.fromkeys([*pair, *other_components])))
    if pair[0] == pair[1]:
        spec = replace(spec, pair=(0, 0))
    figure, (ax,) = create_subplots(*PLOT_SIZE)
    x_axis, y_axis = (spec.components[index] for index in spec.pair)
    # Both axes have the same scale, so that the angles between arrows are true.
    ranges = np.ptp([x_axis.limits, y_axis.limits], axis=1)
    x_limits, y_limits = (
        axis.limits + spare_range * np.array([axis.upper_margin_share - 1, axis.upper_margin_share])
        for axis, spare_range in zip(
            (x_axis, y_axis), PLOT_SIZE * (ranges / PLOT_SIZE).max() - ranges, strict=True
        )
    )
    ax.set(xlim=x_limits, ylim=y_limits, xlabel=x_axis.title, ylabel=wrap_label(y_axis.title, 70, 2))
    ax.locator_params(nbins=9)
    ax.axhline(0, color=GRID_COLOUR, lw=0.7, zorder=0)
    ax.axvline(0, color=GRID_COLOUR, lw=0.7, zorder=0)
    _draw_respondents(ax, spec)
    _draw_arrows(ax, spec, _draw_groups(figure, ax, spec))
    alt_text = (
        f"Biplot of the {context.component_noun}s, with an arrow for each of {len(context.items)} items."
    )
    biplot_json = spec.to_json() if is_interactive else ""
    return CaptionedFigure(figure, _build_caption(context, spec, pair), alt_text, ["loadings"], biplot_json)


def _describe_respondents(context: ReportContext, spec: BiplotSpec) -> str:
    if spec.points:
        is_sample = len(spec.points) == MAX_POINTS
        subject = f"a random {MAX_POINTS:,} of the respondents" if is_sample else "respondents"
        return f"Dots are {subject}, with scores in SDs."
    if not spec.contours:
        return "The respondents are not drawn." if context.results.comparison else ""
    coverages = sorted({contour.coverage for contour in spec.contours})
    return (
        f"Contours mark the densest {format_list([format_percent(coverage) for coverage in coverages])} of the "
        f"scores, in SDs; any around fewer than {limits.MIN_GROUP_SIZE} respondents is omitted."
    )


def _describe_groups(context: ReportContext, spec: BiplotSpec) -> str:
    if not spec.groups:
        return ""
    sentence = f"Large markers are the means by {context.study.group[0].title}"
    if spec.has_legend:
        return sentence + ("." if spec.points else ", and each ellipse holds about half of its group.")
    is_abridged = len(spec.groups) > spec.max_labelled_groups
    return sentence + (f"; the {spec.max_labelled_groups} outermost are named." if is_abridged else ".")


def _build_caption(context: ReportContext, spec: BiplotSpec, pair: Sequence[str]) -> str:
    # The page's controls change the pair, so the title names it only if there is no other to choose.
    subject = " and ".join(pair) if len(spec.components) <= 2 else f"the {context.component_noun}s"
    scaling = f", multiplied by {spec.arrow_scale:g}" if spec.arrow_scale != 1 else ""
    direction = ""
    if (endpoints := get_common_endpoint_labels(context)) and not context.binary_codes:
        direction = f", and point toward “{endpoints[1]}”" + " unless reverse-coded" * bool(
            context.reverse_coded_items
        )
    sentences = [
        f"Biplot of {subject}{context.reference_wave_suffix}.",
        f"Arrows are the loadings{scaling}{direction}.",
    ]
    if len(spec.items) > spec.max_labelled_arrows:
        sentences.append(f"The {spec.max_labelled_arrows} longest of {len(spec.items):,} are named.")
    if any(arrow.is_supplementary for arrow in spec.items):
        sentences.append("Green arrows are the correlations of supplementary variables.")
    sentences += filter(None, [_describe_respondents(context, spec), _describe_groups(context, spec)])
    if context.is_reference_wave_baseline and context.unstable_components:
        sentences.append(
            f"{format_list(context.unstable_components)} "
            f"{'is' if len(context.unstable_components) == 1 else 'are'} unstable."
        )
    if context.is_oblique and pair[0] in context.model.main_component_names:
        sentences.append(f"The {context.component_noun}s are correlated, but are drawn at right angles.")
    if unretained_names := [
        name
        for name in pair
        if name not in context.model.main_component_names[: context.model.retained]
        and context.model.retained < 2
    ]:
        sentences.append(
            f"{' and '.join(unretained_names)} {'is' if len(unretained_names) == 1 else 'are'} not "
            f"retained, and shown only for reference."
        )
    return " ".join(sentences)


def _draw_respondents(ax: Axes, spec: BiplotSpec) -> None:
    if spec.points:
        x, y = np.array(spec.points)[:, list(spec.pair)].T
        colours = to_rgba_array([*(group.colour for group in spec.groups), MUTED_COLOUR])[spec.point_groups]
        is_large = len(spec.points) > MAX_VECTOR_POINTS
        ax.scatter(x, y, 9 if is_large else 18, colours, alpha=0.6, lw=0, zorder=1, rasterized=is_large)
    polygons = [
        np.array(contour.vertices)[:, :: 1 if contour.pair == spec.pair else -1]
        for contour in spec.contours
        if sorted(contour.pair) == sorted(spec.pair)
    ]
    fill_colour, line_colour = (to_rgba(spec.contour_colour, alpha) for alpha in (spec.contour_opacity, 0.35))
    ax.add_collection(PolyCollection(polygons, fc=fill_colour, ec=line_colour, lw=0.5, zorder=-1), False)


def _draw_groups(figure: TightFigure, ax: Axes, spec: BiplotSpec) -> dict[str, np.ndarray]:
    """Draw the group means, with ellipses if there is a legend and no dots, and return each group's centroid."""
    pair = list(spec.pair)
    centroids = {group.name: np.array(group.mean)[pair] for group in spec.groups}
    if not spec.has_legend:
        x, y = np.reshape(list(centroids.values()), (-1, 2)).T
        ax.scatter(x, y, 30, [group.colour for group in spec.groups], edgecolors="white", lw=0.8, zorder=7)
        return centroids
    angles, handles = np.linspace(0, 2 * np.pi, 60), []
    for group, marker in zip(spec.groups, MARKERS, strict=False):
        variances, eigenvectors = np.linalg.eigh(np.array(group.covariance)[np.ix_(pair, pair)])
        outline = (
            eigenvectors
            * np.sqrt(np.maximum(variances, 0))
            @ [np.cos(angles), np.sin(angles)]
            * spec.ellipse_radius
        )
        if not spec.points:
            ax.plot(*(outline + centroids[group.name][:, None]), color=group.colour, lw=1.1, zorder=3)
        ax.plot(*centroids[group.name], marker, color=group.colour, ms=9, mec=TEXT_COLOUR, mew=0.8, zorder=7)
        handles.append(make_legend_handle(group.name, group.colour, marker, ms=6))
    add_legend(figure, handles)
    figure.legends[0].set_title(spec.legend_title, FontProperties(size=8))
    return centroids


def _draw_arrows(ax: Axes, spec: BiplotSpec, centroids: dict[str, np.ndarray]) -> None:
    """Draw and label the loading vectors. Without a legend, also label the outermost `centroids`."""
    pair = list(spec.pair)
    arrows = sorted(
        spec.items,
        key=lambda arrow: (not arrow.is_supplementary, -np.hypot(*np.array(arrow.loadings)[pair])),
    )
    endpoints = spec.arrow_scale * np.array([arrow.loadings for arrow in arrows])[:, pair]
    labelled_arrows = arrows[: spec.max_labelled_arrows]
    label_colours = [
        spec.supplementary_colour if arrow.is_supplementary else TEXT_COLOUR for arrow in labelled_arrows
    ]
    arrow_colours = label_colours + ["#9aa3ad"] * (len(arrows) - len(labelled_arrows))
    zeros = np.zeros(len(arrows))
    ax.quiver(zeros, zeros, *endpoints[::-1].T, color=arrow_colours[::-1], **ARROW_STYLE)
    outermost_groups = (
        []
        if spec.has_legend
        else sorted(centroids, key=lambda name: -np.hypot(*centroids[name]))[: spec.max_labelled_groups]
    )
    line_points = (np.linspace(0.2, 1, 9)[:, None, None] * endpoints[: len(labelled_arrows)]).reshape(-1, 2)
    draw_point_labels(
        ax,
        np.vstack([endpoints[: len(labelled_arrows)], *(centroids[name] for name in outermost_groups)]),
        [arrow.label for arrow in labelled_arrows] + wrap_labels(outermost_groups, 20, 2),
        label_colours + [BLUE] * len(outermost_groups),
        np.vstack([line_points, *(3 * list(centroids.values()))]),  # a centroid has weight 3
    )
