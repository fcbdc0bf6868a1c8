"""From one sensor's messages to scans. The filter node, `replay` and the simulator all use this.

A message is any object with the right field names: rclpy's, one from a bag, or a plain one.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..models.geometry import TAU, Array, Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..models.sensor import Sensor
from ..settings.lidar import LaserSettings
from ..settings.sensing import SensorSettings
from .fields import read_named_fields
from .frames import Placement
from .lidar import Sweep, build_detector
from .readings import is_far_beyond, keep_returns, read_echo

_MESSAGE_TYPES = {
    "scan": "phd_sensor_control/msg/RangeScan",
    "range": "sensor_msgs/msg/Range",
    "laser": "sensor_msgs/msg/LaserScan",
}
_NARROWEST_CONE = 1e-6  # rad; a driver that states less does not know
_LEAST_NOISE = 1e-4  # m; as for `range_std`, since likelihoods are computed in float32
_CENTRE = Pose(0.0, 0.0)


def message_type(settings: SensorSettings) -> str:
    """As `package/msg/Name`."""
    parts = (settings.message_type or _MESSAGE_TYPES[settings.input]).split("/")
    return f"{parts[0]}/msg/{parts[-1]}"


class Decoder:
    """For one unit of one sensor on one robot, since a lidar's detector has a memory."""

    def __init__(
        self,
        name: str,
        settings: SensorSettings,
        sensor: Sensor,
        laser: LaserSettings,
        body_radius: float,
        robot: int = 0,
        unit: int = 0,
    ) -> None:
        self.name, self.settings, self.robot, self.unit = name, settings, robot, unit
        self._sensor, self._wall_margin, self.body_radius = sensor, laser.wall_margin, body_radius
        is_lidar = settings.input == "laser" and not settings.message_type
        self.detector = build_detector(laser, name, settings, body_radius) if is_lidar else None
        self.is_unproven = is_lidar
        """Of a lidar that has had no return yet. A covered one reads just as open ground does."""
        self._mismatch = ""
        self._nearest: deque[float] = deque(maxlen=10)

    @property
    def advice(self) -> str:
        """How the messages contradict the settings; empty if they do not."""
        # A code for "nothing", such as 65.535, never varies.
        if (
            len(set(self._nearest)) > 2
            and is_far_beyond(np.array(self._nearest), self._sensor).all()
        ):
            return (
                f"every range is far beyond sensors.{self.name}.max_range, such as "
                f"{self._nearest[-1]:.0f}; ranges must be in metres, not millimetres"
            )
        return self._mismatch

    def reset(self) -> None:
        if self.detector:
            self.detector.reset()

    def read(
        self,
        message: Any,
        placement: Placement,
        walls: OccupancyMap | None,
        mount: Pose = _CENTRE,
        pose_at: Callable[[float], Pose | None] = lambda time: None,
    ) -> Scan | None:
        """None where the message is no evidence either way; ScanError where it is malformed.

        `placement` is the sensor's at the time of the scan, and `pose_at` gives its pose at
        other times. `mount` is where it sits on the robot.
        """
        if self.detector:
            sweep = self._sweep(message, -1.0 if placement.upside_down else 1.0)
            scan = self.detector.read(sweep, placement.time, placement.pose, mount, pose_at, walls)
            self._check_returns(scan)
        else:
            scan = self._read_ranges(message, placement, walls, mount)
        return scan and replace(
            scan,
            height=placement.height,
            position_std=placement.position_std,
            yaw_std=placement.yaw_std,
            robot=self.robot,
            unit=self.unit,
        )

    def _sweep(self, message: Any, sign: float) -> Sweep:
        sweep = Sweep(
            sign * message.angle_min,
            sign * message.angle_increment,
            message.range_min,
            message.range_max,
            self._noted(message.ranges),
            message.time_increment,
            message.scan_time,
        )
        sweep.check()
        return sweep

    def _read_ranges(
        self, message: Any, placement: Placement, walls: OccupancyMap | None, mount: Pose
    ) -> Scan | None:
        settings = self.settings
        scan = Scan(placement.time, placement.pose, np.empty(0), sensor=self.name)
        cone, nearest, furthest = self._sensor.field_of_view, 0.0, math.inf
        if settings.message_type:
            ranges, tags = read_named_fields(message, settings)
            scan = replace(scan, ranges=self._noted(ranges), tags=tags)
        elif settings.input == "scan":
            bearings = self._bearings(message, -1.0 if placement.upside_down else 1.0)
            scan = replace(scan, ranges=self._noted(message.ranges), bearings=bearings)
        else:
            # Drivers leave at zero what they do not know, and Humble's Range has no variance.
            variance = getattr(message, "variance", 0.0)
            noise = None
            if 0 < variance < math.inf:
                noise = min(max(math.sqrt(variance), _LEAST_NOISE), self._sensor.reach)
            scan = replace(scan, ranges=self._noted([message.range]), range_std=noise)
            nearest = message.min_range if message.min_range > 0 else nearest
            furthest = message.max_range if message.max_range > 0 else furthest
            if settings.returns == "nearest" and message.field_of_view >= _NARROWEST_CONE:
                cone = min(cone, message.field_of_view)
                self._check_cone(message.field_of_view)
        if settings.tags and scan.tags is None:
            scan = replace(scan, tags=(settings.tags[self.unit],) * len(scan.ranges))
        returns = keep_returns(scan, nearest, furthest)
        if returns is None or settings.returns != "nearest":
            return returns
        blocking = None if settings.sees_through_walls else walls
        body = (mount, self.body_radius)
        return read_echo(returns, self._sensor, cone, furthest, blocking, self._wall_margin, body)

    def _bearings(self, message: Any, sign: float) -> Array | None:
        count, bearings = len(message.ranges), sign * np.asarray(message.bearings, dtype=float)
        if bearings.size != count and (bearings.size or self.settings.bearings):
            raise ScanError(f"it has {count} ranges and {bearings.size} bearings")
        if not self.settings.bearings:
            if bearings.size:
                self._mismatch = (
                    f"its bearings are unused; set sensors.{self.name}.bearings to true"
                )
            return None
        if (np.abs(bearings[np.isfinite(bearings)]) > 2 * TAU).any():
            raise ScanError("its bearings must be in radians, not degrees")
        return bearings

    def _noted(self, readings: Any) -> Array:
        """The readings as an array, with the nearest remembered to check their unit."""
        ranges = np.asarray(readings, dtype=np.float64)
        nearest = np.min(ranges, where=ranges > 0, initial=math.inf)
        if nearest < math.inf:
            self._nearest.append(float(nearest))
        return ranges

    def _check_returns(self, scan: Scan | None) -> None:
        if scan and (scan.obstacles is None or scan.obstacles.size):
            self.is_unproven = False
        self._mismatch = ""
        if scan is None:
            self._mismatch = "its sweeps are blank, so it is probably covered or broken"
        elif self.is_unproven:
            self._mismatch = (
                "it has had no return yet, so it may be covered or broken; "
                "on open ground, step in front of it or set ros.area_is_clear: true"
            )

    def _check_cone(self, width: float) -> None:
        """The filter uses each message's own cone, but the planner knows only the setting."""
        if width < 0.9 * self._sensor.field_of_view:
            self._mismatch = f"set sensors.{self.name}.field_of_view to its {width:.2f} rad"
