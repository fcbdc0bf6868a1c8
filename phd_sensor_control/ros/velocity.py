"""cmd_vel, which is a Twist on older robots and a TwistStamped on newer ones.

A publisher of one type is never matched with a reader of the other, and neither is told. So the
type is taken from the ROS graph.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.duration import Duration

from . import topics
from .conversions import to_header
from .node import ConfiguredNode

_LOOK_PERIOD = 0.5  # s between looks at the graph
_DISCOVERY = 3.0  # s within which a new node has found all the readers that were there before it
_STOP_COMMANDS = 5  # A stop is repeated this often. Then cmd_vel is left free for a joystick.


class VelocityOutput:
    def __init__(self, node: ConfiguredNode, robot: int) -> None:
        self._node, settings = node, node.config.ros
        self._topic = _topic(node, robot)
        self._frame = topics.robot_name(node.config, robot, settings.base_frame)
        self._kind = TwistStamped if settings.stamped_cmd_vel else Twist
        self._publisher = node.create_publisher(self._kind, self._topic, topics.RELIABLE)
        self._read_as: set[type] = set()
        self._stops_left, self._readers, self._first_read = 0, 0, math.inf
        node.create_wall_timer(_LOOK_PERIOD, self._match_readers)

    @property
    def is_read(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    @property
    def problem(self) -> str:
        if not self.is_read:
            return f"nothing reads {self._topic}; start the base, or change ros.cmd_vel_topic"
        if len(self._read_as) > 1:
            return (
                f"{self._topic} is read both as Twist and as TwistStamped, and sent as "
                f"{self._kind.__name__}; set ros.stamped_cmd_vel to suit the base"
            )
        return ""

    def send(self, linear: float, angular: float) -> None:
        self._stop_new_readers()
        if linear or angular:
            self._stops_left = _STOP_COMMANDS
            self._publish(linear, angular)
        elif self._stops_left:
            self._stops_left -= 1
            self._publish(0.0, 0.0)

    def close(self) -> None:
        if self._stops_left:
            for _ in range(_STOP_COMMANDS):
                self._publish(0.0, 0.0)
                time.sleep(0.02)
            self._publisher.wait_for_all_acked(Duration(seconds=1))

    def _stop_new_readers(self) -> None:
        """The base may still be running on the last command of a follower that was killed."""
        now = time.monotonic()
        if now < self._first_read + _DISCOVERY:
            before, self._readers = self._readers, self._publisher.get_subscription_count()
            if self._readers > before:
                self._stops_left, self._first_read = _STOP_COMMANDS, min(self._first_read, now)

    def _match_readers(self) -> None:
        self._read_as = _kinds(self._node.get_subscriptions_info_by_topic(self._topic))
        if not self._read_as:
            return
        configured = TwistStamped if self._node.config.ros.stamped_cmd_vel else Twist
        kind = configured if configured in self._read_as else next(iter(self._read_as))
        # A base that is moving must get its stop in the type that moved it.
        if kind is not self._kind and not (self._stops_left and self._kind in self._read_as):
            self._node.destroy_publisher(self._publisher)
            self._publisher = self._node.create_publisher(kind, self._topic, topics.RELIABLE)
            self._kind, self._readers = kind, 0

    def _publish(self, linear: float, angular: float) -> None:
        command = Twist()
        command.linear.x, command.angular.z = float(linear), float(angular)
        if self._kind is TwistStamped:
            command = TwistStamped(header=to_header(self._node.now(), self._frame), twist=command)
        self._publisher.publish(command)


class VelocityInput:
    """Overhears what another driver, such as Nav2, tells the base."""

    def __init__(
        self, node: ConfiguredNode, robot: int, on_command: Callable[[float, float], None]
    ) -> None:
        self._node, self._topic, self._on_command = node, _topic(node, robot), on_command
        self._search = node.create_wall_timer(_LOOK_PERIOD, self._subscribe)

    def _subscribe(self) -> None:
        kinds = _kinds(self._node.get_publishers_info_by_topic(self._topic))
        if len(kinds) == 1:
            self._node.create_subscription(kinds.pop(), self._topic, self._receive, topics.LATEST)
            self._search.cancel()

    def _receive(self, message: Twist | TwistStamped) -> None:
        twist = message.twist if isinstance(message, TwistStamped) else message
        self._on_command(twist.linear.x, twist.angular.z)


def _topic(node: ConfiguredNode, robot: int) -> str:
    name = topics.robot_name(node.config, robot, node.config.ros.cmd_vel_topic)
    return str(node.resolve_topic_name(name))


def _kinds(endpoints: Iterable[Any]) -> set[type]:
    names = {endpoint.topic_type.rpartition("/")[2] for endpoint in endpoints}
    return {kind for kind in (Twist, TwistStamped) if kind.__name__ in names}
