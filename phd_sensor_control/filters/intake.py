"""Checks each scan, and keeps each sensor's rhythm."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..models.scan import Scan, ScanError
from ..models.sensor import Sensor
from ..models.terrain import Terrain
from ..sensing.ordering import MAX_LATE
from ..settings.tracking import FilterSettings
from .heights import Heights
from .look import Look

_RHYTHM_SCANS = 10
_SMOOTHING = 0.3  # s


class Intake:
    def __init__(
        self,
        sensors: Mapping[str, Sensor],
        terrain: Terrain,
        period: float,
        settings: FilterSettings,
    ) -> None:
        """`period` is the time between scans that is assumed until it has been measured."""
        self._sensors, self._terrain, self._period = sensors, terrain, period
        self._max_detections, self._heights = settings.max_detections, settings.heights
        self._last_looks: dict[str, float] = {}
        self._rhythms: dict[tuple[str, int], tuple[float, float]] = {}
        self._trailing: dict[tuple[str, int, int], tuple[float, complex, complex]] = {}
        self.time: float | None = None
        self.ignored_detections = 0

    def admit(self, scan: Scan) -> Look:
        """Raises ScanError, and changes nothing, for a scan that cannot be used."""
        name = scan.sensor or (next(iter(self._sensors)) if len(self._sensors) == 1 else "")
        if name not in self._sensors:
            raise ScanError(f"sensor {scan.sensor!r} is not one of {', '.join(self._sensors)}")
        sensor = self._sensors[name]
        self._check(scan)
        bearings = scan.bearings if sensor.measures_bearings else None
        if bearings is not None:
            bearings = np.asarray(bearings, dtype=float)
        ranges = np.asarray(scan.ranges, dtype=float)
        if not sensor.reads_range:
            ranges = np.full(len(ranges), sensor.span[0])
        possible = sensor.can_read(ranges, scan.range_std or 0.0)
        self.ignored_detections += len(possible) - int(np.count_nonzero(possible))
        # Sorted, so that the order in which a sensor lists its detections changes nothing.
        order = np.lexsort([ranges] if bearings is None else [bearings, ranges])
        tags = scan.tags if any(scan.tags or ()) else None
        scan = replace(scan, sensor=name, ranges=ranges, bearings=bearings, tags=tags)
        scan = scan.select(order[possible[order]])

        self.time = scan.time if self.time is None else max(self.time, scan.time)
        usual = self._usual_interval(scan, sensor)
        last_look = self._last_looks.get(name, scan.time - self._period)
        self._last_looks[name] = max(scan.time, last_look)
        heights = None
        if not sensor.kind.is_planar:
            of_tags = sensor.kind.needs_transponder or bool(scan.tags)
            heights = Heights.expected(self._heights, scan.height, of_tags, bool(scan.anchor))
        return Look(
            scan,
            sensor,
            self._terrain,
            # Units that scan at the same instant share the births since their last round.
            interval=max(scan.time - last_look, usual / 10, 1e-6),
            answer_chance=max(sensor.kind.answer_chance(usual), 1e-3),
            lag=self.time - scan.time,
            heights=heights,
            velocity=self._velocity(scan),
        )

    def _usual_interval(self, scan: Scan, sensor: Sensor) -> float:
        source = (scan.sensor, scan.robot)
        last, usual = self._rhythms.get(source, (scan.time - self._period, self._period))
        interval = min(abs(scan.time - last), sensor.settings.revisit_time)
        usual += (interval - usual) / _RHYTHM_SCANS
        self._rhythms[source] = (scan.time, usual)
        return usual

    def _velocity(self, scan: Scan) -> tuple[float, float]:
        """Of the sensor, from its successive poses."""
        source, place = (scan.sensor, scan.robot, scan.unit), complex(scan.pose.x, scan.pose.y)
        then, before, velocity = self._trailing.get(source, (scan.time, place, 0j))
        if (dt := scan.time - then) >= 0:
            velocity += (place - before - velocity * dt) / max(dt, _SMOOTHING)
            self._trailing[source] = scan.time, place, velocity
        return velocity.real, velocity.imag

    def _check(self, scan: Scan) -> None:
        count, limit = len(scan.ranges), self._max_detections
        if count > limit:
            raise ScanError(f"{count} detections exceed filter.max_detections ({limit})")
        for name in ("bearings", "tags", "evidence"):
            if (values := getattr(scan, name)) is not None and len(values) != count:
                raise ScanError(f"{count} ranges come with {len(values)} {name}")
        errors = [scan.range_std or 0.0, scan.position_std, scan.yaw_std]
        arrays = [part for part in (scan.ranges, scan.bearings, scan.evidence) if part is not None]
        if not np.isfinite(
            np.concatenate([*arrays, [scan.time, *scan.pose, scan.height], errors])
        ).all():
            raise ScanError("its time, pose, noise, ranges and bearings must all be finite")
        if min(errors) < 0:
            raise ScanError("its noise is negative")
        if self.time is not None and scan.time < self.time - MAX_LATE:
            raise ScanError(f"it is {self.time - scan.time:.3f} s older than the last scan")
