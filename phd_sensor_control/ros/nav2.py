"""One robot's Nav2: its `navigate_to_pose` action where that exists, and `goal_pose` otherwise.

Among moving targets, its controller is given the path itself, through `follow_path`.
"""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header
from unique_identifier_msgs.msg import UUID

from ..control.driving.dispatch import GoalOutcome
from ..models.geometry import Array, Pose
from . import topics
from .conversions import to_header, to_pose
from .goal_lists import SIGNATURE, WITHDRAWN, GoalLists, beside_navigator
from .nav2_action import Action, OnOutcome
from .node import ConfiguredNode
from .routes import to_path

try:
    from nav2_msgs.action import FollowPath, NavigateToPose
except ImportError:
    FollowPath = NavigateToPose = None

_ACCEPT_TIME = 0.3  # s; a cancellation can overtake a goal on its way


class Nav2:
    def __init__(self, node: ConfiguredNode, robot: int, goals: GoalLists | None = None) -> None:
        """Without the `goals` of a node that sends them, this takes back another node's."""
        name = partial(topics.robot_name, node.config, robot)
        navigator = name(node.config.ros.nav2_action)
        controller = beside_navigator(navigator, topics.FOLLOW_PATH)
        self._node, self._listed = node, goals or GoalLists(node, navigator)
        # This list is long and ever changing, so the sender goes by its own results instead.
        self._listed_paths = None if goals else GoalLists(node, controller)
        self._topic = name(topics.GOAL)
        self._decisions = node.resolve_topic_name(name(topics.DECISION))
        self._goals = node.create_publisher(PoseStamped, self._topic, topics.RELIABLE)
        self._withdrawals = node.create_publisher(UUID, name(topics.WITHDRAWN_GOALS), WITHDRAWN)
        self._navigator = Action(node, navigator, NavigateToPose)
        self._controller = Action(node, controller, FollowPath)
        self._owes_stop = False

    @property
    def takes_paths(self) -> bool:
        return self._navigator.is_ready and self._controller.is_ready

    @property
    def readers(self) -> int:
        """A planner reads goal_pose too, but only to notice the user's goals."""
        node = self._node
        planners = set(map(_owner, node.get_publishers_info_by_topic(self._decisions)))
        readers = map(_owner, node.get_subscriptions_info_by_topic(self._goals.topic_name))
        watchers = sum(reader in planners for reader in readers)
        others = max(int(self._goals.get_subscription_count()) - watchers, 0)
        return others + self._navigator.is_ready

    @property
    def absence(self) -> str:
        advice = "start Nav2, or set ros.driver: follower"
        return "" if self.readers else f"nothing reads {self._topic}: {advice}"

    def send(self, goal: Pose, on_outcome: OnOutcome) -> None:
        """The goal replaces any earlier one. Through `goal_pose`, no outcome is ever known."""
        self._owes_stop = False
        if self._navigator.is_ready:
            self._navigator.send(on_outcome, pose=self._stamped(goal))
        else:
            self._goals.publish(self._stamped(goal))

    def clear_for_paths(self) -> bool:
        """Whether our goals have ended. Nav2 would take a path for their failure, and recover."""
        self._navigator.forget()
        self._cancel_listed(self._navigator, self._listed)
        return not self._listed.ours_under_way

    def follow(self, path: Array, yaw: float, on_outcome: OnOutcome) -> None:
        """The path (K, 2) replaces any earlier one."""

        def note(outcome: GoalOutcome, reason: str) -> None:
            if outcome is GoalOutcome.CANCELLED:
                self._listed.note_cancel(self._controller.latest)
            on_outcome(outcome, reason)

        self._controller.send(note, path=to_path(path, yaw, self._header()))

    def stop(self, fresh_pose: Pose | None) -> None:
        """Take back the goal that is under way."""
        self._navigator.forget()
        self._owes_stop = not self._navigator.is_ready
        self.keep_stopped(fresh_pose)

    def give_way(self) -> None:
        """Stop by cancelling alone, since a goal where the robot is would replace the user's."""
        self.stop(None)
        self._owes_stop = False

    def keep_stopped(self, fresh_pose: Pose | None) -> None:
        """Repeat this after `stop`, for a goal or a pose that is late. A user's goal is left alone.

        A reader of goal_pose can be stopped only by a goal where the robot is. That must wait
        for a fresh pose, since an old one would send the robot back.
        """
        self._cancel_listed(self._navigator, self._listed)
        if self._listed_paths:
            self._cancel_listed(self._controller, self._listed_paths)
        elif self._controller.is_awaited:
            self._cancel(self._controller, self._controller.latest)
        if self._owes_stop and fresh_pose:
            self._owes_stop = False
            self._goals.publish(self._stamped(fresh_pose))

    def stop_controller(self) -> None:
        """A navigator whose controller answers late ends our goal, but leaves its path running."""
        if self.takes_paths and not self._listed.ours_under_way:
            self._controller.cancel_until(self._node.now())

    def close(self) -> None:
        """No more statuses are read, so the last goals are cancelled whether listed or not."""
        if used := [action for action in (self._navigator, self._controller) if action.latest]:
            time.sleep(_ACCEPT_TIME)
        for action in used:
            self._cancel(action, action.latest)
        time.sleep(0.1)  # for the middleware to send it

    def _cancel_listed(self, action: Action, listed: GoalLists) -> None:
        listed.update()
        for goal in listed.ours_under_way:
            self._cancel(action, goal)

    def _cancel(self, action: Action, goal: bytes) -> None:
        self._listed.note_withdrawal(goal)
        self._withdrawals.publish(UUID(uuid=list(goal)))
        action.cancel(goal)

    def _header(self) -> Header:
        return to_header(self._node.now(), self._node.config.ros.map_frame)

    def _stamped(self, pose: Pose) -> PoseStamped:
        goal = PoseStamped(header=self._header(), pose=to_pose(pose))
        goal.pose.position.z = SIGNATURE
        return goal


def _owner(endpoint: Any) -> tuple[str, str]:
    return endpoint.node_namespace, endpoint.node_name
