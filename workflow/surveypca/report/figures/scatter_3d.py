"""A 3D scatter plot of three items, with the principal axes and the plane of PC1 and PC2."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from surveypca.report.context import ReportContext
from surveypca.report.figures.figure import TightFigure
from surveypca.report.figures.layout import (
    BLUE,
    MUTED_COLOUR,
    RED,
    TEXT_COLOUR,
    CaptionedFigure,
    FigureBuilder,
    wrap_label,
)

AXIS_LENGTH_SDS = 2  # in each direction from the origin
MAX_PROJECTED_POINTS = 100  # up to this count, a line joins each point to its projection on the plane


def get_figure_builders(context: ReportContext) -> dict[str, FigureBuilder]:
    return {"space": plot_scatter_3d}


def plot_scatter_3d(context: ReportContext) -> CaptionedFigure | None:
    figure_data = context.results.figure_data
    if not context.is_pca or figure_data is None or figure_data.principal_axes is None:
        return None
    directions = figure_data.principal_axes.to_numpy()
    component_sds = np.sqrt(
        np.maximum(context.filter_reference_wave(context.results.fit.eigenvalues)["eigenvalue"].to_numpy(), 0)
    )
    points = np.empty((0, 3)) if figure_data.points_3d is None else figure_data.points_3d.to_numpy()
    figure = TightFigure(figsize=(5.6, 5))
    ax: Any = figure.add_axes((0, 0, 1, 1), projection="3d", computed_zorder=False)
    grid_coordinates = np.outer(component_sds[:2], np.linspace(-AXIS_LENGTH_SDS, AXIS_LENGTH_SDS, 5))
    plane = np.stack(np.meshgrid(*grid_coordinates), axis=-1) @ directions[:2]
    ax.plot_surface(
        *np.moveaxis(plane, -1, 0), color=BLUE, alpha=0.12, shade=False, edgecolor="#0072B244", lw=0.4
    )
    axis_limit = max(np.abs(plane).max(), np.abs(points).max(initial=0))
    for number, (direction, component_sd) in enumerate(zip(directions, component_sds, strict=True), 1):
        ax.plot(
            *np.outer(direction, [-AXIS_LENGTH_SDS * component_sd, AXIS_LENGTH_SDS * component_sd]),
            color=RED,
            lw=2,
        )
        label_position = direction * (AXIS_LENGTH_SDS * component_sd + 0.22 * axis_limit)
        ax.text(*label_position, f"PC{number}", color=RED, weight="bold", ha="center", va="center")
    if len(points):
        _draw_points(ax, points, directions)
    units = "centred" if context.model.matrix == "covariance" else "standardised"
    for axis, item in zip("xyz", context.items, strict=True):
        ax.set(
            **{
                f"{axis}lim": (-axis_limit, axis_limit),
                f"{axis}label": f"{wrap_label(context.get_short_label(item), 26)}, {units}",
            }
        )
        getattr(ax, f"{axis}axis").set_major_locator(MaxNLocator(4, integer=True))
    ax.view_init(*_choose_view_angles(directions))
    ax.set_box_aspect((1, 1, 1), zoom=0.86)
    caption = (
        f"The three items as the edges of a box. Each orange line is a component, drawn {AXIS_LENGTH_SDS} "
        f"SDs each way, "
        "so its length shows how far the points spread along it. The blue sheet is the plane of PC1 and PC2, "
        "which the biplot shows face on, and PC3 is the distance from it."
    )
    if not len(points):
        caption += " Real respondents are not drawn one by one."
    elif len(points) <= MAX_PROJECTED_POINTS:
        caption += " A grey line joins each point to the plane, and the first point is ringed."
    return CaptionedFigure(
        figure, caption, "Three-dimensional view of the three items, with the fitted plane.", ["loadings"]
    )


def _draw_points(ax: Any, points: np.ndarray, directions: np.ndarray) -> None:
    is_small_sample = len(points) <= MAX_PROJECTED_POINTS
    ax.scatter(
        *points.T,
        s=16 if is_small_sample else 6,
        color=TEXT_COLOUR,
        depthshade=False,
        lw=0,
        rasterized=not is_small_sample,
    )
    if is_small_sample:
        projections = points @ directions[:2].T @ directions[:2]
        nan_separators = np.full_like(points, np.nan)
        ax.plot(
            *np.stack([points, projections, nan_separators], axis=1).reshape(-1, 3).T,
            color=MUTED_COLOUR,
            lw=0.6,
        )
        ax.plot(*points[:1].T, "o", ms=10, mfc="none", mec=TEXT_COLOUR, mew=1.2)


def _choose_view_angles(directions: np.ndarray) -> tuple[float, float]:
    """Return an (elevation, azimuth) that shows the plane obliquely, with no principal axis occluded."""
    views = [
        (elevation, azimuth)
        for elevation in (15, 25, 35)
        for azimuth in range(-170, 180, 10)
        if 15 < azimuth % 90 < 75
    ]
    elevations, azimuths = np.radians(views).T
    axis_cosines = (
        np.column_stack(
            [np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)]
        )
        @ directions.T
    )
    return views[int(np.square(np.abs(axis_cosines) - [0.45, 0.75, 0.48]).sum(axis=1).argmin())]
