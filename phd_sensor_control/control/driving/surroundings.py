"""The obstacles near one robot, as its lidars and sonars last saw them.

A point is forgotten only once a working beam has passed through its place. So what slips out of a
limited view, into the gap between two sonars or inside the minimum range still stops the robot.
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Array, Pose
from ...sensing.coverage import Coverage
from ..seen_points import SeenPoints

_PERSISTENCE = 0.5  # s for which a point outlives looks that miss it
_CELL = 0.02  # m; one point is kept in each square of this size
_SURFACE = 0.3  # m; a point this little behind a return belongs to the same thing
_ECHO_ERROR = 0.1  # m
STRIDE = 0.15  # m that someone may come nearer between two scans


class Surroundings:
    def __init__(self, radius: float, reach: float) -> None:
        """It keeps what lies within `reach` metres."""
        self._radius, self._reach = radius, reach
        self.clear()

    def clear(self) -> None:
        self._seen = SeenPoints(_CELL)

    def see(self, coverage: Coverage, robot: Pose) -> None:
        seen, new = self._seen, coverage.obstacles
        depths, ranges = coverage.beams_at(seen.points)
        distances = _distances(seen.points, robot)
        # Many drivers also say "no return" of something that is too near to measure.
        is_measurable = (depths < np.inf) | (ranges > coverage.min_range + STRIDE)
        is_gone = (depths > 0) & (ranges < depths + _SURFACE) & is_measurable
        # No sensor would ever look under the robot again.
        is_gone |= distances < self._radius
        is_old = seen.ages(coverage.time) > _PERSISTENCE
        # A cone's depth allows for missed echoes already, and a turning cone is soon past.
        stays = ~(is_gone & (is_old | (coverage.is_cone & (ranges < depths - _ECHO_ERROR))))
        seen.keep(stays & (distances < self._reach))
        seen.add(new[:, _distances(new, robot) < self._reach], coverage.time)

    def clearance(self, robot: Pose) -> float:
        """From the robot's edge to the nearest point."""
        return float(_distances(self._seen.points, robot).min(initial=math.inf)) - self._radius

    def room_ahead(self, robot: Pose, side_gap: float) -> float:
        """How far the robot can drive straight on before it touches a point, or nearly does."""
        x, y = self._seen.points - np.array([[robot.x], [robot.y]])
        cos, sin = math.cos(robot.yaw), math.sin(robot.yaw)
        ahead, aside = cos * x + sin * y, np.abs(cos * y - sin * x)
        # A robot that is too near something already may still drive along it.
        width = self._radius + np.clip(self.clearance(robot) - _CELL, 0.0, side_gap)
        in_the_way = (ahead > 0) & (aside < width)
        front = np.sqrt(np.maximum(self._radius**2 - aside[in_the_way] ** 2, 0.0))
        return float((ahead[in_the_way] - front).min(initial=math.inf))


def _distances(points: Array, robot: Pose) -> Array:
    return np.hypot(points[0] - robot.x, points[1] - robot.y)
