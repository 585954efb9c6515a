"""The data for a biplot of any pair of components, rendered by both matplotlib and render/biplot.js.

The dataclass field names are the JSON keys that biplot.js reads.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from surveypca.report.context import SYNTHETIC_WATERMARK, ReportContext
from surveypca.report.figures.groups import get_group_colours
from surveypca.report.figures.layout import MARKERS, wrap_label, wrap_labels
from surveypca.report.formatting.numbers import format_percent

MAX_SYNTHETIC_POINTS = 300  # without `report.points`, a larger synthetic sample is drawn as contours
MAX_WORDED_ARROWS = 16  # up to this count, arrows are labelled with their items' wording
ARROW_MARGIN = 1.15  # the axes extend to this multiple of the arrows, to leave room for labels
MAX_SUPPLEMENTARY_VARIABLES = 12
Coordinates = list[float]  # one value per component


@dataclass(frozen=True)
class Axis:
    name: str
    label: str
    title: str
    limits: tuple[float, float]  # the least range that the axis must span, in SDs
    upper_margin_share: float  # the proportion of any spare range that goes above `limits`, for labels


@dataclass(frozen=True)
class LoadingVector:
    label: str
    description: str
    loadings: Coordinates
    is_supplementary: bool = False


@dataclass(frozen=True)
class GroupEllipse:
    name: str
    colour: str
    mean: Coordinates
    covariance: list[Coordinates]


@dataclass(frozen=True)
class DensityContour:
    pair: tuple[int, int]
    coverage: float  # the proportion of respondents inside all of the pair's contours at this level
    vertices: list[list[float]]


@dataclass(frozen=True)
class BiplotSpec:
    components: list[Axis]
    items: list[LoadingVector]
    groups: list[GroupEllipse]
    contours: list[DensityContour]
    points: list[Coordinates]
    point_groups: list[int]  # each point's index in `groups`, or -1
    arrow_scale: float  # multiplies the loadings
    has_legend: bool  # true if the groups are few enough for a legend entry and an ellipse each
    legend_title: str
    watermark: str
    pair: tuple[int, int] = (0, 1)  # indices of the components displayed initially
    max_labelled_arrows: int = 30
    max_labelled_groups: int = 8  # applies if there is no legend
    contour_colour: str = "#56606b"
    contour_opacity: float = 0.09
    # This radius encloses 50% of a standard bivariate normal distribution.
    ellipse_radius: float = float(np.sqrt(2 * np.log(2)))
    supplementary_colour: str = "#007a59"
    hint: str = "Point at an arrow for details."

    def to_json(self) -> str:
        return json.dumps(self, default=vars, ensure_ascii=False, separators=(",", ":"))


def build_biplot_spec(context: ReportContext, component_names: Sequence[str]) -> BiplotSpec:
    loadings = context.model.loadings[
        :, [context.model.component_names.index(name) for name in component_names]
    ]
    arrows = [
        LoadingVector(label, _describe_item(context, item), _round_to_list(row))
        for item, label, row in zip(context.items, _build_arrow_labels(context), loadings, strict=True)
    ] + _build_supplementary_vectors(context, component_names)
    groups, sample = _build_group_ellipses(context, component_names), _get_score_sample(context)
    points = [] if sample is None else _round_to_list(sample[list(component_names)], 2)
    contours = [] if points else _build_contours(context, component_names)
    extents = np.reshape([*points, *(group.mean for group in groups)], (-1, len(component_names)))
    lower, upper = extents.min(axis=0, initial=0), extents.max(axis=0, initial=0)
    for contour in contours:
        pair = list(contour.pair)
        lower[pair] = np.minimum(lower[pair], np.min(contour.vertices, axis=0))
        upper[pair] = np.maximum(upper[pair], np.max(contour.vertices, axis=0))
    vectors = np.array([arrow.loadings for arrow in arrows])
    # The longest arrow reaches about as far as the scores do. The scale is a multiple of 0.5.
    reach = np.clip(max(-lower.min(), upper.max()), 2.5, 3.5) if context.results.comparison else 0
    arrow_scale = max(float(np.floor(2 * reach / max(1, np.abs(vectors).max()))) / 2, 1)
    lower = np.minimum(lower, ARROW_MARGIN * arrow_scale * vectors.min(axis=0)) - 0.1 * arrow_scale
    upper = np.maximum(upper, ARROW_MARGIN * arrow_scale * vectors.max(axis=0)) + 0.1 * arrow_scale
    return BiplotSpec(
        components=[
            Axis(
                name,
                context.format_component_name(name),
                _format_axis_title(context, name),
                (round(low, 2), round(high, 2)),
                round(0.1 + 0.8 * float(np.mean(column > 0)), 2),
            )
            for name, low, high, column in zip(
                component_names, lower.tolist(), upper.tolist(), vectors.T, strict=True
            )
        ],
        items=arrows,
        groups=groups,
        contours=contours,
        points=points,
        point_groups=[]
        if sample is None
        else pd.Index([group.name for group in groups]).get_indexer(pd.Index(sample["group"])).tolist(),
        arrow_scale=arrow_scale,
        has_legend=0 < len(groups) <= len(MARKERS),
        legend_title=f"By {wrap_label(context.study.group[0].title, 60)}:" if groups else "",
        watermark=SYNTHETIC_WATERMARK if context.study.is_synthetic else "",
    )


def _build_arrow_labels(context: ReportContext) -> list[str]:
    if len(context.items) <= MAX_WORDED_ARROWS:
        return wrap_labels((context.directional_labels[item] for item in context.items), 34, 3)
    return wrap_labels(map(context.get_short_label, context.items), 33)


def _format_axis_title(context: ReportContext, name: str) -> str:
    proportion = context.get_variance_proportion(name)
    parts = [wrap_label(context.format_component_name(name), 60)]
    if not np.isnan(proportion):
        parts.append(f"{format_percent(proportion)} of variance")
    if context.is_reference_wave_baseline and name in context.unstable_components:
        parts.append("unstable")
    return ", ".join(parts)


def _round_to_list(values: np.ndarray | pd.DataFrame, decimals: int = 3) -> list[Any]:
    return np.nan_to_num(np.asarray(values, float)).round(decimals).tolist()


def _describe_item(context: ReportContext, item: str) -> str:
    label = (
        context.column_labels[item]
        if context.column_labels[item] == item or item in context.category_by_column
        else f"{item}: {context.column_labels[item]}"
    )
    return f"{label}, reversed" if item in context.reverse_coded_items else label


def _get_score_sample(context: ReportContext) -> pd.DataFrame | None:
    """Return the individual scores to draw, which exist only for synthetic data and under `report.points`."""
    sample = context.results.comparison.score_sample if context.results.comparison else None
    return (
        sample
        if sample is None or context.study.report.points or len(sample) <= MAX_SYNTHETIC_POINTS
        else None
    )


def _build_contours(context: ReportContext, component_names: Sequence[str]) -> list[DensityContour]:
    if not context.results.comparison:
        return []
    return [
        DensityContour((component_names.index(x), component_names.index(y)), coverage, vertices)
        for x, y, coverage, vertices in context.results.comparison.density_contours.itertuples(index=False)
        if x in component_names and y in component_names
    ]


def _build_group_ellipses(context: ReportContext, component_names: Sequence[str]) -> list[GroupEllipse]:
    table = context.results.comparison.group_moments if context.results.comparison else None
    if table is None or table.empty:
        return []
    colours, component_count = get_group_colours(context), len(component_names)
    groups = list(table["group"].unique())
    moments = table.set_index(["group", "component", "other"]).reindex(
        pd.MultiIndex.from_product([groups, component_names, component_names])
    )
    means = moments["mean"].to_numpy().reshape(-1, component_count, component_count)[:, :, 0]
    covariances = moments["covariance"].to_numpy().reshape(-1, component_count, component_count)
    return [
        GroupEllipse(name, to_hex(colours[name]), _round_to_list(mean), _round_to_list(covariance))
        for name, mean, covariance in zip(groups, means, covariances, strict=True)
    ]


def _build_supplementary_vectors(
    context: ReportContext, component_names: Sequence[str]
) -> list[LoadingVector]:
    table = (
        context.results.postestimation.supplementary
        if context.study.supplementary and context.results.postestimation
        else None
    )
    if table is None:
        return []
    correlations = (
        context.pivot_table(context.filter_reference_wave(table), "variable", "component", "correlation")
        .reindex(columns=list(component_names))
        .dropna()
    )
    top_variables = correlations.abs().max(axis=1).nlargest(MAX_SUPPLEMENTARY_VARIABLES).index
    return [
        LoadingVector(
            label,
            f"{name}, supplementary",
            _round_to_list(correlations.loc[name].to_numpy()),
            is_supplementary=True,
        )
        for name, label in zip(top_variables, wrap_labels(top_variables, 25, 2), strict=True)
    ]
