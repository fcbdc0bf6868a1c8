"""The one module that imports tf2. The nodes run without it, on Odometry."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time

from ..config import ConfigError
from ..models.geometry import Pose
from .conversions import MAX_COORDINATE, from_stamp, to_header, to_quaternion

try:
    import tf2_ros
    from tf_transformations import quaternion_matrix
except ImportError as error:
    MISSING = str(error)
else:
    MISSING = ""
AVAILABLE = not MISSING

Link = tuple[str, str, Pose]
"""A parent frame, a child frame, and the child's pose in the parent."""


class PoseUnknown(LookupError):
    """The message says what is missing, in words for the user."""


class Placement(NamedTuple):
    time: float
    pose: Pose
    upside_down: bool = False


class TransformReader:
    """Looks frames up without ever waiting; `on_change` says when to try again."""

    def __init__(self, node: Node, on_change: Callable[[], None]) -> None:
        if MISSING:
            raise ConfigError(
                f"ros.pose_source: tf needs tf2_ros and tf_transformations ({MISSING}); "
                "install them, or choose 'odometry'"
            )

        class NotifyingBuffer(tf2_ros.Buffer):  # type: ignore[misc]
            def set_transform(self, *arguments: Any) -> None:
                super().set_transform(*arguments)
                on_change()

        self._buffer = NotifyingBuffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node)

    def lookup(self, parent: str, child: str, stamp: Stamp | None) -> Placement:
        """The child in the parent's plane at a stamp, or at the latest time for None."""
        when = Time() if stamp is None else Time.from_msg(stamp)
        try:
            found = self._buffer.lookup_transform(parent, child, when)
        except tf2_ros.TransformException as error:
            raise PoseUnknown(f"no transform from {parent} to {child}: {error}".strip()) from None
        shift, q = found.transform.translation, found.transform.rotation
        rotation = quaternion_matrix([q.x, q.y, q.z, q.w])
        pose = Pose(shift.x, shift.y, math.atan2(rotation[1, 0], rotation[0, 0]))
        if not all(abs(value) < MAX_COORDINATE for value in pose):
            raise PoseUnknown(f"the transform from {parent} to {child} is not finite")
        return Placement(from_stamp(found.header.stamp), pose, bool(rotation[2, 2] < 0))

    def clear(self) -> None:
        """Forget all but static transforms."""
        self._buffer.clear()


class TransformWriter:
    """Broadcasts frames in the plane. Needs `AVAILABLE`."""

    def __init__(self, node: Node) -> None:
        self._moving = tf2_ros.TransformBroadcaster(node)
        self._static = tf2_ros.StaticTransformBroadcaster(node)

    def send(self, time: float, links: Iterable[Link]) -> None:
        self._moving.sendTransform([_to_transform(time, *link) for link in links])

    def send_static(self, links: Iterable[Link]) -> None:
        """Give all static links in one call: on Humble a second call replaces the first."""
        self._static.sendTransform([_to_transform(0.0, *link) for link in links])


def _to_transform(time: float, parent: str, child: str, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=to_header(time, parent), child_frame_id=child)
    message.transform.translation.x = float(pose.x)
    message.transform.translation.y = float(pose.y)
    message.transform.rotation = to_quaternion(pose.yaw)
    return message
