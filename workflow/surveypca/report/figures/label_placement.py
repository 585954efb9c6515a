"""Greedy placement of point labels without overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surveypca.report.figures.figure import get_text_renderer
from surveypca.report.figures.layout import MUTED_COLOUR

ANGLES = np.radians(np.arange(0, 360, 15))
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
SQUARE_PERIMETER = DIRECTIONS / np.abs(DIRECTIONS).max(axis=1, keepdims=True)
LABEL_STYLE: dict[str, Any] = {"size": 8, "ha": "center", "va": "center", "zorder": 9, "linespacing": 1.05}
LABEL_STYLE |= {"bbox": {"facecolor": "white", "alpha": 0.8, "lw": 0, "pad": 0.8}, "gid": "label"}
COLLISION_COST = 1_000  # exceeds the cost of any free position
KEY_OFFSET = 0.55  # inches below the plot
DISTANCES = np.array([0.04, 0.1, 0.2, 0.35, 0.5, 0.7, 0.95, 1.25, 1.6])  # inches


def draw_point_labels(
    ax: Axes, points: np.ndarray, texts: Sequence[str], colours: Sequence[str], obstacle_points: np.ndarray
) -> None:
    """Draw each of `texts` at the free position nearest its point.

    Positions that point away from the origin and avoid `obstacle_points` are preferred. Earlier labels have
    priority. A label with no free position is replaced by a number, and listed in a key below the plot.
    """
    figure = ax.get_figure(root=True)
    assert figure
    renderer = get_text_renderer(figure.dpi)
    to_inches = ax.transData + figure.dpi_scale_trans.inverted()
    axes_bounds = ax.bbox.get_points() / figure.dpi
    anchors = to_inches.transform(points)
    obstacles = to_inches.transform(obstacle_points)
    origin = to_inches.transform([0, 0])
    # Each row is a box's centre x and y, half-width and half-height.
    occupied_boxes = np.column_stack([anchors, np.full_like(anchors, 0.02)])
    key_entries: list[str] = []
    for index, (anchor, label, colour) in enumerate(zip(anchors, texts, colours, strict=True)):
        text = ax.text(0, 0, "", color=colour, **LABEL_STYLE)
        outward_direction = (anchor - origin) / max(float(np.linalg.norm(anchor - origin)), 1e-9)
        for displayed_text in (label, str(len(key_entries) + 1)):
            text.set_text(displayed_text)
            half_size = np.array(text.get_window_extent(renderer).size) / figure.dpi / 2 + 0.025
            candidates = (
                anchor + half_size * SQUARE_PERIMETER + DISTANCES[:, None, None] * DIRECTIONS
            ).reshape(-1, 2)
            cost = (DISTANCES[:, None] + 0.2 * (1 - DIRECTIONS @ outward_direction)).ravel()
            cost += 0.12 * (np.abs(candidates[:, None] - obstacles) < half_size).all(axis=2).sum(axis=1)
            # A label that is nearer to another point than to its own would be read as that point's.
            gaps = np.linalg.norm(np.maximum(np.abs(candidates[:, None] - anchors) - half_size, 0), axis=2)
            cost += 0.25 * (gaps.min(axis=1) < gaps[:, index] - 0.01)
            overlaps = np.abs(candidates[:, None] - occupied_boxes[:, :2]) < half_size + occupied_boxes[:, 2:]
            is_outside = (candidates - half_size < axes_bounds[0]) | (candidates + half_size > axes_bounds[1])
            cost += COLLISION_COST * (overlaps.all(axis=2).sum(axis=1) + is_outside.any(axis=1))
            if cost.min() < COLLISION_COST:
                break
        if displayed_text != label:
            key_entries.append(f"{displayed_text}  {' '.join(label.splitlines())}")
        position = candidates[cost.argmin()]
        text.set_multialignment("left" if position[0] > anchor[0] else "right")
        text.set_position(tuple(to_inches.inverted().transform(position)))
        occupied_boxes = np.vstack([occupied_boxes, [*position, *half_size]])
        nearest_box_point = np.clip(anchor, position - half_size, position + half_size)
        if np.linalg.norm(nearest_box_point - anchor) > 0.05:
            x, y = to_inches.inverted().transform([anchor, nearest_box_point]).T
            ax.plot(x, y, color=MUTED_COLOUR, lw=0.5, zorder=8)
    if key_entries:
        figure.text(0, -KEY_OFFSET / figure.get_figheight(), "\n".join(key_entries), size=8, va="top")
