"""Takes one robot along the planner's route by way of Nav2, and says what goes wrong."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable

from nav_msgs.msg import Path

from ..control.decision import Decision
from ..control.driving.dispatch import REACH, Dispatcher, GoalOutcome
from ..control.driving.leash import Leash
from ..control.driving.supervisor import Limits
from ..models.area import Area
from ..models.geometry import Array, Pose
from ..sensing.drops import Drops
from . import topics
from .goal_lists import UserWatch
from .nav2 import Nav2
from .node import ConfiguredNode
from .routes import from_path


class Navigator:
    def __init__(self, node: ConfiguredNode, robot: int, give_up: Callable[[], None]) -> None:
        """`give_up` is called when Nav2 cannot, or may not, take the robot to its goal."""
        self._node, self._give_up, config = node, give_up, node.config
        self.retune()
        self._user = UserWatch(node, robot)
        self._nav2 = Nav2(node, robot, self._user)
        self._readers, self._dispatched_at = 0, -math.inf
        self._tally = Counter[str]()
        self._plan: Array | None = None
        self.failures = Drops("goals given up")
        plan = topics.robot_name(config, robot, topics.NAV2_PLAN)
        node.create_subscription(Path, plan, self._receive_plan, topics.LATEST)

    def retune(self) -> None:
        config = self._node.config
        self._fence = Area.from_corners(config.fence)
        self._dispatcher = Dispatcher(config.robot.speed, config.planner)
        self._leash = Leash(config.robot.speed)

    def takeover(self) -> str:
        """How the user has taken the robot over, as of this very moment."""
        self._user.update()
        return self._user.takeover

    def hand_back(self) -> None:
        self._user.update()
        self._user.hand_back()

    @property
    def awaited(self) -> str:
        """Why Nav2 cannot take a goal yet."""
        if absence := self._nav2.absence:
            return absence
        return "Nav2 rejects goals: it is not active yet" if self._dispatcher.is_rejected else ""

    @property
    def problem(self) -> str:
        if awaited := self.awaited:
            return awaited
        is_ignored = self._dispatcher.is_ignored(self._node.now())
        return "Nav2 has a goal, but does not move the robot" if is_ignored else ""

    @property
    def counts(self) -> dict[str, int]:
        return {**self._tally, **self.failures.counts}

    def go(self, pose: Pose, choice: Decision, targets: Array) -> None:
        self._user.note_driving(now := self._node.now())
        if self._leash.is_needed(choice, now) and self._nav2.takes_paths:
            self._lead(pose, choice, now)
        elif choice.goal:
            self._dispatch(pose, choice, choice.goal, Limits(self._fence, targets, choice.standoff))

    def _lead(self, pose: Pose, choice: Decision, now: float) -> None:
        self._dispatcher.halt()
        if self._nav2.clear_for_paths():
            path = self._leash.next_path(pose, choice, now)
            if path and not self.takeover():
                self._tally["paths sent"] += 1
                self._nav2.follow(*path, self._report_path)

    def _dispatch(self, pose: Pose, choice: Decision, goal: Pose, limits: Limits) -> None:
        dispatcher, readers = self._dispatcher, self._nav2.readers
        if readers > self._readers:
            dispatcher.send_again()
        self._readers, self._dispatched_at = readers, time.monotonic()
        if not dispatcher.failure:
            waypoint = dispatcher.next_goal(pose, choice.route, goal, limits, self._node.now())
            # Nav2 lets any goal replace any other, so the last look comes just before ours goes.
            if waypoint and not self.takeover():
                self._tally["goals sent"] += 1
                self._nav2.send(waypoint, self._report)
            dispatcher.check_course(self._plan, limits)
        if dispatcher.failure:
            self.failures.add("goals given up", dispatcher.failure)
            self.halt(pose)
            self._give_up()

    def halt(self, fresh_pose: Pose | None) -> None:
        if takeover := self.takeover():
            self._nav2.give_way()
        elif self._dispatcher.waypoint:
            self._nav2.stop(fresh_pose)
        else:
            self._nav2.keep_stopped(fresh_pose)
        if not takeover and time.monotonic() < self._dispatched_at + REACH:
            self._nav2.stop_controller()
        self._dispatcher.halt()
        self._leash.halt()
        self._plan = None

    def close(self) -> None:
        self._nav2.close()

    def _report(self, outcome: GoalOutcome, reason: str) -> None:
        self._tally[f"goals {outcome.name.lower()}"] += 1
        self._dispatcher.report(outcome, reason)

    def _report_path(self, outcome: GoalOutcome, _: str) -> None:
        self._tally[f"paths {outcome.name.lower()}"] += 1
        self._leash.report(outcome)

    def _receive_plan(self, path: Path) -> None:
        try:
            self._plan = from_path(path, self._node.config.ros.map_frame)
        except ValueError:
            self._plan = None  # The robot's own motion is still checked.
