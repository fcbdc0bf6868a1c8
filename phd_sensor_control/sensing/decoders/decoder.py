"""What the decoders of all kinds of message share."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...models.geometry import Array, Pose
from ...models.occupancy import OccupancyMap
from ...models.scan import Scan
from ...models.sensor import Sensor
from ...settings.lidar import LaserSettings
from ...settings.sensing import SensorSettings
from ..coverage import Coverage
from ..frames import Placement
from ..lidar import Detector, Track
from ..readings import is_far_beyond


class Unit(NamedTuple):
    """One lidar, sonar, radar or antenna."""

    sensor: str
    robot: int = 0
    number: int = 0
    topic: int = 0
    """Which of the sensor's topics it is heard on. Several frames may share one."""


class Scene(NamedTuple):
    """Where a message was made, and what was round about."""

    placement: Placement
    """The sensor's, at the time of the scan."""
    walls: OccupancyMap | None = None
    mount: Pose = Pose(0.0, 0.0)
    """Where it sits on the robot."""
    pose_at: Callable[[float], Pose | None] = lambda time: None
    """Its pose at other times."""
    frame: Placement | None = None
    """That of the message's own frame, if this is not the sensor's."""
    floor: float = 0.0
    """The z of the ground under the robot."""
    has_poses: bool = True
    """False where only static links place it."""
    antenna: int = 0
    """Which of a radio's antennas or anchors it is, as one topic may carry several."""


class Decoder:
    """For one unit, since a decoder remembers what that has sent."""

    detector: Detector | None = None
    is_unproven = False
    """Of a lidar that has had no return. A covered one reads just as open ground does."""
    contradicts_poses = False
    """Whether the sensor's own motion is not the robot's."""
    pose_shift = 0.0
    """Seconds from a scan's stamp to the stamp of the pose at which it was made."""

    def __init__(
        self,
        unit: Unit,
        settings: SensorSettings,
        sensor: Sensor,
        laser: LaserSettings,
        body_radius: float,
    ) -> None:
        self.unit, self.settings, self.body_radius = unit, settings, body_radius
        self._sensor, self._laser = sensor, laser
        self.coverage: Coverage | None = None
        """Of the latest message, where that is a lidar's or a sonar's and says anything new."""
        self.held_readings = 0
        """That only repeated an earlier one."""
        self._mismatch = ""
        self._nearest: deque[float] = deque(maxlen=10)
        self.reset()

    @property
    def advice(self) -> str:
        """How the messages contradict the settings or the poses; empty if they do not."""
        # A code for "nothing", such as 65.535, never varies.
        nearest, varies = np.array(self._nearest), len(set(self._nearest)) > 2
        if varies and not self._sensor.is_calibrated:
            return f"it reads {nearest[-1]:g}, but a signal's strength must be in dBm, and negative"
        if varies and is_far_beyond(nearest, self._sensor).all():
            return (
                f"every range is far beyond sensors.{self.unit.sensor}.max_range, such as "
                f"{nearest[-1]:.0f}; ranges must be in metres, not millimetres"
            )
        return self._fault or self._mismatch

    def reset(self) -> None:
        """Forget all earlier messages."""

    def check_size(self, message: Any) -> None:
        """Raises ScanError for a message that is too large to be worth queueing."""

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        """The filter's tracks after a scan of any sensor."""

    def read(self, message: Any, scene: Scene) -> Scan | None:
        """None where the message is no evidence either way; ScanError where it is malformed."""
        self.coverage, placement = None, scene.placement
        scan = self._read(message, scene)
        return scan and replace(
            scan,
            height=placement.height,
            position_std=placement.position_std,
            yaw_std=placement.yaw_std,
            robot=self.unit.robot,
            unit=self.unit.number,  # For a radio, the feed puts the antenna's in its place.
        )

    @property
    def _fault(self) -> str:
        return ""

    def _read(self, message: Any, scene: Scene) -> Scan | None:
        raise NotImplementedError

    def _cover(self, scene: Scene, **view: Any) -> None:
        (time, pose, *_), (sensor, _, number, _) = scene.placement, self.unit
        self.coverage = Coverage(time, sensor, number, pose, scene.mount, **view)

    def _noted(self, readings: Any) -> Array:
        """The readings as an array, with the nearest remembered to check their unit."""
        ranges = np.asarray(readings, dtype=np.float64)
        nearest = np.min(ranges, where=ranges > 0, initial=math.inf)
        if nearest < math.inf:
            self._nearest.append(float(nearest))
        return ranges
