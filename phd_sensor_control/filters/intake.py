"""Makes a look of each of one sensor's scans, from the rhythm and the path of those before it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..models.scan import Scan
from ..models.sensor import Sensor
from ..models.terrain import Terrain
from ..settings.declaration import Floats
from .heights import Heights
from .learned_sensor import LearnedSensor
from .look import Look

_RHYTHM_SCANS = 10
_SMOOTHING = 0.3  # s


class Intake:
    def __init__(
        self, name: str, sensor: Sensor, terrain: Terrain, period: float, heights: Floats
    ) -> None:
        """`period` is the time between scans that is assumed until it has been measured."""
        self._name, self._sensor, self._terrain = name, sensor, terrain
        self._period, self._heights = period, heights
        self._last_look: float | None = None
        self._rhythms: dict[int, tuple[float, float]] = {}
        self._trailing: dict[tuple[int, int], tuple[float, complex, complex]] = {}
        self._hears_only_tags = sensor.kind.needs_transponder
        self._anchors: set[str] = set()
        self._span = math.inf, math.inf, -math.inf, -math.inf

    def usable(self, scan: Scan) -> Scan:
        """With only what this sensor can read. Sorted, so that their order changes nothing."""
        sensor, bearings = self._sensor, None
        ranges = np.asarray(scan.ranges, dtype=float)
        if sensor.measures_bearings and scan.bearings is not None:
            bearings = np.asarray(scan.bearings, dtype=float)
        if not sensor.reads_range:
            ranges = np.full(len(ranges), sensor.span[0])
        order = np.lexsort([ranges] if bearings is None else [bearings, ranges])
        tags = scan.tags if any(scan.tags or ()) else None
        scan = replace(scan, sensor=self._name, ranges=ranges, bearings=bearings, tags=tags)
        return scan.select(order[sensor.can_read(ranges, scan.range_std or 0.0)[order]])

    def look(self, scan: Scan, learned: LearnedSensor, now: float, teaches: bool) -> Look:
        kind, usual = self._sensor.kind, self._usual_interval(scan)
        last_look = scan.time - self._period if self._last_look is None else self._last_look
        self._last_look, heights = max(scan.time, last_look), None
        if len(scan.ranges) and not all(scan.tags or [""]):
            self._hears_only_tags = False
        if not kind.is_planar:
            of_tags = kind.needs_transponder or bool(scan.tags)
            heights = Heights.expected(self._heights, scan.height, of_tags, bool(scan.anchor))
        return Look(
            scan,
            learned,
            self._terrain,
            # Units that scan at the same instant share the births since their last round.
            interval=max(scan.time - last_look, usual / 10, 1e-6),
            answer_chance=max(kind.answer_chance(usual), 1e-3),
            now=now,
            heights=heights,
            velocity=self._velocity(scan),
            ground=None if self._sensor.is_calibrated else self._ground(scan),
            hears_only_tags=self._hears_only_tags,
            teaches=teaches,
        )

    def _ground(self, scan: Scan) -> tuple[float, float, float, float] | None:
        """The area, or else the ground that fixed receivers span, once they span any."""
        if self._terrain.area:
            return self._terrain.area.bounds
        if not scan.anchor:
            return None
        (x, y, _), (left, bottom, right, top) = scan.pose, self._span
        self._span = min(left, x), min(bottom, y), max(right, x), max(top, y)
        self._anchors.add(scan.anchor)
        return self._span if len(self._anchors) > 2 and left < right and bottom < top else None

    def _usual_interval(self, scan: Scan) -> float:
        last, usual = self._rhythms.get(scan.robot, (scan.time - self._period, self._period))
        interval = min(abs(scan.time - last), self._sensor.settings.revisit_time)
        usual += (interval - usual) / _RHYTHM_SCANS
        self._rhythms[scan.robot] = (scan.time, usual)
        return usual

    def _velocity(self, scan: Scan) -> tuple[float, float]:
        """Of the sensor, from its successive poses."""
        source, place = (scan.robot, scan.unit), complex(scan.pose.x, scan.pose.y)
        then, before, velocity = self._trailing.get(source, (scan.time, place, 0j))
        if (dt := scan.time - then) >= 0:
            velocity += (place - before - velocity * dt) / max(dt, _SMOOTHING)
            self._trailing[source] = scan.time, place, velocity
        return velocity.real, velocity.imag
