"""Publishes the simulated world as a robot's drivers would, and its truth for viewers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import OccupancyGrid, Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, PointCloud2, PointField, Range

from phd_sensor_control.msg import FusedScan, RangeScan, TaggedScan, Track, Tracks

from ...models.geometry import Pose
from ...models.occupancy import OccupancyMap
from ...models.sensor import configured_mounts
from ...simulation.lidar import LaserMessage
from ...simulation.ranging import CloudMessage, RangeMessage
from ...simulation.simulation import TAGGED_SCAN, Reading, SimulatedScan
from ...simulation.world import Targets
from .. import conversions, topics, transforms
from ..node import ConfiguredNode

TRUTH = "truth"
CLUTTER = "clutter"
OSPA = "ospa"

_KINDS = {"scan": RangeScan, "range": Range, "laser": LaserScan, "points": PointCloud2}
_FIELDS = {
    RangeScan: ["ranges", "bearings"],
    TaggedScan: ["ranges", "bearings"],
    Range: ["range", "field_of_view", "min_range", "max_range"],
    LaserScan: [field.name for field in fields(LaserMessage) if field.name != "stamp"],
}


class Outlet:
    def __init__(self, node: ConfiguredNode, walls: OccupancyMap | None) -> None:
        config = self._config = node.config
        robots = range(config.robot.count)
        self._frame = config.ros.map_frame
        self._bases = [topics.robot_name(config, robot, config.ros.base_frame) for robot in robots]
        self._odom_frames = [topics.robot_name(config, robot, "odom") for robot in robots]
        self._clock = node.create_publisher(Clock, "/clock", topics.RELIABLE)
        self._truth = node.create_publisher(Tracks, TRUTH, topics.RELIABLE)
        self._clutter = node.create_publisher(FusedScan, CLUTTER, topics.FUSED)
        self._odometry = [
            node.create_publisher(
                Odometry,
                topics.robot_name(config, robot, config.ros.odometry_topic),
                topics.RELIABLE,
            )
            for robot in robots
        ]

        # Every error of localisation is put in the robot's pose, so odom never leaves the map.
        links = [(self._frame, odom, Pose(0.0, 0.0)) for odom in self._odom_frames]
        self._sensors, self._sensor_frames = {}, {}
        for robot in robots:
            for name, sensor in config.sensors.items():
                kind = TaggedScan if sensor.message_type == TAGGED_SCAN else _KINDS[sensor.input]
                for unit, mount in enumerate(configured_mounts(sensor)):
                    topic = topics.robot_name(config, robot, sensor.topics[unit])
                    frame = sensor.frames[unit] if sensor.frames else f"{name}_{unit + 1}"
                    frame = topics.robot_name(config, robot, frame)
                    links.append((self._bases[robot], frame, mount))
                    self._sensor_frames[robot, name, unit] = frame
                    self._sensors[robot, name, unit] = node.create_publisher(
                        kind, topic, topics.RELIABLE
                    )
        self._tf = transforms.TransformWriter(node) if transforms.AVAILABLE else None
        if self._tf:
            self._tf.send_static(link for link in links if link[0] != link[1])
        if walls:
            header = conversions.to_header(0.0, self._frame)
            self._map = node.create_publisher(OccupancyGrid, config.ros.map_topic, topics.LATCHED)
            self._map.publish(
                conversions.to_grid(walls.cells, walls.resolution, walls.origin, header)
            )

    @property
    def is_watched(self) -> bool:
        return bool(self._truth.get_subscription_count())

    def poses(self, time: float, poses: Sequence[Pose]) -> None:
        """The clock, and where each robot is by it."""
        self._clock.publish(Clock(clock=conversions.to_stamp(time)))
        header = conversions.to_header(time, self._frame)
        for publisher, base, pose in zip(self._odometry, self._bases, poses, strict=True):
            message = Odometry(header=header, child_frame_id=base)
            message.pose.pose = conversions.to_pose(pose)
            message.pose.pose.position.z = self._config.world.sensor_height
            message.pose.covariance[[0, 7]] = self._config.world.pose_std**2
            publisher.publish(message)
        if self._tf:
            self._tf.send(time, zip(self._odom_frames, self._bases, poses, strict=True))

    def reading(self, reading: Reading) -> None:
        source, time, message = reading
        kind = self._sensors[source].msg_type
        header = conversions.to_header(time, self._sensor_frames[source])
        if isinstance(message, CloudMessage):
            values = vars(message) | {"fields": [PointField(**f._asdict()) for f in message.fields]}
        else:
            values = {n: np.asarray(getattr(message, n), float).tolist() for n in _FIELDS[kind]}
        if isinstance(message, RangeMessage) and kind is TaggedScan:
            values["tags"] = list(message.tags)
        self._sensors[source].publish(kind(header=header, **values))

    def clutter(self, scans: Sequence[SimulatedScan]) -> None:
        for simulated in scans if self._clutter.get_subscription_count() else ():
            false = simulated.scan.select(simulated.is_clutter)
            header = conversions.to_header(false.time, self._frame)
            self._clutter.publish(conversions.to_fused_scan(false, header))

    def truth(self, time: float, targets: Targets) -> None:
        if not self.is_watched:
            return
        columns = targets.ids.tolist(), targets.positions.T.tolist(), targets.velocities.T.tolist()
        tracks = [
            Track(id=name, existence=1.0, position=Point(x=x, y=y), velocity=Vector3(x=vx, y=vy))
            for name, (x, y), (vx, vy) in zip(*columns, strict=True)
        ]
        header = conversions.to_header(time, self._frame)
        self._truth.publish(Tracks(header=header, tracks=tracks, expected_count=float(len(tracks))))
