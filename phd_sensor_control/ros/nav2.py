"""One robot's Nav2: its `navigate_to_pose` action where that exists, and `goal_pose` otherwise.

The action is used through its services. rclpy's ActionClient would also take in Nav2's feedback,
a hundred messages a second, and could not cancel a goal that another process has sent.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus
from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.client import Client
from unique_identifier_msgs.msg import UUID

from ..control.driving.dispatch import Outcome
from ..control.driving.goal_ledger import new_goal_id
from ..models.geometry import Pose
from . import topics
from .conversions import to_header, to_pose
from .goal_lists import SIGNATURE, WITHDRAWN, GoalLists
from .node import ConfiguredNode

try:
    from nav2_msgs.action import NavigateToPose
except ImportError:
    NavigateToPose = None

_ACCEPT_TIME = 0.3  # s; a cancellation can overtake a goal on its way
_OUTCOMES = {
    GoalStatus.STATUS_SUCCEEDED: Outcome.SUCCEEDED,
    GoalStatus.STATUS_ABORTED: Outcome.ABORTED,
}


def cancel_client(node: ConfiguredNode, robot: int) -> Client:
    """Its service is ready exactly when this robot's Nav2 is running."""
    return node.create_client(CancelGoal, _action_name(node, robot, "cancel_goal"))


class Nav2:
    def __init__(self, node: ConfiguredNode, robot: int, goals: GoalLists | None = None) -> None:
        self._node, self._listed = node, goals or GoalLists(node, robot)
        name = partial(topics.robot_name, node.config, robot)
        self._topic = name(topics.GOAL)
        self._decisions = node.resolve_topic_name(name(topics.DECISION))
        self._goals = node.create_publisher(PoseStamped, self._topic, topics.RELIABLE)
        self._withdrawals = node.create_publisher(UUID, name(topics.WITHDRAWN_GOALS), WITHDRAWN)
        self._cancel = cancel_client(node, robot)
        self._latest = b""
        self._awaited: tuple[Client, Any] | None = None
        self._owes_stop = False
        if NavigateToPose:
            parts, part = NavigateToPose.Impl, partial(_action_name, node, robot)
            self._send = node.create_client(parts.SendGoalService, part("send_goal"))
            self._result = node.create_client(parts.GetResultService, part("get_result"))

    @property
    def has_action(self) -> bool:
        return bool(NavigateToPose and self._send.service_is_ready())

    @property
    def readers(self) -> int:
        """A planner reads goal_pose too, but only to notice the user's goals."""
        node = self._node
        planners = set(map(_owner, node.get_publishers_info_by_topic(self._decisions)))
        readers = map(_owner, node.get_subscriptions_info_by_topic(self._goals.topic_name))
        watchers = sum(reader in planners for reader in readers)
        return max(int(self._goals.get_subscription_count()) - watchers, 0) + self.has_action

    @property
    def absence(self) -> str:
        advice = "start Nav2, or set ros.driver: follower"
        return "" if self.readers else f"nothing reads {self._topic}: {advice}"

    def send(self, goal: Pose, on_outcome: Callable[[Outcome, str], None]) -> None:
        """The goal replaces any earlier one. Through `goal_pose`, no outcome is ever known."""
        self._owes_stop = False
        if not self.has_action:
            self._goals.publish(self._stamped(goal))
            return

        def on_answer(answer: Any) -> None:
            on_outcome(Outcome.ACCEPTED if answer.accepted else Outcome.REJECTED, "")
            if answer.accepted:
                self._ask(self._result, on_result)

        def on_result(answer: Any) -> None:
            on_outcome(_OUTCOMES.get(answer.status, Outcome.CANCELLED), _describe(answer.result))

        self._latest = new_goal_id()
        self._ask(self._send, on_answer, goal=NavigateToPose.Goal(pose=self._stamped(goal)))

    def stop(self, fresh_pose: Pose | None) -> None:
        """Take back the goal that is under way."""
        self._forget_request()
        self._owes_stop = not self.has_action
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
        self._listed.update()
        for name in self._listed.ours_under_way:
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
        goal_id = UUID(uuid=list(name))
        self._listed.note_withdrawal(name)
        self._withdrawals.publish(goal_id)
        request = CancelGoal.Request(goal_info=GoalInfo(goal_id=goal_id))
        self._cancel.remove_pending_request(self._cancel.call_async(request))

    def _stamped(self, pose: Pose) -> PoseStamped:
        header = to_header(self._node.now(), self._node.config.ros.map_frame)
        goal = PoseStamped(header=header, pose=to_pose(pose))
        goal.pose.position.z = SIGNATURE
        return goal


def _action_name(node: ConfiguredNode, robot: int, part: str) -> str:
    return topics.robot_name(node.config, robot, f"{node.config.ros.nav2_action}/_action/{part}")


def _owner(endpoint: Any) -> tuple[str, str]:
    return endpoint.node_namespace, endpoint.node_name


def _describe(result: Any) -> str:
    """Humble's result is empty. Later ones have a code, and then a text too."""
    code = getattr(result, "error_code", 0)
    return getattr(result, "error_msg", "") or (f"its error code is {code}" if code else "")
