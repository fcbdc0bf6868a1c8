"""A pose buffer that fills itself from tf, and from Odometry topics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..models.geometry import Pose
from ..sensing.frames import Placement, PoseUnknown
from ..sensing.poses import PoseBuffer
from . import transforms
from .diagnostics import explain_silence
from .node import ConfiguredNode, Gate
from .topics import SENSOR, robot_name

_DISCOVERY = 2.0  # s after the start within which a latched message is expected
_LOOK_PERIOD = 0.5  # s
_LONGEST_NAP = 0.12  # s for which poses may wait in the middleware, whose queue holds 200


class Poses(PoseBuffer):
    """Lookups raise PoseUnknown. While one `is_awaited`, each new pose calls `on_change`.

    Otherwise poses do not wake the node, and are taken in when they are needed.
    """

    def __init__(
        self,
        node: ConfiguredNode,
        on_change: Callable[[], None] = lambda: None,
        is_awaited: Callable[[], bool] = lambda: False,
    ) -> None:
        self._node, self._on_change = node, on_change
        self._takers: list[Callable[[], None]] = []
        self._taken_at, needs_arrival = 0.0, node.config.ros.pose_stamps == "arrival"
        self._gate = Gate(
            lambda: needs_arrival or is_awaited() or monotonic() > self._taken_at + _LONGEST_NAP
        )
        config = node.config
        super().__init__(config.ros, config.robot.count, node.now, self._why_silent)
        node.on_clock_rewind(self.clear)
        self._started, self._statics_heard = monotonic(), Counter[str]()
        for robot in range(config.robot.count):
            name = partial(robot_name, config, robot)
            if config.ros.pose_source == "odometry":
                self._stream(Odometry, name(config.ros.odometry_topic), self.add_odometry, robot)
            else:
                self._read_covariance(name(config.ros.covariance_topic), robot)
            if node.resolve_topic_name(name("tf")) != node.resolve_topic_name("/tf"):
                self._read_tf(name("tf"), robot)
        self._read_tf("/tf", None)

    def catch_up(self) -> None:
        self._taken_at = monotonic()
        for take in self._takers:
            take()

    def clear(self) -> None:
        """Of the poses that still wait, too."""
        self.catch_up()
        super().clear()

    def robot(self, robot: int, time: float | None = None) -> Placement:
        self.catch_up()
        return super().robot(robot, time)

    def sensor(self, robot: int, frame: str, mount: Pose | None, time: float) -> Placement:
        """The first scans may overtake tf_static, and must not be put at the robot's centre."""
        is_early = monotonic() < self._started + _DISCOVERY
        needs_tf = mount is None and frame not in ("", self._settings.map_frame)
        if is_early and needs_tf and not self.is_in_tf(robot, frame):
            for topic, heard in self._statics_heard.items():
                if heard < self._node.count_publishers(topic):
                    raise PoseUnknown(f"no transform to {frame}: {topic} has not arrived yet")
        return super().sensor(robot, frame, mount, time)

    def _read_tf(self, topic: str, robot: int | None) -> None:
        if not transforms.AVAILABLE:
            return
        static = self._node.resolve_topic_name(f"{topic}_static")
        self._statics_heard[static] = 0

        def add_static(message: Any, robot: int | None) -> None:
            self._statics_heard[static] += 1
            self.add_transforms(message, robot, is_static=True)

        self._stream(transforms.TFMessage, topic, self.add_transforms, robot)
        self._read(transforms.TFMessage, f"{topic}_static", add_static, robot, transforms.STATIC)

    def _read_covariance(self, topic: str, robot: int) -> None:
        """AMCL latches its pose, and sends no other until the robot moves.

        A latched subscription would not match a volatile publisher, and both ends would warn of
        that. So one is added only when there is a publisher for it.
        """
        node = self._node
        read = partial(self._read, PoseWithCovarianceStamped, topic, self.add_covariance, robot)

        def look() -> None:
            for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(topic)):
                offer = publisher.qos_profile
                if offer.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                    timer.cancel()
                    read(
                        QoSProfile(
                            depth=1, durability=offer.durability, reliability=offer.reliability
                        )
                    )
                    return

        read()
        timer = node.create_wall_timer(_LOOK_PERIOD, look)

    def _read(
        self, kind: type, topic: str, add: Callable[..., None], robot: int | None, qos: Any = SENSOR
    ) -> None:
        self._node.subscribe_to_all(kind, topic, lambda m: add(m, robot), qos, self._on_change)

    def _stream(self, kind: type, topic: str, add: Callable[..., None], robot: int | None) -> None:
        def then() -> None:
            self.catch_up()
            self._on_change()

        subscribe = self._node.subscribe_to_all
        self._takers.append(
            subscribe(kind, topic, lambda m: add(m, robot), SENSOR, then, self._gate)
        )

    def _why_silent(self, robot: int) -> str:
        config = self._node.config
        if config.ros.pose_source == "odometry":
            topic = robot_name(config, robot, config.ros.odometry_topic)
            return explain_silence(self._node, topic, Odometry)
        if not transforms.AVAILABLE:
            return "tf2_msgs is not installed; install it, or set ros.pose_source to odometry"
        return explain_silence(self._node, "/tf", transforms.TFMessage)
