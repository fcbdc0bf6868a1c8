"""The things about a robot that the map does not show, as hazards for its routes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...filters.belief import Belief
from ...models.geometry import Array, Pose, distance_to_segments
from ...models.motion import MotionModel
from ...randomness import spaced_indices
from ...settings.planning import PlannerSettings, RobotSettings
from ..decision import Refusal
from .free_space import COMFORT, MARGIN, Hazard
from .paths import points_along
from .teammate import Teammate

_COMFORT = 1.4  # standoffs that a route keeps from targets where there is room
_OVERHANG = 0.18  # m by which feet and bodies reach beyond the shins that a lidar sees
BODY = 0.3  # m from a person's centre to the edge of a robot that squeezes past
_COURSE_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_POINTS_PER_TARGET = 32
LIKELY_ENOUGH = 0.25  # this much of a target's probability is kept away from like a target
_WALKING = 0.2  # m/s
_TRAIL = 1.5  # s for which the returns of a walker in view are remembered
_STOPPING = 0.6  # s
_PARTING = 0.5  # m/s
_CREEP = 0.05  # m/s; a robot that stood would never learn on which side a target is
_CLAIM = 2.0  # s of a robot's route that are its own, which covers a team-mate's late news


def obstacles(points: Array, robot: RobotSettings) -> Hazard:
    least = robot.radius + _OVERHANG + MARGIN
    return Hazard(Refusal.OBSTACLE, points, least, least, least + COMFORT)


def apart_from_walkers(points: Array, belief: Belief) -> Array:
    """The returns (2, N) that are not of a target which has just walked there, and will walk on."""
    walkers = [e for e in belief.estimates if np.hypot(*e.velocity) > _WALKING]
    if not (walkers and points.size):
        return points
    places, velocities = np.transpose([(e.position, e.velocity) for e in walkers], (1, 2, 0))
    gaps = distance_to_segments(points, places, places - _TRAIL * velocities)
    return points[:, gaps.min(axis=0) > BODY + _OVERHANG]


def snags(points: Array, robot: RobotSettings) -> Hazard:
    least = robot.radius + MARGIN
    return Hazard(Refusal.FAILED, points, least, least, least + COMFORT)


def targets(
    belief: Belief,
    motion: MotionModel,
    period: float,
    robot: RobotSettings,
    planner: PlannerSettings,
) -> Hazard:
    """Each estimate's course for one period, and the particles, for a target on a ring."""
    standoff = planner.standoff
    now = np.reshape([e.state for e in belief.estimates], (-1, motion.dimension)).T
    courses = np.hstack([motion.discretise(period * share)[0] @ now for share in _COURSE_SHARES])
    count = round(LIKELY_ENOUGH * _POINTS_PER_TARGET)
    drawn = spaced_indices(belief.weights, round(belief.weights.sum() * _POINTS_PER_TARGET))
    states = np.hstack([belief.states[:, drawn], courses.repeat(count, axis=1)])
    least = min(max(planner.squeeze * standoff, robot.radius + BODY), standoff)
    comfortable = _COMFORT * standoff
    return Hazard(Refusal.TARGET, states[:2], least, standoff, comfortable, count)


class SpeedLimit:
    """The speed from which a robot could stop short of a target, on whichever side that is.

    Ranges say well how near someone is, but may mislead as to where. A miss or two can thin out
    their track, so the limit rises no faster than they could really have drawn away.
    """

    def __init__(self, robot: RobotSettings) -> None:
        self._robot, self._gap, self._time = robot, math.inf, 0.0

    def among(self, belief: Belief, pose: Pose, now: float) -> float:
        robot = self._robot
        gaps = np.hypot(belief.states[0] - pose.x, belief.states[1] - pose.y) - robot.radius - BODY
        (near,) = (gaps < _STOPPING * robot.speed).nonzero()
        near = near[gaps[near].argsort()]
        likely = gaps[near[belief.weights[near].cumsum() > LIKELY_ENOUGH]]
        remembered = self._gap + _PARTING * abs(now - self._time)
        self._gap, self._time = float(likely.min(initial=remembered)), now
        speed = max(self._gap / _STOPPING, _CREEP)
        return speed if speed < robot.speed else math.inf


def claimed_length(robot: RobotSettings) -> float:
    """Metres at the start of a robot's route that others keep off, and that it checks itself."""
    return _CLAIM * robot.speed + 2 * (robot.radius + MARGIN)


def teammates(others: Sequence[Teammate], robot: RobotSettings) -> Hazard:
    least = max(_room_for(other, robot) for other in others)
    marks = np.linspace(0, claimed_length(robot), 2 + int(4 * claimed_length(robot) / least))
    points = np.vstack([points_along(other.path, marks) for other in others])
    return Hazard(Refusal.ROBOT, points.T, least, least, least + COMFORT)


def stray(other: Teammate, robot: RobotSettings) -> Hazard:
    """All the ground that a silent team-mate could have reached."""
    least, place = _room_for(other, robot) + other.stray, np.array(other.pose[:2])[:, None]
    return Hazard(Refusal.ROBOT, place, least, least, least + COMFORT)


def _room_for(other: Teammate, robot: RobotSettings) -> float:
    return robot.radius + (robot.radius if other.radius is None else other.radius) + 3 * MARGIN
