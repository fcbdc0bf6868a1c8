"""Where a robot and its sensors are, from tf or from an Odometry topic. Nothing here waits."""

from __future__ import annotations

import bisect
from collections.abc import Callable

from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry

from ..models.geometry import Pose, wrap_angle
from .conversions import from_pose, from_stamp
from .diagnostics import Drops, explain_silence
from .node import ConfiguredNode
from .topics import SENSOR, robot_name
from .transforms import Placement, PoseUnknown, TransformReader

_HISTORY = 2000  # poses: ten seconds at 200 Hz


class OdometryHistory:
    def __init__(self, node: ConfiguredNode, topic: str, on_change: Callable[[], None]) -> None:
        self._node, self._topic, self._on_change = node, topic, on_change
        self._poses: list[Placement] = []
        self.drops = Drops("malformed")
        node.create_subscription(Odometry, topic, self._receive, SENSOR)

    def _receive(self, message: Odometry) -> None:
        settings, frame = self._node.config.ros, message.header.frame_id.lstrip("/")
        try:
            if frame not in ("", settings.map_frame):
                raise ValueError(
                    f"it is in frame {frame}, and ros.map_frame is {settings.map_frame}"
                )
            placement = Placement(from_stamp(message.header.stamp), from_pose(message.pose.pose))
        except ValueError as error:
            self.drops.add("malformed", f"dropped odometry on {self._topic}: {error}")
            return
        # After a rewind, or one wild stamp, the poses of the future would hide all new ones.
        while self._poses and self._poses[-1].time > placement.time + settings.timeout:
            self._poses.pop()
        bisect.insort(self._poses, placement, key=lambda known: known.time)
        del self._poses[:-_HISTORY]
        self._on_change()

    def lookup(self, time: float | None) -> Placement:
        if not self._poses:
            raise PoseUnknown(
                self.drops.recent or explain_silence(self._node, self._topic, Odometry)
            )
        if time is None:
            return self._poses[-1]
        index = bisect.bisect_left(self._poses, time, key=lambda known: known.time)
        if index < len(self._poses) and self._poses[index].time == time:
            return self._poses[index]
        if not 0 < index < len(self._poses):
            raise PoseUnknown(
                f"no pose at {time:.3f} s: those on {self._topic} span "
                f"{self._poses[0].time:.3f} to {self._poses[-1].time:.3f} s"
            )
        (start, before, _), (end, after, _) = self._poses[index - 1 : index + 1]
        if end - start > self._node.scan_timeout:
            raise PoseUnknown(
                f"no pose at {time:.3f} s: {self._topic} has a {end - start:.1f} s gap"
            )
        share = (time - start) / (end - start)
        x, y = before.x + share * (after.x - before.x), before.y + share * (after.y - before.y)
        yaw = before.yaw + share * float(wrap_angle(after.yaw - before.yaw))
        return Placement(time, Pose(x, y, yaw))

    def clear(self) -> None:
        self._poses.clear()


class Poses:
    """Lookups raise PoseUnknown. `on_change` is called when one may newly succeed."""

    def __init__(self, node: ConfiguredNode, on_change: Callable[[], None] = lambda: None) -> None:
        self._node, self._config = node, node.config
        self._tf: TransformReader | None = None
        self._odometry: list[OdometryHistory] = []
        if self._config.ros.pose_source == "tf":
            self._tf = TransformReader(node, on_change)
        else:
            for robot in range(self._config.robot.count):
                topic = robot_name(self._config, robot, self._config.ros.odometry_topic)
                self._odometry.append(OdometryHistory(node, topic, on_change))
        node.on_clock_rewind(self.clear)

    @property
    def malformed(self) -> int:
        return sum(sum(history.drops.counts.values()) for history in self._odometry)

    def robot(self, robot: int, stamp: Time | None = None) -> Placement:
        """At a stamp, or the latest known."""
        if self._tf is None:
            return self._odometry[robot].lookup(None if stamp is None else from_stamp(stamp))
        return self._tf.lookup(self._config.ros.map_frame, self._base_frame(robot), stamp)

    def current(self, robot: int) -> Pose:
        """The latest pose, if it is fresh enough to drive on."""
        latest = self.robot(robot)
        age = self._node.now() - latest.time
        # Simulated time may move in steps of a whole scan period, and reach us after the pose.
        if not -self._node.scan_timeout <= age <= self._config.ros.timeout:
            raise PoseUnknown(f"the pose is stale: {describe_age(age)}")
        return latest.pose

    def sensor(self, robot: int, frame: str, mount: Pose | None, stamp: Time) -> Placement:
        """A configured mount comes before tf. With neither, the sensor is at the robot's centre."""
        if self._tf is not None and mount is None and frame:
            return self._tf.lookup(self._config.ros.map_frame, frame, stamp)
        time, pose, _ = self.robot(robot, stamp)
        return Placement(time, pose.compose(mount) if mount else pose)

    def mount(self, robot: int, frame: str) -> Pose | None:
        """Where tf puts a frame on the robot, if it does."""
        if self._tf is None or not frame:
            return None
        try:
            return self._tf.lookup(self._base_frame(robot), frame, None).pose
        except PoseUnknown:
            return None

    def clear(self) -> None:
        if self._tf is not None:
            self._tf.clear()
        for history in self._odometry:
            history.clear()

    def _base_frame(self, robot: int) -> str:
        return robot_name(self._config, robot, self._config.ros.base_frame)


def describe_age(age: float) -> str:
    if 0 <= age < 3600:
        return f"{age:.1f} s old"
    return f"stamped {-age:+.1f} s from this node's clock; check use_sim_time and the clocks"
