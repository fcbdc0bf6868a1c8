"""Where lidars and sonars have had returns. The planner goes round these, and the follower stops.

A point is forgotten only once a working beam has passed through its place. So what slips out of a
limited view, into the gap between two sonars or inside the minimum range is still in the way.
"""

from __future__ import annotations

import math

import numpy as np

from ..models.geometry import Array, Pose
from ..sensing.coverage import Coverage

STRIDE = 0.15  # m that someone may come nearer between two scans
_PERSISTENCE = 0.5  # s for which a point outlives looks that miss it
_OVERRULED = 5.0  # s for which it outlives another sensor's, whose beams may pass above it
_SURFACE = 0.3  # m; a point this little behind a return belongs to the same thing
_ECHO_ERROR = 0.1  # m
_STAY = 1.0  # s between two returns from one place, which is longer than a walker's foot stays
_GLIMPSE = 3.0  # s for which a lidar's return counts if nothing was seen to stay there
_MEMORY = 600.0  # s; then a doorway that was blocked is worth another try
_MOST_POINTS = 20_000


class Obstacles:
    def __init__(self, radius: float, cell: float, reach: float = math.inf) -> None:
        """For a robot of this radius. It keeps a point in each square cell within `reach`."""
        self._radius, self._cell, self._reach = radius, cell, reach
        self._numbers: dict[str, int] = {}
        """Of the sensors, by name."""
        self.clear()

    def clear(self) -> None:
        self._points, self._first_seen, self._last_seen = np.zeros((2, 0)), np.zeros(0), np.zeros(0)
        self._sensors, self._time = np.zeros(0, dtype=int), 0.0

    def see(self, coverage: Coverage, robot: Pose) -> None:
        new, self._time = coverage.obstacles, coverage.time
        sensor = self._numbers.setdefault(coverage.sensor, len(self._numbers))
        now = np.full(new.shape[1], coverage.time)
        stays = np.append(np.ones(len(now), dtype=bool), ~self._are_gone(coverage, robot))
        points, last_seen = np.hstack([new, self._points]), np.append(now, self._last_seen)
        # A sonar's echoes seldom come from the same place again, so each counts as having stayed.
        earlier = np.where(self._ages < _MEMORY, self._first_seen, self._time)
        first_seen = np.append(now - _MEMORY * coverage.is_cone, earlier)
        sensors = np.append(np.full(len(now), sensor), self._sensors)
        x, y = np.floor(points / self._cell)
        _, newest, cells = np.unique(x + 1j * y, return_index=True, return_inverse=True)
        np.minimum.at(first_seen, newest[cells], first_seen.copy())
        stays &= _distances(points, robot) < self._reach
        kept = np.sort(newest[stays[newest]])[:_MOST_POINTS]
        self._points, self._first_seen = points[:, kept], first_seen[kept]
        self._last_seen, self._sensors = last_seen[kept], sensors[kept]

    @property
    def lasting(self) -> Array:
        """(2, N) Without the trail of a walker who has gone out of sight, or very old points."""
        has_stayed = self._last_seen - self._first_seen > _STAY
        return self._points[:, self._ages < np.where(has_stayed, _MEMORY, _GLIMPSE)]

    def clearance(self, robot: Pose) -> float:
        """From the robot's edge to the nearest point."""
        return float(_distances(self._points, robot).min(initial=math.inf)) - self._radius

    def room_ahead(self, robot: Pose, side_gap: float) -> float:
        """How far the robot can drive straight on before it touches a point, or nearly does."""
        x, y = self._points - np.array([[robot.x], [robot.y]])
        cos, sin = math.cos(robot.yaw), math.sin(robot.yaw)
        ahead, aside = cos * x + sin * y, np.abs(cos * y - sin * x)
        # A robot that is too near something already may still drive along it.
        width = self._radius + np.clip(self.clearance(robot) - self._cell, 0.0, side_gap)
        in_the_way = (ahead > 0) & (aside < width)
        front = np.sqrt(np.maximum(self._radius**2 - aside[in_the_way] ** 2, 0.0))
        return float((ahead[in_the_way] - front).min(initial=math.inf))

    @property
    def _ages(self) -> Array:
        """After a clock has jumped back, the old points are those of the future."""
        return np.abs(self._time - self._last_seen)

    def _are_gone(self, coverage: Coverage, robot: Pose) -> Array:
        depths, ranges = coverage.beams_at(self._points)
        # Many drivers also say "no return" of something that is too near to measure.
        is_measurable = (depths < np.inf) | (ranges > coverage.min_range + STRIDE)
        is_empty = (depths > 0) & (ranges < depths + _SURFACE) & is_measurable
        # No sensor would ever look under the robot again.
        is_empty |= _distances(self._points, robot) < self._radius
        # A cone's depth allows for missed echoes already, and a turning cone is soon past.
        is_passed = coverage.is_cone & (ranges < depths - _ECHO_ERROR)
        is_own, ages = self._sensors == self._numbers[coverage.sensor], self._ages
        is_due = np.where(is_own, (ages > _PERSISTENCE) | is_passed, ages > _OVERRULED)
        return np.asarray(is_empty & is_due)


def _distances(points: Array, robot: Pose) -> Array:
    return np.hypot(points[0] - robot.x, points[1] - robot.y)
