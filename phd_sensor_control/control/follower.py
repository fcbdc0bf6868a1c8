"""Steering for a robot without Nav2: along the planner's route, and never into what it has seen.

The robot is a circle that drives forwards or turns on the spot, so only what lies ahead can be hit.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..config import Config
from ..models.geometry import Array, Pose, distance_to_segments
from ..settings.planning import PlannerSettings, RobotSettings
from .surroundings import Surroundings

_AIMED = 0.5  # rad; with a larger error the robot turns on the spot, so that it stays on the route
_GAIN = 3.0  # 1/s
_LOOKAHEAD = 0.3  # m along the route; a right angle is cut by about a quarter of this
_ARRIVED = 0.5  # share of the planner's tolerances: the follower must get nearer than it asks
_GAP = 0.15  # m left between the robot and an obstacle ahead
_SIDE_GAP = 0.05  # m left to an obstacle that it passes
_HEADWAY = 1.0  # s of free travel kept in hand, for late scans and people who step in
_BRAKING = 0.5  # m/s^2, which even a heavy indoor base manages
_CREEP = 0.04  # m/s; many bases ignore a lower speed


class Command(NamedTuple):
    linear: float = 0.0
    angular: float = 0.0
    is_blocked: bool = False
    """Whether an obstacle keeps the robot from driving on."""


class Follower:
    """Steers one robot. Tell `surroundings` of each scan, and call `steer` every `period`."""

    def __init__(self, robot: RobotSettings, planner: PlannerSettings, period: float) -> None:
        self._robot, self._planner = robot, planner
        # A gain above one over the period would overshoot.
        self._gain = min(_GAIN, 1 / period)
        self._lookahead = max(_LOOKAHEAD, 2 * robot.speed * period)
        stopping = max(robot.speed * _HEADWAY, robot.speed**2 / (2 * _BRAKING))
        self.surroundings = Surroundings(robot.radius, stopping + _GAP)

    def steer(self, pose: Pose, route: Array, yaw: float) -> Command:
        """Towards the end of a route (K, 2), there to face `yaw`; zeros on arrival."""
        distance = math.dist(pose[:2], route[-1])
        if distance <= _ARRIVED * self._planner.goal_tolerance:
            error = math.remainder(yaw - pose.yaw, math.tau)
            is_facing = abs(error) <= _ARRIVED * self._planner.yaw_tolerance
            return Command() if is_facing else Command(0.0, self._turning(error))
        x, y = point_along(route, pose, self._lookahead)
        error = math.remainder(math.atan2(y - pose.y, x - pose.x) - pose.yaw, math.tau)
        if abs(error) >= _AIMED:
            return Command(0.0, self._turning(error))
        # Slow enough to turn onto the route before it has passed the point that it aims at.
        agile = self._robot.turn_rate * self._lookahead / max(2 * abs(math.sin(error)), 1e-9)
        wanted = min(self._robot.speed, self._gain * distance, agile)
        safe = self._safe_speed(pose)
        linear = min(wanted * (1 - (error / _AIMED) ** 2), safe)
        return Command(linear, self._turning(error), is_blocked=not safe)

    def _turning(self, error: float) -> float:
        return max(-self._robot.turn_rate, min(self._robot.turn_rate, self._gain * error))

    def _safe_speed(self, pose: Pose) -> float:
        room = max(self.surroundings.room_ahead(pose, _SIDE_GAP) - _GAP, 0.0)
        speed = min(room / _HEADWAY, math.sqrt(2 * _BRAKING * room))
        return speed if speed >= _CREEP else 0.0


def distance_from(route: Array, pose: Pose) -> float:
    return float(_distances_to_legs(route, pose).min())


def point_along(route: Array, pose: Pose, distance: float) -> tuple[float, float]:
    """The point of a route (K, 2) that lies this far beyond the one nearest to the robot."""
    leg = int(_distances_to_legs(route, pose).argmin())
    legs = np.diff(route, axis=0)
    lengths = np.hypot(*legs.T)
    marks = np.append(0.0, np.cumsum(lengths))
    done = (np.array(pose[:2]) - route[leg]) @ legs[leg] / (lengths[leg] or 1.0)
    mark = marks[leg] + np.clip(done, 0.0, lengths[leg]) + distance
    return float(np.interp(mark, marks, route[:, 0])), float(np.interp(mark, marks, route[:, 1]))


def _distances_to_legs(route: Array, pose: Pose) -> Array:
    return distance_to_segments(np.array([[pose.x], [pose.y]]), route[:-1].T, route[1:].T)[:, 0]


def steer(pose: Pose, goal: Pose, config: Config, period: float) -> tuple[float, float]:
    """Forward and turning speed along the straight line to a goal."""
    follower = Follower(config.robot, config.planner, period)
    return follower.steer(pose, np.array([pose[:2], goal[:2]]), goal.yaw)[:2]
