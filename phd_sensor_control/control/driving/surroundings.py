"""The obstacles near one robot, as its lidars and sonars last saw them.

A point is forgotten only once a working beam has passed through its place. So what slips out of a
limited view, into the gap between two sonars or inside the minimum range still stops the robot.
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Pose
from ...sensing.coverage import Coverage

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
        self._points, self._times = np.zeros((2, 0)), np.zeros(0)

    def see(self, coverage: Coverage, robot: Pose) -> None:
        depths, ranges = coverage.beams_at(self._points)
        # Many drivers also say "no return" of something that is too near to measure.
        is_measurable = (depths < np.inf) | (ranges > coverage.min_range + STRIDE)
        is_gone = (depths > 0) & (ranges < depths + _SURFACE) & is_measurable
        # No sensor would ever look under the robot again.
        is_gone |= np.hypot(self._points[0] - robot.x, self._points[1] - robot.y) < self._radius
        # After a clock has jumped back, the old points are those of the future.
        is_old = np.abs(coverage.time - self._times) > _PERSISTENCE
        # A cone's depth allows for missed echoes already, and a turning cone is soon past.
        stays = ~(is_gone & (is_old | (coverage.is_cone & (ranges < depths - _ECHO_ERROR))))
        points = np.hstack([coverage.obstacles, self._points[:, stays]])
        times = np.append(np.full(coverage.obstacles.shape[1], coverage.time), self._times[stays])
        near = np.flatnonzero(np.hypot(points[0] - robot.x, points[1] - robot.y) < self._reach)
        cells = np.floor(points[:, near] / _CELL)
        kept = near[np.unique(cells[0] + 1j * cells[1], return_index=True)[1]]
        self._points, self._times = points[:, kept], times[kept]

    def clearance(self, robot: Pose) -> float:
        """From the robot's edge to the nearest point."""
        distances = np.hypot(self._points[0] - robot.x, self._points[1] - robot.y)
        return float(distances.min(initial=math.inf)) - self._radius

    def room_ahead(self, robot: Pose, side_gap: float) -> float:
        """How far the robot can drive straight on before it touches a point, or nearly does."""
        x, y = self._points - np.array([[robot.x], [robot.y]])
        cos, sin = math.cos(robot.yaw), math.sin(robot.yaw)
        ahead, aside = cos * x + sin * y, np.abs(cos * y - sin * x)
        # A robot that is too near something already may still drive along it.
        width = self._radius + np.clip(self.clearance(robot) - _CELL, 0.0, side_gap)
        in_the_way = (ahead > 0) & (aside < width)
        front = np.sqrt(np.maximum(self._radius**2 - aside[in_the_way] ** 2, 0.0))
        return float((ahead[in_the_way] - front).min(initial=math.inf))
