"""Which stretch of the route a controller such as Nav2's is sent, where its shape matters.

A navigator would plan its own way to the end of an arc, and so straighten it. A controller keeps to
the path, but knows no speed. It brakes for the path's end, so a slow robot is given a short path.
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Array, Pose
from ..decision import Decision
from ..routing.paths import milestones, points_along, stretch_ahead
from .dispatch import REACH, GoalOutcome
from .supervisor import has_moved

_SLOW_REACH = 1.3  # s of travel to the end of the path, below the top speed
_FAST = 0.9  # share of the top speed
_SPACING = 0.05  # m between the poses of a path, as in one of Nav2's own
_PERIOD = 0.45  # s after which the path is sent anew
_LINGERING = 5.0  # s for which paths go on after the last arc, as each change of action is a stop
_REFUSALS = 6  # in a row, which show that the controller will not take our paths
_REST = 30.0  # s for which goals are then sent instead


class Leash:
    """For one robot. Times are the ROS clock's."""

    def __init__(self, speed: float) -> None:
        self._speed, self._wanted, self._refused = speed, -math.inf, -math.inf
        self._stand, self._refusals = Pose(math.inf, math.inf), 0
        self.halt()

    def halt(self) -> None:
        self._goal: Pose | None = None
        self._sent = -math.inf

    def is_needed(self, choice: Decision, now: float) -> bool:
        if choice.is_exact:
            self._wanted = now
        if self._refusals >= _REFUSALS:
            self._refusals, self._refused = 0, now
        return abs(now - self._wanted) < _LINGERING and abs(now - self._refused) > _REST

    def next_path(self, pose: Pose, choice: Decision, now: float) -> tuple[Array, float] | None:
        """What to send now, if anything: a path (K, 2), and the yaw at its end."""
        if choice.goal is None or (choice.goal == self._goal and abs(now - self._sent) < _PERIOD):
            return None
        self._goal, self._sent = choice.goal, now
        if has_moved(self._stand, pose):
            self._stand, self._refusals = pose, 0
        reach = (
            REACH * self._speed
            if choice.speed > _FAST * self._speed
            else _SLOW_REACH * choice.speed
        )
        stretch = stretch_ahead(choice.route, pose, reach)
        length = milestones(stretch)[-1]
        path = points_along(stretch, np.linspace(0, length, 2 + int(length / _SPACING)))
        x, y = path[-1] - path[-2]
        return path, choice.goal.yaw if length < reach - _SPACING else math.atan2(y, x)

    def report(self, outcome: GoalOutcome) -> None:
        """What became of the path that was sent last."""
        self._refusals += outcome in (GoalOutcome.REJECTED, GoalOutcome.ABORTED)
