"""From one sensor's messages to scans. The filter node, `replay` and the simulator all use this.

A message is any object with the right field names: rclpy's, one from a bag, or a plain one.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..models.geometry import TAU, Array, Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..models.sensor import Sensor
from ..settings.lidar import LaserSettings
from ..settings.sensing import SensorSettings
from .coverage import Coverage
from .fields import Ranges, read_named_fields
from .frames import Placement
from .lidar import Detector, LidarDetector, Sweep, Track, build_detector
from .lidar.plane import as_rows
from .lidar.sweep import Beams
from .readings import is_far_beyond, keep_returns, read_echo, too_near
from .vitals import LidarVitals, SonarVitals

_MESSAGE_TYPES = {
    "scan": "phd_sensor_control/msg/RangeScan",
    "range": "sensor_msgs/msg/Range",
    "laser": "sensor_msgs/msg/LaserScan",
}
_NARROWEST_CONE = 1e-6  # rad; a driver that states less does not know
_LEAST_NOISE = 1e-4  # m; as for `range_std`, since likelihoods are computed in float32
_CENTRE = Pose(0.0, 0.0)
_NO_RETURN_YET = (
    "it has had no return yet, so it may be covered or broken; "
    "on open ground, step in front of it or set ros.area_is_clear: true"
)


def message_type(settings: SensorSettings) -> str:
    """As `package/msg/Name`."""
    parts = (settings.message_type or _MESSAGE_TYPES[settings.input]).split("/")
    return f"{parts[0]}/msg/{parts[-1]}"


class Decoder:
    """For one topic of one sensor on one robot, since a lidar's detector has a memory."""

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
        self.coverage: Coverage | None = None
        """Of the latest message, where that is a lidar's or a sonar's and says anything new."""
        self._lidar, self._sonar = LidarVitals(settings.max_range), SonarVitals()
        self._mismatch = ""
        self._nearest: deque[float] = deque(maxlen=10)

    @property
    def is_unproven(self) -> bool:
        """Of a lidar that has had no return. A covered one reads just as open ground does."""
        return self.detector is not None and self._lidar.is_unproven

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
        return self._lidar.fault or self._sonar.fault or self._mismatch

    def reset(self) -> None:
        self._lidar, self._sonar = LidarVitals(self.settings.max_range), SonarVitals()
        if self.detector:
            self.detector.reset()

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        """The filter's tracks after a scan. A lidar's detector learns from those after its own."""
        is_own = (scan.sensor, scan.robot, scan.unit) == (self.name, self.robot, self.unit)
        if is_own and isinstance(self.detector, LidarDetector):
            self.detector.recognise(tracks)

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
        self.coverage = None
        if self.detector:
            scan = self._read_sweep(self.detector, message, placement, walls, mount, pose_at)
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

    def _read_sweep(
        self,
        detector: Detector,
        message: Any,
        placement: Placement,
        walls: OccupancyMap | None,
        mount: Pose,
        pose_at: Callable[[float], Pose | None],
    ) -> Scan | None:
        sign, pose = -1.0 if placement.upside_down else 1.0, placement.pose
        sweep = Sweep(
            sign * message.angle_min,
            sign * message.angle_increment,
            message.range_min,
            message.range_max,
            self._noted(message.ranges),
            message.time_increment,
            message.scan_time,
        )
        beams = Beams.read(sweep, mount, self.body_radius)
        depths, scan = self._lidar.believed(beams, pose, walls), None
        if depths is None:
            return None
        if not self._lidar.fault:
            scan = detector.read(sweep, placement.time, pose, mount, pose_at, walls)
        self._mismatch = _NO_RETURN_YET if self.is_unproven else ""
        # The shipped detector's obstacles are corrected for the robot's motion during the sweep.
        obstacles = scan.obstacles if scan else np.empty((2, 0))
        if obstacles is None:
            obstacles = pose.apply(as_rows(beams.points))
        view = (
            beams.bearings[0] - beams.step / 2,
            beams.step,
            max(0.0, sweep.range_min),
            beams.reach,
            bool((sweep.ranges >= beams.reach).any()),
        )
        self._cover(placement, mount, view, np.where(beams.is_too_near, -np.inf, depths), obstacles)
        return scan

    def _read_ranges(
        self, message: Any, placement: Placement, walls: OccupancyMap | None, mount: Pose
    ) -> Scan | None:
        settings = self.settings
        scan = Scan(placement.time, placement.pose, np.empty(0), sensor=self.name)
        cone, nearest, furthest = self._sensor.field_of_view, 0.0, math.inf
        if settings.message_type:
            is_read = isinstance(message, Ranges)  # One anchor's part of a tag's message.
            ranges, tags = message if is_read else read_named_fields(message, settings)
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
        if settings.returns != "nearest":
            return returns
        blocking = None if settings.sees_through_walls else walls
        body = (mount, self.body_radius)
        echo = returns and read_echo(
            returns, self._sensor, cone, furthest, blocking, self._wall_margin, body
        )
        limits = max(nearest, settings.min_range), min(furthest, self._sensor.reach)
        view = -cone / 2, cone, *limits, bool(scan.ranges.all())
        if too_near(scan.ranges, nearest).any():
            self._cover(placement, mount, view, np.array([-np.inf]), np.empty((2, 0)))
        elif returns and echo and echo.obstacles is not None:
            distance = float(self._sensor.distance(returns.ranges).min(initial=math.inf))
            depth = self._sonar.believed(distance if distance <= view[3] else math.inf, scan.pose)
            self._cover(placement, mount, view, np.array([depth]), echo.obstacles)
        return echo

    def _cover(
        self,
        placement: Placement,
        mount: Pose,
        view: tuple[float, float, float, float, bool],
        depths: Array,
        obstacles: Array,
    ) -> None:
        time, pose = placement.time, placement.pose
        self.coverage = Coverage(time, self.name, self.unit, pose, mount, *view, depths, obstacles)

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

    def _check_cone(self, width: float) -> None:
        """The filter uses each message's own cone, but the planner knows only the setting."""
        if width < 0.9 * self._sensor.field_of_view:
            self._mismatch = f"set sensors.{self.name}.field_of_view to its {width:.2f} rad"
