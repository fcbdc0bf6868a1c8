"""Routes as (K, 2) arrays of waypoints."""

from __future__ import annotations

import numpy as np

from ..models.geometry import Array, Pose, distance_to_segments


def milestones(route: Array) -> Array:
    """(K,) Metres along the route to each waypoint."""
    return np.append(0.0, np.hypot(*np.diff(route, axis=0).T).cumsum())


def points_along(route: Array, distances: Array) -> Array:
    """(N, 2) The points at these distances along a route; its end for any beyond it."""
    marks = milestones(route)
    return np.column_stack([np.interp(distances, marks, values) for values in route.T])


def beginning(route: Array, length: float) -> Array:
    """The first metres of a route."""
    return points_along(route, np.minimum(milestones(route), length))


def remainder(route: Array, pose: Pose, tolerance: float) -> Array:
    """What is left of a route for a robot on or near it. It starts at the robot."""
    here = np.array(pose[:2])
    leg = int(distance_to_segments(here[:, None], route[:-1].T, route[1:].T).argmin())
    passed = leg + 2 < len(route) and np.hypot(*(route[leg + 1] - here)) < tolerance
    return np.vstack([here, route[leg + 1 + passed :]])
