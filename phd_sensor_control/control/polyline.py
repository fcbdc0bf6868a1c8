"""Where a robot is on a route, which is an array (K, 2) of at least two points."""

from __future__ import annotations

import numpy as np

from ..models.geometry import Array, Pose, distance_to_segments


def distance_from(route: Array, pose: Pose) -> float:
    return float(_distances_to_legs(route, pose).min())


def stretch_ahead(route: Array, pose: Pose, length: float) -> Array:
    """The part of the route that begins nearest to the robot, up to this length."""
    leg = int(_distances_to_legs(route, pose).argmin())
    legs = np.diff(route, axis=0)
    lengths = np.hypot(*legs.T)
    marks = np.append(0.0, np.cumsum(lengths))
    done = (np.array(pose[:2]) - route[leg]) @ legs[leg] / (lengths[leg] or 1.0)
    start = marks[leg] + np.clip(done, 0.0, lengths[leg])
    kept = [start, *marks[(marks > start) & (marks < start + length)], start + length]
    return np.column_stack([np.interp(kept, marks, column) for column in route.T])


def point_along(route: Array, pose: Pose, distance: float) -> tuple[float, float]:
    x, y = stretch_ahead(route, pose, distance)[-1].tolist()
    return x, y


def _distances_to_legs(route: Array, pose: Pose) -> Array:
    return distance_to_segments(np.array([[pose.x], [pose.y]]), route[:-1].T, route[1:].T)[:, 0]
