"""Publishes the simulated world as a robot's drivers would, and its truth for viewers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import OccupancyGrid, Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan, Range

from phd_sensor_control.msg import FusedScan, RangeScan, Track, Tracks

from ...models.geometry import Pose
from ...models.occupancy import OccupancyMap
from ...models.sensor import configured_mounts
from ...simulation.simulation import SimulatedScan
from ...simulation.world import Targets
from .. import conversions, topics, transforms
from ..node import ConfiguredNode
from .gazebo import Sweep

TRUTH = "truth"
CLUTTER = "clutter"
OSPA = "ospa"

_KINDS = {"scan": RangeScan, "range": Range, "laser": LaserScan}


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

        # The robot is localised perfectly, so its odom frame never leaves the map's.
        links = [(self._frame, odom, Pose(0.0, 0.0)) for odom in self._odom_frames]
        self._sensors, self._sensor_frames = {}, {}
        for robot in robots:
            for name, sensor in config.sensors.items():
                for unit, mount in enumerate(configured_mounts(sensor)):
                    topic = topics.robot_name(config, robot, sensor.topics[unit])
                    frame = sensor.frames[unit] if sensor.frames else f"{name}_{unit + 1}"
                    frame = topics.robot_name(config, robot, frame)
                    links.append((self._bases[robot], frame, mount))
                    self._sensor_frames[robot, name, unit] = frame
                    self._sensors[robot, name, unit] = node.create_publisher(
                        _KINDS[sensor.input], topic, topics.RELIABLE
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
            publisher.publish(message)
        if self._tf:
            self._tf.send(time, zip(self._odom_frames, self._bases, poses, strict=True))

    def scans(self, scans: Sequence[SimulatedScan]) -> None:
        for simulated in scans:
            scan, source = simulated.scan, (simulated.robot, simulated.scan.sensor, simulated.unit)
            if self._clutter.get_subscription_count():
                self._clutter.publish(self._false_part(simulated))
            sensor, frame = self._config.sensors[scan.sensor], self._sensor_frames[source]
            if sensor.input == "scan":
                message = conversions.to_range_scan(scan, frame)
            else:
                message = Range(
                    header=conversions.to_header(scan.time, frame),
                    field_of_view=sensor.field_of_view,
                    min_range=sensor.min_range,
                    max_range=sensor.max_range,
                    range=float(scan.ranges[0]) if len(scan.ranges) else math.inf,
                )
            self._sensors[source].publish(message)

    def sweep(self, sweep: Sweep) -> None:
        source, sensor = (sweep.robot, sweep.sensor, sweep.unit), self._config.sensors[sweep.sensor]
        self._sensors[source].publish(
            LaserScan(
                header=conversions.to_header(sweep.time, self._sensor_frames[source]),
                angle_min=sweep.angle_min,
                angle_max=sweep.angle_min + sweep.angle_step * (len(sweep.ranges) - 1),
                angle_increment=sweep.angle_step,
                scan_time=self._config.scan_period,
                range_min=sensor.min_range,
                range_max=sensor.max_range,
                ranges=sweep.ranges,
            )
        )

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

    def _false_part(self, simulated: SimulatedScan) -> FusedScan:
        scan, false = simulated.scan, simulated.is_clutter
        bearings = None if scan.bearings is None else scan.bearings[false]
        false_scan = replace(scan, ranges=scan.ranges[false], bearings=bearings)
        message = conversions.to_fused_scan(
            false_scan, conversions.to_header(scan.time, self._frame)
        )
        message.robot, message.unit = simulated.robot, simulated.unit
        return message
