"""Steering for a robot without Nav2: along the planner's route, and never into what it has seen.

The robot is a circle that drives forwards or turns on the spot, so only what lies ahead can be hit.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..models.geometry import Array, Pose, distance_to_segments
from ..settings.planning import PlannerSettings, RobotSettings
from .paths import stretch_ahead
from .surroundings import Surroundings

_AIMED = 0.5  # rad; with a larger error the robot turns on the spot, so that it stays on the route
_GAIN = 3.0  # 1/s
_LOOKAHEADS = (0.4, 0.2, 0.1)  # m along the route to the point that it aims at
_CORNER_CUT = 0.03  # m; routes through a narrow door leave little more
_ARRIVED = 0.5  # share of the planner's tolerances: the follower must get nearer than it asks
_GAP = 0.25  # m left to an obstacle ahead; feet reach 0.18 m beyond the shins that a lidar sees
_SIDE_GAP = 0.05  # m left to an obstacle that it passes
_HEADWAY = 1.0  # s of free travel kept in hand, for late scans and people who step in
_BRUSHING = 0.15  # m/s, at which it passes something that it almost touches
_REACTION = 0.5  # s in which it may cover the gap to something beside it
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
        self._lookaheads = [max(length, 1.5 * robot.speed * period) for length in _LOOKAHEADS]
        stopping = max(robot.speed * _HEADWAY, robot.speed**2 / (2 * _BRAKING))
        self.surroundings = Surroundings(robot.radius, stopping + _GAP)

    def steer(self, pose: Pose, route: Array, yaw: float) -> Command:
        """Towards the end of a route (K, 2), there to face `yaw`; zeros on arrival."""
        distance = math.dist(pose[:2], route[-1])
        if distance <= _ARRIVED * self._planner.goal_tolerance:
            error = math.remainder(yaw - pose.yaw, math.tau)
            is_facing = abs(error) <= _ARRIVED * self._planner.yaw_tolerance
            return Command() if is_facing else Command(0.0, self._turning(error))
        x, y = self._aim(pose, route)
        reach = math.dist(pose[:2], (x, y))
        error = math.remainder(math.atan2(y - pose.y, x - pose.x) - pose.yaw, math.tau)
        if abs(error) >= _AIMED:
            return Command(0.0, self._turning(error))
        # Slow enough to turn onto the route before it has passed the point that it aims at.
        agile = self._robot.turn_rate * reach / max(2 * abs(math.sin(error)), 1e-9)
        wanted = min(self._robot.speed, self._gain * distance, agile)
        safe = self._safe_speed(pose, reach)
        linear = min(wanted * (1 - (error / _AIMED) ** 2), safe)
        return Command(linear, self._turning(error), is_blocked=not safe)

    def _turning(self, error: float) -> float:
        return max(-self._robot.turn_rate, min(self._robot.turn_rate, self._gain * error))

    def _aim(self, pose: Pose, route: Array) -> Array:
        """The furthest point ahead that it can head for without cutting a corner."""
        for length in self._lookaheads:
            stretch = stretch_ahead(route, pose, length)
            cuts = distance_to_segments(stretch.T, stretch[:1].T, stretch[-1:].T)
            if cuts.max() <= _CORNER_CUT:
                break
        return stretch[-1]

    def _safe_speed(self, pose: Pose, reach: float) -> float:
        room = self.surroundings.room_ahead(pose, _SIDE_GAP)
        # Where the route turns or ends short of an obstacle, it was planned to come that near.
        turns_away = reach < min(room, 0.75 * self._lookaheads[0])
        room = max(room - (_SIDE_GAP if turns_away else _GAP), 0.0)
        passing = _BRUSHING + max(self.surroundings.clearance(pose), 0.0) / _REACTION
        speed = min(room / _HEADWAY, math.sqrt(2 * _BRAKING * room), passing)
        return speed if speed >= _CREEP else 0.0
