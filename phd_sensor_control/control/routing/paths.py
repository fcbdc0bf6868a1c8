"""Routes as (K, 2) arrays of at least two waypoints, and where a robot is on one."""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Array, Pose, distance_to_segments

_CURVE_POINTS = 6
_CORNER = 0.3  # rad between two legs


def milestones(route: Array) -> Array:
    """(K,) Metres along the route to each waypoint."""
    legs = route[1:] - route[:-1]
    return np.concatenate([[0.0], np.hypot(legs[:, 0], legs[:, 1]).cumsum()])


def points_along(route: Array, distances: Array) -> Array:
    """(N, 2) The points at these distances along a route; its end for any beyond it."""
    marks = milestones(route)
    return np.column_stack([np.interp(distances, marks, values) for values in route.T])


def beginning(route: Array, length: float) -> Array:
    """The first metres of a route."""
    return points_along(route, np.minimum(milestones(route), length))


def distance_from(route: Array, pose: Pose) -> float:
    return float(_distances_to_legs(route, pose).min())


def stretch_ahead(route: Array, pose: Pose, length: float) -> Array:
    """The part of the route that begins nearest to the robot, up to this length."""
    marks = milestones(route)
    start = _length_done(route, marks, pose)
    corners = marks[(marks > start) & (marks < start + length)]
    return points_along(route, np.array([start, *corners, start + length]))


def point_along(route: Array, pose: Pose, distance: float) -> tuple[float, float]:
    x, y = stretch_ahead(route, pose, distance)[-1].tolist()
    return x, y


def remainder(route: Array, pose: Pose, tolerance: float) -> Array:
    """What is left of a route for a robot on or near it. It starts at the robot."""
    here, leg = np.array(pose[:2]), int(_distances_to_legs(route, pose).argmin())
    passed = leg + 2 < len(route) and np.hypot(*(route[leg + 1] - here)) < tolerance
    return np.vstack([here, route[leg + 1 + passed :]])


def turn_to(route: Array, pose: Pose) -> float:
    """Radians from the robot's heading to that of a route's first leg."""
    x, y = route[1] - route[0]
    return math.remainder(math.atan2(y, x) - pose.yaw, math.tau)


def lengths_left(route: Array, places: Array) -> Array:
    """Metres from each place (N, 2) to the end of a route, by the end of its nearest leg."""
    corners = distance_to_segments(places.T, route[:-1].T, route[1:].T).argmin(axis=0) + 1
    marks = milestones(route)
    return np.asarray(np.hypot(*(route[corners] - places).T) + marks[-1] - marks[corners])


def curve_at(route: Array, pose: Pose) -> tuple[float, float] | None:
    """The heading and the curvature beside a robot, if the route is a curve with no corners."""
    if len(route) < _CURVE_POINTS:
        return None
    headings, marks = np.unwrap(np.angle(np.diff(route @ [1, 1j]))), milestones(route)
    if np.abs(np.diff(headings)).max() > _CORNER or not np.diff(marks).all():
        return None
    # A chord has the heading that the curve has at its middle.
    middles, done = (marks[:-1] + marks[1:]) / 2, _length_done(route, marks, pose)
    leg = int(np.clip(middles.searchsorted(done) - 1, 0, len(middles) - 2))
    curvature = (headings[leg + 1] - headings[leg]) / (middles[leg + 1] - middles[leg])
    return headings[leg] + curvature * (done - middles[leg]), curvature


def _length_done(route: Array, marks: Array, pose: Pose) -> float:
    leg = int(_distances_to_legs(route, pose).argmin())
    along = route[leg + 1] - route[leg]
    leg_length = np.hypot(*along)
    done = (np.array(pose[:2]) - route[leg]) @ along / (leg_length or 1.0)
    return float(marks[leg] + np.clip(done, 0.0, leg_length))


def _distances_to_legs(route: Array, pose: Pose) -> Array:
    return distance_to_segments(np.array([[pose.x], [pose.y]]), route[:-1].T, route[1:].T)[:, 0]
