"""The ways that a robot can drive in the next few seconds, as poses at equal steps of time."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array, Pose, wrap_angle
from ...settings.planning import RobotSettings
from ..routing.paths import milestones, points_along, turn_to

LOOKS = 6
"""Along an arc. Each stands for all the scans since the one before."""
_STEPS_A_LOOK = 3
_LEGS = 3
_LEG_TURN = 1.5  # rad that a leg turns at most
_SHORTEST_LEG = 1.0  # s
_SPEEDS = (1.0, 0.8, 0.55, 0.3)
"""Shares of the top speed."""
_PIVOTS = np.radians([-135, -90, -45, 45, 90, 135, 180])


class Paths(NamedTuple):
    poses: Array
    """(C, T, 3) The first of each is the robot's own."""
    speeds: Array
    """(C,)"""

    @property
    def looks(self) -> Array:
        """(C, LOOKS, 3)"""
        return self.poses[:, _STEPS_A_LOOK::_STEPS_A_LOOK]

    @property
    def first_step_and_looks(self) -> Array:
        return np.hstack([self.poses[:, 1:2], self.looks])

    def select(self, chosen: Array) -> Paths:
        return Paths(self.poses[chosen], self.speeds[chosen])

    def joined(self, other: Paths) -> Paths:
        return Paths(*map(np.concatenate, zip(self, other, strict=True)))


class Arcs:
    """An arc has three legs, each with its own rate of turn. Some begin with a turn on the spot."""

    def __init__(self, robot: RobotSettings, scan_period: float) -> None:
        self._robot = robot
        # A slow robot needs longer to get anywhere, and a sluggish one to turn.
        leg = max(_SHORTEST_LEG, _LEG_TURN / robot.turn_rate, robot.radius / robot.speed)
        leg = max(leg, scan_period * LOOKS / _LEGS)
        self.duration = _LEGS * leg
        self._times = np.linspace(0, self.duration, LOOKS * _STEPS_A_LOOK + 1)
        fine, coarse = np.linspace(-1, 1, 5), (-1, 0, 1)
        turns = [*product(fine, fine, coarse)]
        slow = [(first, later, later) for first, later in product(fine, coarse)]
        shares = [1.0] * len(turns) + [share for share in _SPEEDS[1:] for _ in slow]
        rates = np.array(turns + slow * len(_SPEEDS[1:])) * (_LEG_TURN / leg)
        arcs = self._driven(robot.speed * np.array(shares), rates)
        for direction in _PIVOTS.tolist():
            end = Pose(0.0, 0.0, direction).compose(Pose(robot.speed * self.duration, 0.0))
            line = self.along(np.array([(0, 0), end[:2]]), Pose(0.0, 0.0), direction)
            arcs = arcs.joined(line.select(np.array([0, 2])))
        self._own, self.pivots = arcs, 2 * len(_PIVOTS)

    def around(self, pose: Pose) -> Paths:
        poses = self._own.poses
        places = pose.apply(poses.reshape(-1, 3)[:, :2].T).T.reshape(len(poses), -1, 2)
        return Paths(np.dstack([places, wrap_angle(poses[..., 2] + pose.yaw)]), self._own.speeds)

    def standing(self, pose: Pose) -> Paths:
        return Paths(np.tile(pose, (1, len(self._times), 1)), np.zeros(1))

    def along(self, route: Array, pose: Pose, last_yaw: float) -> Paths:
        """The beginning of a route at each speed, fastest first, after a turn to face it."""
        speeds, marks = self._robot.speed * np.array(_SPEEDS), milestones(route)
        x, y = np.diff(route, axis=0).T
        yaws = np.append(np.arctan2(y, x), last_yaw)
        turning = abs(turn_to(route, pose)) / self._robot.turn_rate
        distances = (speeds[:, None] * np.maximum(self._times - turning, 0.0)).ravel()
        facing = yaws[marks.searchsorted(distances, "right") - 1]
        poses = np.column_stack([points_along(route, distances), facing])
        return Paths(poses.reshape(len(speeds), -1, 3), speeds)

    def _driven(self, speeds: Array, rates: Array) -> Paths:
        """From the origin. `rates` (C, legs) are in rad/s."""
        steps, dt = len(self._times) - 1, self._times[1]
        turns = rates.repeat(steps // _LEGS, axis=1) * dt
        yaws = turns.cumsum(axis=1)
        chords = speeds[:, None] * dt * np.sinc(turns / math.tau) * np.exp(1j * (yaws - turns / 2))
        places = chords.cumsum(axis=1)
        poses = np.dstack([places.real, places.imag, yaws])
        return Paths(np.pad(poses, ((0, 0), (1, 0), (0, 0))), speeds)
