"""One robot's progress along its route, and the goals that it has given up on."""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings
from ..decision import Decision
from .paths import milestones, points_along, remainder, turn_to

_SHUNNED_STALLS = 6  # a failed move is avoided for this many stall times
_PROGRESS = 0.25  # share of a tolerance that counts as progress


class Progress:
    def __init__(self, settings: PlannerSettings, heading_matters: bool) -> None:
        self._settings, self._heading_matters = settings, heading_matters
        self._failed: list[tuple[Array, float]] = []
        self._snags: list[tuple[Array, float]] = []
        self._detour = Pose(math.inf, math.inf), 0.0
        self.drop()

    def drop(self) -> None:
        self.goal: Pose | None = None
        self.route = np.zeros((0, 2))
        self._least_length = self._least_turn = self._last_progress = math.inf

    def begin(self, goal: Pose, route: Array, now: float) -> None:
        if goal == self.goal:
            # Another route to the same goal is neither progress nor a setback.
            self._least_length += milestones(route)[-1] - milestones(self.route)[-1]
        elif self.goal is None or math.dist(goal[:2], self.goal[:2]) > self._settings.step / 2:
            self._least_length, self._least_turn = milestones(route)[-1], math.inf
            self._last_progress = now
        else:
            self._least_length = milestones(route)[-1]
        self.goal, self.route = goal, route

    def advance(self, pose: Pose, now: float, driving: bool, radius: float) -> None:
        """Shorten the route, and drop a goal that is reached or has stalled."""
        settings, goal = self._settings, self.goal
        self._failed = [failure for failure in self._failed if now < failure[1]]
        self._snags = [snag for snag in self._snags if now < snag[1]]
        if goal is None:
            return
        self.route = remainder(self.route, pose, settings.goal_tolerance / 2)
        length, is_there = (
            milestones(self.route)[-1],
            pose.distance_to(goal) <= settings.goal_tolerance,
        )
        last_turn = math.remainder(goal.yaw - pose.yaw, math.tau)
        turn = abs(last_turn if is_there else turn_to(self.route, pose))
        if is_there and (not self._heading_matters or turn <= settings.yaw_tolerance):
            self.drop()
        elif not driving or length < self._least_length - _PROGRESS * settings.goal_tolerance:
            self._least_length, self._least_turn, self._last_progress = length, math.inf, now
        elif turn < self._least_turn - _PROGRESS * settings.yaw_tolerance:
            self._least_turn, self._last_progress = turn, now
        elif now - self._last_progress > settings.stall_time:
            if not is_there:
                self.note_snag(self.route, now, radius)
            self.give_up(now)

    def note_detour(
        self, arc: Decision, pose: Pose, now: float, driving: bool, radius: float
    ) -> None:
        """The robot drives arcs in place of its route, and may stall on those too."""
        place, since = self._detour
        if not (driving and arc.goal) or pose.distance_to(place) > self._settings.goal_tolerance:
            self._detour = pose, now
        elif now - since > self._settings.stall_time:
            self.note_snag(arc.route, now, radius)
            self._detour = pose, now

    def note_snag(self, route: Array, now: float, radius: float) -> None:
        """Something that no sensor sees may be just ahead."""
        ahead = points_along(route, np.array([radius + self._settings.goal_tolerance]))[0]
        self._snags.append((ahead, now + _SHUNNED_STALLS * self._settings.stall_time))

    def give_up(self, now: float) -> None:
        if self.goal:
            until = now + _SHUNNED_STALLS * self._settings.stall_time
            self._failed.append((np.array(self.goal[:2]), until))
        self.drop()

    @property
    def snags(self) -> Array:
        """(2, N) Where the robot has lately been unable to go on."""
        return np.reshape([place for place, _ in self._snags], (-1, 2)).T

    def failed_near(self, goals: Array) -> Array:
        """Whether each goal is beside one that was given up lately."""
        near = np.zeros(len(goals), dtype=bool)
        for place, _ in self._failed:
            near |= np.hypot(*(goals[:, :2] - place).T) < self._settings.step / 2
        return near
