"""The colours and outlines of things in the view. Points are rows of x, y."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ...models.geometry import TAU, Array, Pose
from ...simulation.shapes import Shapes

BACKDROP = (10 / 255, 13 / 255, 19 / 255, 1.0)  # as the views' background
FLOOR = (0.06, 0.08, 0.12, 1.0)
EDGE = (0.42, 0.48, 0.58, 1.0)
WALL = (0.72, 0.76, 0.83, 1.0)
FURNITURE = (0.50, 0.38, 0.27, 1.0)
TABLE_TOP = (0.22, 0.18, 0.15, 1.0)
TEXT = (0.80, 0.84, 0.90, 1.0)
PARTICLE = (0.25, 0.85, 1.0, 1.0)
ESTIMATE = (1.0, 0.72, 0.15, 1.0)
TRUTH = (1.0, 1.0, 1.0, 1.0)
MEASURED = (0.35, 0.85, 0.50, 0.75)
ANCHOR = (0.35, 0.85, 0.50, 1.0)
CLUTTER = (1.0, 0.33, 0.33, 0.9)
GOAL = (1.0, 0.45, 0.85, 1.0)
BACKGROUND = (0.35, 0.47, 0.75, 1.0)
OBSTACLE = (1.0, 0.55, 0.4, 1.0)
REFUSED = (
    (0.62, 0.66, 0.72, 1.0),
    (0.95, 0.45, 0.40, 1.0),
    (0.45, 0.80, 0.80, 1.0),
    (0.75, 0.80, 0.35, 1.0),
    (0.80, 0.60, 0.90, 1.0),
)
ROBOTS = ((0.45, 0.62, 1.0, 1.0), (0.75, 0.55, 1.0, 1.0), (0.4, 0.95, 0.85, 1.0))

_REWARDS = np.array([(0.42, 0.28, 0.72, 1.0), (0.85, 0.30, 0.40, 1.0), (1.0, 0.95, 0.45, 1.0)])
_SIGMAS_95 = math.sqrt(-2 * math.log(0.05))


def reward_colours(rewards: Array) -> list[list[float]]:
    """From violet for the lowest to yellow for the highest."""
    shares = (rewards - rewards.min()) / (np.ptp(rewards) or 1.0)
    stops = np.linspace(0, 1, len(_REWARDS))
    return list(np.transpose([np.interp(shares, stops, part) for part in _REWARDS.T]).tolist())


def arc(
    centre: ArrayLike, radius: float, heading: float = 0.0, width: float = TAU, sides: int = 24
) -> Array:
    angles = heading + np.linspace(-width / 2, width / 2, sides + 1)
    return np.asarray(radius * np.stack([np.cos(angles), np.sin(angles)], axis=1) + centre)


def ellipse(centre: ArrayLike, covariance: Array) -> Array:
    """The outline that holds 95% of a Gaussian."""
    variances, axes = np.linalg.eigh(covariance)
    stretch = axes * _SIGMAS_95 * np.sqrt(np.maximum(variances, 0.0))
    return np.asarray(np.asarray(centre) + arc((0, 0), 1.0, sides=64) @ stretch.T)


def crosses(centres: ArrayLike, size: float) -> Array:
    """Ends of segments."""
    arms = size * np.array([(-1, -1), (1, 1), (-1, 1), (1, -1)])
    return np.asarray(np.reshape(centres, (-1, 1, 2)) + arms)


def arrowhead(pose: Pose, size: float) -> Array:
    """Corners of two triangles."""
    outline = np.array([1, -0.8 + 0.75j, -0.35, 1, -0.35, -0.8 - 0.75j])
    corners = complex(pose.x, pose.y) + size * outline * np.exp(1j * pose.yaw)
    return np.stack([corners.real, corners.imag], axis=1)


def rectangle(left: float, bottom: float, right: float, top: float) -> Array:
    """Corners of two triangles."""
    return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])[
        [0, 1, 2, 0, 2, 3]
    ]


def filled(shapes: Shapes) -> Array:
    """Corners of the triangles that cover them."""
    x, y, length, width, yaw = shapes.boxes.T[:, :, None]
    along, across = rectangle(-0.5, -0.5, 0.5, 0.5).T
    boxes = x + 1j * y + (length * along + 1j * width * across) * np.exp(1j * yaw)
    x, y, radius = shapes.discs.T[:, :, None]
    rim = np.exp(1j * np.linspace(0, TAU, 13))
    discs = x + 1j * y + radius * np.column_stack([0 * rim[1:], rim[:-1], rim[1:]]).ravel()
    corners = np.append(boxes, discs)
    return np.column_stack([corners.real, corners.imag])


def segments_of(line: Array) -> Array:
    """Ends (S, 2, 2) of a line's segments."""
    return np.stack([line[:-1], line[1:]], axis=1)
