"""Which goal a navigator such as Nav2 is sent, and when it is sent again.

Nav2 plans its own way and knows neither the fence nor the standoff, and it drives on to its goal
if our nodes die. So it gets goals a short way along the planner's route. Its default tree takes up
a new goal only once a second, and reports one that comes just before arrival as reached. So no
goal is trusted until the robot has moved.
"""

from __future__ import annotations

import math
from collections import deque
from enum import Enum, auto

import numpy as np

from ...models.geometry import Array, Pose
from ...settings.planning import PlannerSettings
from ..routing.paths import distance_from, milestones, point_along, stretch_ahead
from .supervisor import Limits, has_moved

REACH = 3.0  # s of travel to the furthest waypoint
_STRIDES = (1.0, 0.75, 0.5)  # how far along the route a waypoint may lie, as shares of the reach
_HANDOVER = 0.75  # share of the way to a waypoint that is left when the next is sent
_PATIENCE = 2.0  # s of standstill after which a goal is sent again
_PATIENCE_ON_ARRIVAL = 0.3  # s, where it replaced another goal and so is likely to be lost
_RETRY = 0.5  # s between goals to a navigator that rejects them
_IGNORED = 5.0  # s of standstill that are reported
_FALSE_ARRIVALS = 3  # a lost goal accounts for one; more mean that the navigator will go no nearer
_FORESIGHT = 0.6  # s for which the robot's motion is extrapolated, to stop it in time


class GoalOutcome(Enum):
    ACCEPTED = auto()
    REJECTED = auto()
    SUCCEEDED = auto()
    CANCELLED = auto()
    ABORTED = auto()


class Dispatcher:
    """For one robot. Times are the ROS clock's."""

    def __init__(self, speed: float, settings: PlannerSettings) -> None:
        self._tolerance, self._yaw_tolerance = settings.goal_tolerance, settings.yaw_tolerance
        # A nearer waypoint would count as reached before the next one was taken up.
        self._shortest = 2 * self._tolerance
        self._reach = max(REACH * speed, self._shortest)
        self.halt()

    def halt(self) -> None:
        """Nothing of ours is under way any more."""
        self.waypoint: Pose | None = None
        self.failure = ""
        """Why the planner must give its goal up."""
        self.is_rejected = False
        self._goal: Pose | None = None
        self._trail: deque[tuple[float, Pose]] = deque(maxlen=3)
        self._stand, self._moved = Pose(math.inf, math.inf), math.inf
        self._sent = self._patience = 0.0
        self._is_lost, self._arrivals = False, 0

    def next_goal(
        self, pose: Pose, route: Array, goal: Pose, limits: Limits, now: float
    ) -> Pose | None:
        """What to send now, if anything."""
        self._trail.append((now, pose))
        if has_moved(self._stand, pose) or self.is_rejected:
            self._stand, self._moved = pose, now
        previous = self.waypoint
        if previous is None or goal != self._goal or self._is_spent(previous, pose, route):
            self._goal, self.waypoint = goal, self._choose(pose, route, goal, limits)
        if self.waypoint != previous:
            self._arrivals = 0
            self._patience = _PATIENCE_ON_ARRIVAL if previous else _PATIENCE
        elif self._is_due(now) and not self._has_arrived(pose, goal):
            self._patience = _PATIENCE
        else:
            return None
        self._sent, self._is_lost = now, False
        return self.waypoint

    def send_again(self) -> None:
        self._is_lost = True

    def report(self, outcome: GoalOutcome, reason: str = "") -> None:
        """What became of the goal that was sent last."""
        self.is_rejected = outcome is GoalOutcome.REJECTED
        if outcome in (GoalOutcome.ACCEPTED, GoalOutcome.REJECTED):
            self._patience = _PATIENCE
        elif outcome is GoalOutcome.ABORTED:
            self.failure = f"Nav2 aborted the goal{reason and f': {reason}'}"
        else:
            self._is_lost = True
            self._arrivals += outcome is GoalOutcome.SUCCEEDED
            if self._arrivals >= _FALSE_ARRIVALS:
                self.failure = (
                    "Nav2 stops short of the goal; planner.goal_tolerance and "
                    "planner.yaw_tolerance must be above Nav2's own"
                )

    def check_course(self, plan: Array | None, limits: Limits) -> None:
        """Fail if the robot's motion, or the navigator's plan (K, 2), is about to break a limit."""
        if self.waypoint is None:
            return
        (then, before), (now, pose) = self._trail[0], self._trail[-1]
        here = np.array(pose[:2])
        step = (here - before[:2]) * _FORESIGHT / max(now - then, _FORESIGHT / 4)
        # It will brake for its waypoint, whatever lies beyond.
        step *= min(1.0, pose.distance_to(self.waypoint) / (math.hypot(*step) or 1.0))
        paths = [np.array([here, here + step])]
        if plan is not None and math.dist(plan[-1], self.waypoint[:2]) <= self._tolerance:
            paths.append(np.vstack([here, stretch_ahead(plan, pose, milestones(plan)[-1])]))
        for path in paths:
            if breach := limits.breach(path):
                self.failure = f"Nav2's route led {breach}, so the goal was taken back"

    def is_ignored(self, now: float) -> bool:
        return now - self._moved > _IGNORED

    def _is_due(self, now: float) -> bool:
        if self.is_rejected:
            return now - self._sent > _RETRY
        return self._is_lost or now - max(self._sent, self._moved) > self._patience

    def _has_arrived(self, pose: Pose, goal: Pose) -> bool:
        """The planner learns of it only with the next scan."""
        turn = abs(math.remainder(goal.yaw - pose.yaw, math.tau))
        return pose.distance_to(goal) <= self._tolerance and turn <= self._yaw_tolerance

    def _is_spent(self, waypoint: Pose, pose: Pose, route: Array) -> bool:
        if waypoint == self._goal:
            return False
        is_near = pose.distance_to(waypoint) < _HANDOVER * self._stride
        return is_near or distance_from(route, waypoint) > self._shortest

    def _choose(self, pose: Pose, route: Array, goal: Pose, limits: Limits) -> Pose:
        """The furthest waypoint to which a short cut would break no limit."""
        for stride in _STRIDES:
            x, y = point_along(route, pose, max(stride * self._reach, self._shortest))
            if not limits.breach(np.array([pose[:2], (x, y)])):
                break
        self._stride = pose.distance_to(Pose(x, y))
        if math.dist((x, y), route[-1]) < 1e-6:
            return goal
        onward = point_along(route, Pose(x, y), self._tolerance)
        return Pose(x, y, math.atan2(onward[1] - y, onward[0] - x))
