"""A real scan, checked and joined with what is needed to weigh it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..config import Config
from ..models.geometry import Array
from ..models.scan import Scan, ScanError
from ..models.sensor import Sensor, View, reading_span
from ..models.terrain import Terrain

_SPAN_MARGIN = 5
"""Noise can carry a reading this many deviations past the sensor's span."""


@dataclass(frozen=True)
class Look:
    scan: Scan
    sensor: Sensor
    terrain: Terrain
    interval: float
    """Seconds since this sensor's last scan."""
    exposure: float = 1.0
    """Scales pD for a sensor that ranges one tag at a time."""

    def view(self, positions: Array) -> View:
        poses = np.array([self.scan.pose], dtype=float)
        view = self.sensor.view(poses, positions, self.terrain.walls, self.scan)
        if self.exposure == 1:
            return view
        return replace(view, detection=view.detection * self.exposure)

    @property
    def volume(self) -> float:
        return self.sensor.volume(self.scan.bearings is not None)


class Intake:
    def __init__(self, config: Config, sensors: Mapping[str, Sensor], terrain: Terrain) -> None:
        self._config, self._sensors, self._terrain = config, sensors, terrain
        self._rhythms: dict[Sensor, tuple[float, float]] = {}
        self._time: float | None = None
        self.ignored_detections = 0

    def admit(self, scan: Scan) -> Look:
        """Check a scan, and note when its sensor last looked."""
        sensor = self._checked_sensor(scan)
        settings = sensor.settings
        bearings = scan.bearings if settings.measures_bearings else None
        if bearings is not None:
            bearings = np.asarray(bearings, dtype=float)
        scan = replace(scan, ranges=np.asarray(scan.ranges, dtype=float), bearings=bearings)

        low, high = reading_span(settings)
        far_std = settings.range_std + settings.range_std_growth * settings.max_range**2
        margin = _SPAN_MARGIN * max(far_std, scan.range_std or 0.0)
        possible = (scan.ranges >= low - margin) & (scan.ranges <= high + margin)
        self.ignored_detections += len(possible) - int(np.count_nonzero(possible))
        # Sorted, so that the order in which a sensor lists its detections changes nothing.
        order = np.lexsort([scan.ranges] if bearings is None else [bearings, scan.ranges])
        scan = scan.select(order[possible[order]])

        period = self._config.scan_period
        last_time, usual = self._rhythms.get(sensor, (scan.time - period, period))
        interval = scan.time - last_time
        usual += 0.1 * (min(interval, settings.revisit_time) - usual)
        self._rhythms[sensor], self._time = (scan.time, usual), scan.time
        # Each tag is heard once per revisit time on average, however many tags there are.
        rounds = usual * self._config.robot.count / settings.revisit_time
        exposure = -math.expm1(-rounds) if settings.returns == "one" else 1.0
        # Units that scan at the same instant share the births since their last round.
        return Look(
            scan, sensor, self._terrain, max(interval, usual / 10, 1e-6), max(exposure, 1e-3)
        )

    def _checked_sensor(self, scan: Scan) -> Sensor:
        only = next(iter(self._sensors)) if len(self._sensors) == 1 else ""
        sensor = self._sensors.get(scan.sensor or only)
        if sensor is None:
            raise ScanError(f"sensor {scan.sensor!r} is not one of {', '.join(self._sensors)}")
        limit = self._config.filter.max_detections
        if len(scan.ranges) > limit:
            raise ScanError(f"{len(scan.ranges)} detections exceed filter.max_detections ({limit})")
        if scan.bearings is not None and len(scan.bearings) != len(scan.ranges):
            raise ScanError(f"{len(scan.ranges)} ranges come with {len(scan.bearings)} bearings")
        bearings = np.zeros(0) if scan.bearings is None else scan.bearings
        others = np.array([scan.time, *scan.pose, scan.range_std or 0.0])
        if not np.isfinite(np.concatenate([scan.ranges, bearings, others])).all():
            raise ScanError("its time, pose, noise, ranges and bearings must all be finite")
        if (scan.range_std or 0.0) < 0:
            raise ScanError("its range noise is negative")
        if self._time is not None and scan.time < self._time:
            raise ScanError(f"it is {self._time - scan.time:.3f} s older than the last scan")
        return sensor
