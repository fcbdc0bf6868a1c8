"""One robot's Nav2: its `navigate_to_pose` action where that exists, and `goal_pose` otherwise.

The action is used through its services. rclpy's ActionClient would also take in Nav2's feedback,
a hundred messages a second, and could not cancel a goal that another process has sent.
"""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.client import Client
from unique_identifier_msgs.msg import UUID

from ..control.dispatch import Outcome
from ..models.geometry import Pose
from . import topics
from .conversions import to_header, to_pose
from .node import ConfiguredNode

try:
    from nav2_msgs.action import NavigateToPose
except ImportError:
    NavigateToPose = None

_OURS = b"phd_sc"  # Our goals' ids begin so, which lets the follower cancel a dead planner's.
_ACCEPT_TIME = 0.3  # s; a cancellation can overtake a goal on its way
# A new node may find goal_pose before the action. Nav2 then lists our goal under an id of its own.
_ADOPTION_TIME = 2.0  # s
_UNDER_WAY = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING)
_OUTCOMES = {
    GoalStatus.STATUS_SUCCEEDED: Outcome.SUCCEEDED,
    GoalStatus.STATUS_ABORTED: Outcome.ABORTED,
}


def cancel_client(node: ConfiguredNode, robot: int) -> Client:
    """Its service is ready exactly when this robot's Nav2 is running."""
    return node.create_client(CancelGoal, _action_name(node, robot, "cancel_goal"))


class Nav2:
    def __init__(self, node: ConfiguredNode, robot: int) -> None:
        self._node = node
        self._topic = topics.robot_name(node.config, robot, topics.GOAL)
        self._goals = node.create_publisher(PoseStamped, self._topic, topics.RELIABLE)
        self._cancel = cancel_client(node, robot)
        self._under_way: list[bytes] = []
        self._latest = b""
        self._adopted: set[bytes] = set()
        self._adopts_until = -math.inf
        self._awaited: tuple[Client, Any] | None = None
        self._owes_stop = False
        if NavigateToPose:
            parts, name = NavigateToPose.Impl, partial(_action_name, node, robot)
            self._send = node.create_client(parts.SendGoalService, name("send_goal"))
            self._result = node.create_client(parts.GetResultService, name("get_result"))
            node.create_subscription(GoalStatusArray, name("status"), self._list, topics.LATCHED)

    @property
    def has_action(self) -> bool:
        return bool(NavigateToPose and self._send.service_is_ready())

    @property
    def readers(self) -> int:
        return int(self._goals.get_subscription_count()) + self.has_action

    @property
    def absence(self) -> str:
        advice = "start Nav2, or set ros.driver: follower"
        return "" if self.readers else f"nothing reads {self._topic}: {advice}"

    @property
    def has_foreign_goal(self) -> bool:
        if not self.has_action:
            self._under_way = []  # A Nav2 that is started anew lists nothing until its first goal.
        return not all(map(self._is_ours, self._under_way))

    def send(self, goal: Pose, on_outcome: Callable[[Outcome, str], None]) -> None:
        """The goal replaces any earlier one. Through `goal_pose`, no outcome is ever known."""
        self._owes_stop = False
        if not self.has_action:
            self._goals.publish(self._stamped(goal))
            self._adopts_until = time.monotonic() + _ADOPTION_TIME
            return

        def on_answer(answer: Any) -> None:
            on_outcome(Outcome.ACCEPTED if answer.accepted else Outcome.REJECTED, "")
            if answer.accepted:
                self._ask(self._result, on_result)

        def on_result(answer: Any) -> None:
            on_outcome(_OUTCOMES.get(answer.status, Outcome.CANCELLED), _describe(answer.result))

        self._latest = _OURS + secrets.token_bytes(16 - len(_OURS))
        self._ask(self._send, on_answer, goal=NavigateToPose.Goal(pose=self._stamped(goal)))

    def stop(self, fresh_pose: Pose | None) -> None:
        """Take back the goal that is under way."""
        self._forget_request()
        self._owes_stop = not self.has_action
        self.keep_stopped(fresh_pose)

    def keep_stopped(self, fresh_pose: Pose | None) -> None:
        """Repeat this after `stop`, for a goal or a pose that is late. A user's goal is left alone.

        A reader of goal_pose can be stopped only by a goal where the robot is. That must wait
        for a fresh pose, since an old one would send the robot back.
        """
        for name in filter(self._is_ours, self._under_way):
            self._cancel_goal(name)
        if self._owes_stop and fresh_pose:
            self._owes_stop = False
            self._goals.publish(self._stamped(fresh_pose))

    def close(self) -> None:
        """No more statuses are read, so the last goal is cancelled whether it is listed or not."""
        if self._latest:
            time.sleep(_ACCEPT_TIME)
            self._cancel_goal(self._latest)
        time.sleep(0.1)  # for the middleware to send it

    def _list(self, statuses: GoalStatusArray) -> None:
        under_way = (goal for goal in statuses.status_list if goal.status in _UNDER_WAY)
        self._under_way = [bytes(goal.goal_info.goal_id.uuid) for goal in under_way]
        if time.monotonic() < self._adopts_until:
            self._adopted = set(self._under_way)

    def _is_ours(self, name: bytes) -> bool:
        return name.startswith(_OURS) or name in self._adopted

    def _ask(self, client: Client, on_answer: Callable[[Any], None], **fields: Any) -> None:
        """About the latest goal. An answer about an earlier one is of no use any more."""

        def deliver(future: Any) -> None:
            if self._awaited == (client, future):
                on_answer(future.result())

        self._forget_request()
        request = client.srv_type.Request(goal_id=UUID(uuid=list(self._latest)), **fields)
        self._awaited = (client, client.call_async(request))
        self._awaited[1].add_done_callback(deliver)

    def _forget_request(self) -> None:
        if self._awaited:
            client, future = self._awaited
            client.remove_pending_request(future)
        self._awaited = None

    def _cancel_goal(self, name: bytes) -> None:
        request = CancelGoal.Request(goal_info=GoalInfo(goal_id=UUID(uuid=list(name))))
        self._cancel.remove_pending_request(self._cancel.call_async(request))

    def _stamped(self, pose: Pose) -> PoseStamped:
        header = to_header(self._node.now(), self._node.config.ros.map_frame)
        return PoseStamped(header=header, pose=to_pose(pose))


def _action_name(node: ConfiguredNode, robot: int, part: str) -> str:
    return topics.robot_name(node.config, robot, f"navigate_to_pose/_action/{part}")


def _describe(result: Any) -> str:
    """Humble's result is empty. Later ones have a code, and then a text too."""
    code = getattr(result, "error_code", 0)
    return getattr(result, "error_msg", "") or (f"its error code is {code}" if code else "")
