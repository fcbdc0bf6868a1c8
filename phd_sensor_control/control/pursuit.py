"""One robot's progress towards its goal, and the goals that it has given up on."""

from __future__ import annotations

import math

import numpy as np

from ..models.geometry import Array, Pose, wrap_angle
from ..settings.planning import PlannerSettings

_SHUNNED_STALLS = 6
"""A failed move is avoided for this many stall times."""
_SHUNNED_ANGLE = 0.4
_PROGRESS = 0.25
"""Share of a tolerance that counts as progress."""


class Pursuit:
    def __init__(self, settings: PlannerSettings, heading_matters: bool) -> None:
        self._settings, self._heading_matters = settings, heading_matters
        self.goal: Pose | None = None
        self._failures: list[tuple[Pose, float]] = []
        self._least_distance = self._least_turn = self._last_progress = math.inf

    def begin(self, goal: Pose | None, pose: Pose, now: float) -> None:
        self.goal, self._last_progress = goal, now
        self._least_distance = pose.distance_to(goal) if goal else math.inf
        self._least_turn = math.inf

    def reached(self, pose: Pose) -> bool:
        settings, goal = self._settings, self.goal
        if goal is None or pose.distance_to(goal) > settings.goal_tolerance:
            return False
        return not self._heading_matters or self._turn_left(pose, goal) <= settings.yaw_tolerance

    def stalled(self, pose: Pose, now: float, driving: bool) -> bool:
        """Note any progress, and say whether there has been none for too long."""
        settings, goal = self._settings, self.goal
        if goal is None:
            return False
        distance, turn = pose.distance_to(goal), self._turn_left(pose, goal)
        if not driving or distance < self._least_distance - _PROGRESS * settings.goal_tolerance:
            self._least_distance, self._least_turn, self._last_progress = distance, math.inf, now
        elif turn < self._least_turn - _PROGRESS * settings.yaw_tolerance:
            self._least_turn, self._last_progress = turn, now
        if now - self._last_progress <= settings.stall_time:
            return False
        self._failures.append((goal, now + _SHUNNED_STALLS * settings.stall_time))
        return True

    def untried(self, pose: Pose, goals: Array, now: float) -> Array:
        """Whether each goal is neither at, nor in the direction of, one that stalled lately."""
        self._failures = [(goal, until) for goal, until in self._failures if now < until]
        x, y = goals[:, 0] - pose.x, goals[:, 1] - pose.y
        untried = np.ones(len(goals), dtype=bool)
        for failed, _ in self._failures:
            untried &= (
                np.hypot(goals[:, 0] - failed.x, goals[:, 1] - failed.y) > self._settings.step / 2
            )
            if pose.distance_to(failed) <= (self._settings.rings + 1) * self._settings.step:
                direction = math.atan2(failed.y - pose.y, failed.x - pose.x)
                aside = np.abs(wrap_angle(np.arctan2(y, x) - direction)) > _SHUNNED_ANGLE
                untried &= aside | ((x == 0) & (y == 0))
        return untried

    def _turn_left(self, pose: Pose, goal: Pose) -> float:
        there = pose.distance_to(goal) <= self._settings.goal_tolerance
        heading = goal.yaw if there else math.atan2(goal.y - pose.y, goal.x - pose.x)
        return abs(math.remainder(heading - pose.yaw, math.tau))
