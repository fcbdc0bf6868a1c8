"""Fills one robot's goal ledger from the lists of goals that Nav2's actions publish.

The lists are of a standard type, so they are read without nav2_msgs too.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from functools import partial
from typing import Any

from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from unique_identifier_msgs.msg import UUID

from ..control.driving.goal_ledger import WITHDRAWALS, GoalLedger, ListedGoal, Stage
from . import topics
from .conversions import from_stamp
from .node import ConfiguredNode, take_waiting

SIGNATURE = 2.0**-30  # m; this height marks a message on goal_pose as ours, since it has no id
WITHDRAWN = QoSProfile(depth=WITHDRAWALS, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Not follow_path, spin and the like, which Nav2 calls for our own goals too.
_USERS_ACTIONS = (
    "navigate_to_pose",
    "navigate_through_poses",
    "follow_waypoints",
    "follow_gps_waypoints",
    "follow_object",
    "dock_robot",
    "undock_robot",
    "assisted_teleop",
)
_STAGES = {
    GoalStatus.STATUS_SUCCEEDED: Stage.SUCCEEDED,
    GoalStatus.STATUS_CANCELING: Stage.CANCELLED,
    GoalStatus.STATUS_CANCELED: Stage.CANCELLED,
    GoalStatus.STATUS_ABORTED: Stage.ABORTED,
}


class GoalLists(GoalLedger):
    """The goals of an action that ours go to. It is as new as the last `update`."""

    def __init__(self, node: ConfiguredNode, action: str) -> None:
        super().__init__(action)
        self._node = node
        self._inputs: list[tuple[Any, Callable[[Any], None]]] = []
        self._unread: dict[str, bytes] = {}
        self._servers: dict[str, set[bytes]] = {}
        self._follow(self._action)

    def update(self) -> None:
        for action, servers in self._servers.items():
            if servers.isdisjoint(found := self._find_servers(action)):
                self._servers[action] = found
                if servers:
                    self.note_server_gone(action)
        self._take_messages()
        while self._unread:
            action, data = self._unread.popitem()
            self.read(action, map(_to_goal, deserialize_message(data, GoalStatusArray).status_list))
            self._servers[action] = self._find_servers(action)
            # A long list takes tens of milliseconds, in which the user may have sent a goal.
            self._take_messages()

    def _take_messages(self) -> None:
        """Those that the executor has not come to, as after a long planning step."""
        for subscription, receive in self._inputs:
            take_waiting(subscription, receive)

    def _follow(self, action: str) -> None:
        # A list holds every goal of the last quarter of an hour, so only the latest is decoded.
        keep = partial(self._unread.__setitem__, action)
        self._listen(GoalStatusArray, _status_topic(action), keep, topics.LATCHED, raw=True)

    def _listen(
        self, kind: type, topic: str, receive: Callable[[Any], None], qos: Any, raw: bool = False
    ) -> None:
        subscription = self._node.create_subscription(kind, topic, receive, qos, raw=raw)
        self._inputs.append((subscription, receive))

    def _find_servers(self, action: str) -> set[bytes]:
        topic = self._node.resolve_topic_name(_status_topic(action))
        return {bytes(info.endpoint_gid) for info in self._node.get_publishers_info_by_topic(topic)}


class UserWatch(GoalLists):
    """Every way in which a user gives Nav2 a goal, and the cancels that the follower asks for."""

    def __init__(self, node: ConfiguredNode, robot: int) -> None:
        self._name = partial(topics.robot_name, node.config, robot)
        super().__init__(node, self._name(node.config.ros.nav2_action))
        for action in {beside_navigator(self._action, name) for name in _USERS_ACTIONS} - {
            self._action
        }:
            self._follow(action)
        self._listen(PoseStamped, self._name(topics.GOAL), self._overhear, topics.RELIABLE)
        self._listen(UUID, self._name(topics.WITHDRAWN_GOALS), self._withdraw, WITHDRAWN)

    def _overhear(self, goal: PoseStamped) -> None:
        if goal.pose.position.z == SIGNATURE:
            self.note_relayed(from_stamp(goal.header.stamp))
        else:
            self.note_foreign(self._name(topics.GOAL))

    def _withdraw(self, goal: UUID) -> None:
        self.note_withdrawal(bytes(goal.uuid))


def beside_navigator(navigator: str, action: str) -> str:
    """The name of another action of the same Nav2."""
    return posixpath.join(posixpath.dirname(navigator), action)


def _status_topic(action: str) -> str:
    return f"{action}/_action/status"


def _to_goal(entry: GoalStatus) -> ListedGoal:
    info, stage = entry.goal_info, _STAGES.get(entry.status, Stage.UNDER_WAY)
    return ListedGoal(bytes(info.goal_id.uuid), from_stamp(info.stamp), stage)
