"""The moves that a robot can choose between, the paper's equation (28)."""

from __future__ import annotations

import math

import numpy as np

from ..config import Config
from ..models.geometry import TAU, Array, Pose, wrap_angle


class Moves:
    def __init__(self, config: Config, choose_headings: bool) -> None:
        """Without `choose_headings`, the robot ends each move facing the way it went."""
        planner = self._planner = config.planner
        self._config, self.choose_headings = config, choose_headings
        angles = np.tile(np.arange(planner.directions) * (TAU / planner.directions), planner.rings)
        radii = np.repeat(np.arange(1, planner.rings + 1) * planner.step, planner.directions)
        rings = np.column_stack(
            [radii * np.cos(angles), radii * np.sin(angles), wrap_angle(angles)]
        )
        self._offsets = np.vstack([np.zeros(3), rings])
        self.reach = planner.rings * planner.step

    def candidates(self, pose: Pose) -> Array:
        """(C, 3) poses. The first is `pose` itself."""
        poses = self._offsets + (pose.x, pose.y, 0.0)
        poses[0, 2] = pose.yaw
        if not self.choose_headings:
            return poses
        headings = self._planner.headings
        turns = np.tile(np.arange(headings) * (TAU / headings), len(poses))
        poses = poses.repeat(headings, axis=0)
        poses[:, 2] = wrap_angle(poses[:, 2] + turns)
        return poses

    def delays(self, pose: Pose, goals: Array) -> Array:
        """Seconds until the first scan from each goal.

        Turning counts as a quarter turn for every move, so that a ring shares one prediction.
        """
        robot, period = self._config.robot, self._config.scan_period
        if robot.motion == "jump":
            return np.full(len(goals), period)
        distances = np.hypot(goals[:, 0] - pose.x, goals[:, 1] - pose.y)
        seconds = distances / robot.speed + math.pi / 2 / robot.turn_rate
        return np.ceil(seconds / period - 1e-6) * period
