"""The obstacles near one robot, as its lidars and sonars last saw them.

A point is forgotten only once a sensor has looked at its place again. So what slips out of a
limited view, into the gap between two sonars or inside the minimum range still stops the robot.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..models.geometry import Array, Pose, wrap_angle
from ..settings.sensing import SensorSettings

_PERSISTENCE = 0.5  # s for which a point outlives looks that miss it, as a sonar's often do
_CELL = 0.02  # m; one point is kept in each square of this size
_BLIND_APPROACH = 2.5  # m; a 15 degree cone loses the edge of the robot's path this far off


class Surroundings:
    def __init__(self, radius: float, stopping_distance: float) -> None:
        self._radius = radius
        self._reach = radius + stopping_distance + _BLIND_APPROACH
        self.clear()

    def clear(self) -> None:
        self._points, self._times = np.zeros((2, 0)), np.zeros(0)

    def see(self, points: Array, time: float, robot: Pose) -> None:
        """Take in one scan's returns (2, N), in the map frame."""
        times = np.append(np.full(points.shape[1], time), self._times)
        points = np.hstack([points, self._points])
        distances = np.hypot(points[0] - robot.x, points[1] - robot.y)
        # No sensor would ever look under the robot again.
        is_under = (distances < self._radius) & (times < time - _PERSISTENCE)
        near = np.flatnonzero((distances < self._reach) & ~is_under)
        cells = np.floor(points[:, near] / _CELL)
        kept = near[np.unique(cells[0] + 1j * cells[1], return_index=True)[1]]
        self._points, self._times = points[:, kept], times[kept]

    def look(self, sensor: SensorSettings, pose: Pose, time: float) -> None:
        """A sensor has scanned from this pose: forget the old points that it would have seen."""
        # After a clock has jumped back, the old points are those of the future.
        is_old = np.abs(time - self._times) > _PERSISTENCE
        kept = ~(is_old & in_view(sensor, pose, self._points))
        self._points, self._times = self._points[:, kept], self._times[kept]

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


def in_view(sensor: SensorSettings, pose: Pose, points: Array) -> Array:
    x, y = points[0] - pose.x, points[1] - pose.y
    distances, bearings = np.hypot(x, y), wrap_angle(np.arctan2(y, x) - pose.yaw)
    in_cone = np.abs(bearings) <= sensor.field_of_view / 2
    return in_cone & (distances >= sensor.min_range) & (distances <= sensor.max_range)


def with_measured_views(
    sensors: Mapping[str, SensorSettings], learned: Mapping[str, Mapping[str, float]]
) -> dict[str, SensorSettings]:
    """A lidar's sweeps may cover less than its settings say, which by default is a full turn."""
    widths = {name: values.get("field_of_view") for name, values in learned.items()}
    return {
        name: replace(sensor, field_of_view=widths.get(name) or sensor.field_of_view)
        for name, sensor in sensors.items()
    }
