"""The detector of one lidar."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from ...models.geometry import Array, Pose
from ...models.occupancy import OccupancyMap
from ...models.scan import Scan
from ...settings.declaration import import_named
from ...settings.lidar import LaserSettings
from ...settings.sensing import SensorSettings
from ..readings import classify
from .objects import read_sweep
from .sweep import Sweep

PoseAt = Callable[[float], Pose | None]


class Detector(Protocol):
    """What `laser.detector: module:name` names. It is built as `LidarDetector` is."""

    def read(
        self,
        sweep: Sweep,
        time: float,
        pose: Pose,
        mount: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> Scan | None:
        """The detections in a sweep; None where it is no evidence, ScanError if it is malformed.

        `pose` is the lidar's in the map at `time`, the sweep's stamp, and `pose_at` gives it at
        other times where they are known. `mount` is the lidar's pose on the robot.
        """

    def reset(self) -> None:
        """Forget all earlier sweeps."""

    def background(self) -> Array:
        """(2, N) Points of the static scene, in the map frame."""


class LidarDetector:
    def __init__(
        self, settings: LaserSettings, name: str, sensor: SensorSettings, body_radius: float
    ) -> None:
        self._settings, self._name, self._body_radius = settings, name, body_radius
        self.reset()

    def reset(self) -> None:
        self._returns = np.empty((2, 0))

    def background(self) -> Array:
        return self._returns

    def read(
        self,
        sweep: Sweep,
        time: float,
        pose: Pose,
        mount: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> Scan | None:
        sweep.check()
        ranges = np.array(sweep.ranges, dtype=float)
        beams = np.flatnonzero(classify(ranges, sweep.range_min, sweep.range_max)[0])
        angles = sweep.angle_min + sweep.angle_increment * beams

        def placed(origin: Pose) -> Array:
            rays = np.array([np.cos(angles + origin.yaw), np.sin(angles + origin.yaw)])
            return ranges[beams] * rays + [[origin.x], [origin.y]]

        own = np.hypot(*placed(mount)) <= self._body_radius
        self._returns = placed(pose)[:, ~own]
        ranges[beams[own]] = np.nan
        sweep = replace(sweep, ranges=ranges)
        scan = read_sweep(sweep, time, pose, self._name, self._settings, walls)
        return scan and replace(scan, obstacles=self._returns)


def build_detector(
    settings: LaserSettings, name: str, sensor: SensorSettings, body_radius: float
) -> Detector:
    """The configured detector for one lidar of the sensor with this name."""
    own = ":" in settings.detector
    kind = import_named("laser.detector", settings.detector) if own else LidarDetector
    detector: Detector = kind(settings, name, sensor, body_radius)
    return detector
