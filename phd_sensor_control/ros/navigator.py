"""Sends goals to Nav2, and takes them back."""

from __future__ import annotations

import time
from contextlib import suppress

from action_msgs.srv import CancelGoal
from geometry_msgs.msg import PoseStamped
from rclpy.client import Client

from ..models.geometry import Pose
from .conversions import to_header, to_pose
from .node import ConfiguredNode
from .poses import Poses
from .topics import GOAL, RELIABLE, robot_name
from .transforms import PoseUnknown

# Nav2 turns each goal_pose into a goal of its own navigate_to_pose action.
_CANCEL_SERVICE = "navigate_to_pose/_action/cancel_goal"
_ACCEPT_TIME = 0.3  # s; a cancellation can overtake a goal on its way, so it is repeated after this


def cancel_client(node: ConfiguredNode, robot: int) -> Client:
    """Its service is ready exactly when this robot's Nav2 is running."""
    return node.create_client(CancelGoal, robot_name(node.config, robot, _CANCEL_SERVICE))


class Navigator:
    def __init__(self, node: ConfiguredNode, poses: Poses, robot: int) -> None:
        self._node, self._poses, self._robot = node, poses, robot
        self.topic = robot_name(node.config, robot, GOAL)
        self._goals = node.create_publisher(PoseStamped, self.topic, RELIABLE)
        self._cancel = cancel_client(node, robot)
        self._repeat = node.create_wall_timer(_ACCEPT_TIME, self._cancel_again)
        self._repeat.cancel()
        self._is_under_way = False
        self._sent: Pose | None = None
        self._listeners = 0

    @property
    def has_listener(self) -> bool:
        return bool(self._goals.get_subscription_count())

    def go(self, goal: Pose) -> None:
        """Each goal preempts Nav2, so one is repeated only for a listener that has just come."""
        listeners = self._goals.get_subscription_count()
        if goal != self._sent or listeners > self._listeners:
            self._publish(goal)
        self._sent, self._listeners = goal, listeners
        self.mark_under_way(True)

    def mark_under_way(self, is_under_way: bool) -> None:
        """Say whether there is a goal to take back, which another node may have sent."""
        self._is_under_way = is_under_way
        if is_under_way:
            self._repeat.cancel()

    def send_again(self) -> None:
        self._sent = None

    def halt(self) -> None:
        """Does nothing unless one of our goals is under way, so a user's own goal is left alone."""
        if not self._is_under_way:
            return
        self._is_under_way, self._sent = False, None
        if self._cancel.service_is_ready():
            self._cancel_goals()
            self._repeat.reset()
            return
        # Any other reader of goal_pose can be stopped only by a goal where the robot is.
        with suppress(PoseUnknown):
            self._publish(self._poses.robot(self._robot).pose)

    def close(self) -> None:
        if self._is_under_way or not self._repeat.is_canceled():
            self.halt()
            time.sleep(_ACCEPT_TIME)
            if not self._repeat.is_canceled():
                self._cancel_again()
                time.sleep(0.1)

    def _cancel_again(self) -> None:
        self._repeat.cancel()
        self._cancel_goals()

    def _cancel_goals(self) -> None:
        # An empty request cancels every goal. The answer would change nothing, so it is not kept.
        self._cancel.remove_pending_request(self._cancel.call_async(CancelGoal.Request()))

    def _publish(self, goal: Pose) -> None:
        header = to_header(self._node.now(), self._node.config.ros.map_frame)
        self._goals.publish(PoseStamped(header=header, pose=to_pose(goal)))
