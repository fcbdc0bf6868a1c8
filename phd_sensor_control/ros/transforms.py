"""The one module that imports tf's message type. The nodes run without it, on Odometry."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ..models.geometry import Pose
from .conversions import to_header, to_quaternion

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None

__all__ = ["AVAILABLE", "STATIC", "Link", "TFMessage", "TransformWriter"]

AVAILABLE = TFMessage is not None
STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)

Link = tuple[str, str, Pose]
"""A parent frame, a child frame, and the child's pose in the parent."""


class TransformWriter:
    """Broadcasts frames in the plane. Needs `AVAILABLE`."""

    def __init__(self, node: Node) -> None:
        self._node, self._static = node, node.create_publisher(TFMessage, "/tf_static", STATIC)

    @cached_property
    def _moving(self) -> Any:
        """Made on first use, as an idle publisher would hide that nothing else sends tf."""
        return self._node.create_publisher(TFMessage, "/tf", 100)

    def send(self, time: float, links: Iterable[Link]) -> None:
        self._moving.publish(TFMessage(transforms=[_to_transform(time, *link) for link in links]))

    def send_static(self, links: Iterable[Link]) -> None:
        """Give all static links in one call, since a listener may keep only the last message."""
        self._static.publish(TFMessage(transforms=[_to_transform(0.0, *link) for link in links]))


def _to_transform(time: float, parent: str, child: str, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=to_header(time, parent), child_frame_id=child)
    message.transform.translation.x = float(pose.x)
    message.transform.translation.y = float(pose.y)
    message.transform.rotation = to_quaternion(pose.yaw)
    return message
