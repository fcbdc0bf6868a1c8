"""Steering for a robot without Nav2: along the straight line that the planner found clear."""

from __future__ import annotations

import math

from ..config import Config
from ..models.geometry import Pose

_AIMED = 0.15
"""Radians. With a larger error the robot turns on the spot, so that it stays on the line."""
_GAIN = 3.0
_ARRIVED = 0.5
"""Share of the planner's tolerances: the follower must get nearer than the planner asks."""


def steer(pose: Pose, goal: Pose, config: Config, period: float) -> tuple[float, float]:
    """Forward and turning speed for the next `period` seconds; zeros on arrival."""
    robot, planner = config.robot, config.planner
    distance = pose.distance_to(goal)
    travelling = distance > _ARRIVED * planner.goal_tolerance
    heading = math.atan2(goal.y - pose.y, goal.x - pose.x) if travelling else goal.yaw
    error = math.remainder(heading - pose.yaw, math.tau)
    if not travelling and abs(error) <= _ARRIVED * planner.yaw_tolerance:
        return 0.0, 0.0
    # A gain above one over the period would overshoot.
    gain = min(_GAIN, 1 / period)
    angular = max(-robot.turn_rate, min(robot.turn_rate, gain * error))
    aimed = travelling and abs(error) < _AIMED
    return (min(robot.speed, gain * distance) if aimed else 0.0), angular
