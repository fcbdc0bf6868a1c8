"""The legend and the live score, beside the area."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...models.geometry import Pose
from . import glyphs
from .canvas import Canvas
from .layout import Layout

_WIDTH = 35.0
_GRAPH_TOP, _GRAPH_BOTTOM = 16.0, 38.0
_SHORTEST_GRAPH = 40  # scans
_BELOW_SCORE, _LEGEND_SPACING = 48.0, 4.6


def draw_score(
    canvas: Canvas, layout: Layout, caption: str, errors: Sequence[float], cutoff: float
) -> None:
    at = layout.beside
    canvas.text("score", at(_WIDTH / 2, 9), caption, glyphs.TEXT, 2.6)
    if not errors:
        return
    decimals = 1 if cutoff > 10 else 2
    canvas.text("score", at(_WIDTH / 2, 3), f"OSPA {errors[-1]:.{decimals}f} m", glyphs.TRUTH, 5)
    corner = at(0, _GRAPH_BOTTOM)
    axes = [at(0, _GRAPH_TOP), corner, corner, at(_WIDTH, _GRAPH_BOTTOM)]
    canvas.segments("score", axes, glyphs.EDGE, 0.15)
    canvas.text("score", at(2, _GRAPH_TOP - 2), f"{cutoff:g} m", glyphs.EDGE, 2.2)
    note = f"the last {len(errors)} scans"
    canvas.text("score", at(_WIDTH / 2, _GRAPH_BOTTOM + 2.5), note, glyphs.EDGE, 2.2)
    step = _WIDTH / (max(len(errors), _SHORTEST_GRAPH) - 1)
    scale = (_GRAPH_BOTTOM - _GRAPH_TOP) / cutoff
    graph = np.array([at(k * step, _GRAPH_BOTTOM - scale * e) for k, e in enumerate(errors)])
    canvas.segments("score", glyphs.segments_of(graph), glyphs.ESTIMATE, 0.3)


def draw_backdrop(canvas: Canvas, layout: Layout) -> None:
    """Behind the panel and the captions."""
    left, bottom, right, top = layout.framed
    gap = 1.5 * layout.unit
    beside = glyphs.rectangle(layout.right + gap, bottom, right, top)
    below = glyphs.rectangle(left, bottom, layout.right + gap, layout.bottom - gap)
    canvas.triangles("backdrop", [beside, below], glyphs.BACKDROP)


def draw_legend(
    canvas: Canvas, layout: Layout, is_simulated: bool, has_lidar: bool, has_robot: bool
) -> None:
    unit, rows = canvas.unit, itertools.count()
    top = _BELOW_SCORE if is_simulated else _LEGEND_SPACING

    def row(label: str) -> np.ndarray:
        down = top + _LEGEND_SPACING * next(rows)
        canvas.text("legend", layout.beside(21, down), label, glyphs.TEXT, 2.5)
        return np.array(layout.beside(3, down))

    dash = np.array([(-2.5, 0), (-1.5, 0), (-0.5, 0), (0.5, 0), (1.5, 0), (2.5, 0)]) * unit
    if is_simulated:
        canvas.segments("legend", glyphs.crosses(row("true target"), 0.6 * unit), glyphs.TRUTH, 0.2)
    outline = glyphs.ellipse(row("estimate, 95% ellipse"), np.diag([1.0, 0.3]) * unit**2)
    canvas.line("legend", outline, glyphs.ESTIMATE, 0.25)
    cloud = row("intensity") + np.random.default_rng(0).normal(0, (unit, 0.5 * unit), (30, 2))
    canvas.dots("legend", cloud, [glyphs.PARTICLE] * len(cloud), 0.35)
    canvas.segments("legend", row("detection") + dash[[0, -1]], glyphs.MEASURED, 0.2)
    if is_simulated:
        canvas.segments("legend", row("false detection") + dash, glyphs.CLUTTER, 0.22)
    if has_lidar:
        canvas.dots("legend", row("obstacles in view") + dash, [glyphs.OBSTACLE], 0.5)
        canvas.dots("legend", row("learned background") + dash, [glyphs.BACKGROUND], 0.5)
    if not has_robot:
        return
    colours = glyphs.reward_colours(np.arange(3.0))
    canvas.dots(
        "legend", row("candidates, by reward") + dash[[0, 2, 4]] + (unit / 2, 0), colours, 1.4
    )
    refused = glyphs.crosses(row("refused candidate"), 0.35 * unit)
    canvas.segments("legend", refused, glyphs.REFUSED[0], 0.15)
    canvas.line("legend", glyphs.arc(row("goal and route"), 1.4 * unit), glyphs.GOAL, 0.3)
    robot = glyphs.arrowhead(Pose(*row("robot and its trail")), 2 * unit)
    canvas.triangles("legend", robot, glyphs.ROBOTS[0])
