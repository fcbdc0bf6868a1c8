"""Fills the pose buffer from tf, or from Odometry topics."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry

from ..sensing.frames import Placement
from ..sensing.messages import seconds
from ..sensing.poses import PoseBuffer
from . import transforms
from .diagnostics import explain_silence
from .node import ConfiguredNode
from .topics import SENSOR, robot_name


class Poses:
    """Lookups raise PoseUnknown. `on_change` is called when one may newly succeed."""

    def __init__(self, node: ConfiguredNode, on_change: Callable[[], None] = lambda: None) -> None:
        self._node, self._on_change = node, on_change
        config = node.config
        self.buffer = buffer = PoseBuffer(config.ros, config.robot.count, self._explain_silence)
        self.clear, self.refusal = buffer.clear, buffer.refusal
        node.on_clock_rewind(buffer.clear)
        for robot in range(config.robot.count):
            name = partial(robot_name, config, robot)
            if config.ros.pose_source == "odometry":
                self._read(Odometry, name(config.ros.odometry_topic), buffer.add_odometry, robot)
                continue
            topic = name(config.ros.covariance_topic)
            self._read(PoseWithCovarianceStamped, topic, buffer.add_covariance, robot)
            if node.resolve_topic_name(name("tf")) != node.resolve_topic_name("/tf"):
                self._read_tf(name("tf"), robot)
        if config.ros.pose_source == "tf":
            self._read_tf("/tf", None)

    def robot(self, robot: int, stamp: Time | None = None) -> Placement:
        """At a stamp, or the latest known."""
        return self.buffer.robot(robot, None if stamp is None else seconds(stamp))

    def _read_tf(self, topic: str, robot: int | None) -> None:
        if transforms.AVAILABLE:
            add = self.buffer.add_transforms
            self._read(transforms.TFMessage, topic, add, robot)
            static = partial(add, is_static=True)
            self._read(transforms.TFMessage, f"{topic}_static", static, robot, transforms.STATIC)

    def _read(
        self, kind: type, topic: str, add: Callable[..., None], robot: int | None, qos: Any = SENSOR
    ) -> None:
        self._node.subscribe_to_all(kind, topic, lambda m: add(m, robot), qos, self._on_change)

    def _explain_silence(self, robot: int) -> str:
        config = self._node.config
        if config.ros.pose_source == "odometry":
            topic = robot_name(config, robot, config.ros.odometry_topic)
            return explain_silence(self._node, topic, Odometry)
        if not transforms.AVAILABLE:
            return "tf2_msgs is not installed; install it, or set ros.pose_source to odometry"
        return explain_silence(self._node, "/tf", transforms.TFMessage)
