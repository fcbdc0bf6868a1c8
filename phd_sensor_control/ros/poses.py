"""A pose buffer that fills itself from tf, or from Odometry topics."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry

from ..sensing.poses import PoseBuffer
from . import transforms
from .diagnostics import explain_silence
from .node import ConfiguredNode
from .topics import SENSOR, robot_name


class Poses(PoseBuffer):
    """Lookups raise PoseUnknown. `on_change` is called when one may newly succeed."""

    def __init__(self, node: ConfiguredNode, on_change: Callable[[], None] = lambda: None) -> None:
        self._node, self._on_change = node, on_change
        config = node.config
        super().__init__(config.ros, config.robot.count, self._why_silent)
        node.on_clock_rewind(self.clear)
        for robot in range(config.robot.count):
            name = partial(robot_name, config, robot)
            if config.ros.pose_source == "odometry":
                self._read(Odometry, name(config.ros.odometry_topic), self.add_odometry, robot)
                continue
            topic = name(config.ros.covariance_topic)
            self._read(PoseWithCovarianceStamped, topic, self.add_covariance, robot)
            if node.resolve_topic_name(name("tf")) != node.resolve_topic_name("/tf"):
                self._read_tf(name("tf"), robot)
        if config.ros.pose_source == "tf":
            self._read_tf("/tf", None)

    def _read_tf(self, topic: str, robot: int | None) -> None:
        if transforms.AVAILABLE:
            self._read(transforms.TFMessage, topic, self.add_transforms, robot)
            static = partial(self.add_transforms, is_static=True)
            self._read(transforms.TFMessage, f"{topic}_static", static, robot, transforms.STATIC)

    def _read(
        self, kind: type, topic: str, add: Callable[..., None], robot: int | None, qos: Any = SENSOR
    ) -> None:
        self._node.subscribe_to_all(kind, topic, lambda m: add(m, robot), qos, self._on_change)

    def _why_silent(self, robot: int) -> str:
        config = self._node.config
        if config.ros.pose_source == "odometry":
            topic = robot_name(config, robot, config.ros.odometry_topic)
            return explain_silence(self._node, topic, Odometry)
        if not transforms.AVAILABLE:
            return "tf2_msgs is not installed; install it, or set ros.pose_source to odometry"
        return explain_silence(self._node, "/tf", transforms.TFMessage)
