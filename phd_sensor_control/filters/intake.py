"""One sensor as the tracker knows it: its learner, and the rhythm and the path of its scans."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..models.scan import Scan
from ..models.terrain import Terrain
from ..settings.declaration import Floats
from .learning.learner import Learner
from .look import Look

_RHYTHM_SCANS = 10
_SMOOTHING = 0.3  # s


class Intake:
    def __init__(self, learner: Learner, terrain: Terrain, period: float, heights: Floats) -> None:
        """`period` is the time between scans that is assumed until it has been measured."""
        self.learner, self._sensor, self._terrain = learner, learner.sensor, terrain
        self._period, self._heights = period, heights
        self._last_look: float | None = None
        self._rhythms: dict[int, tuple[float, float]] = {}
        self._trailing: dict[tuple[int, int], tuple[float, complex, complex]] = {}
        self._hears_only_tags = self._sensor.kind.needs_transponder
        self._anchors: set[str] = set()
        self._span = math.inf, math.inf, -math.inf, -math.inf

    def look(self, received: Scan, now: float) -> Look:
        scan, kind = self._usable(received), self._sensor.kind
        last_look = scan.time - self._period if self._last_look is None else self._last_look
        self._last_look, usual = max(scan.time, last_look), self._usual_interval(scan)
        if len(scan.ranges) and not all(scan.tags or [""]):
            self._hears_only_tags = False
        return Look(
            scan,
            self.learner.sensor_for(scan, len(received.ranges)),
            self._terrain,
            # Units that scan at the same instant share the births since their last round.
            interval=max(scan.time - last_look, usual / 10, 1e-6),
            answer_chance=max(kind.answer_chance(usual), 1e-3),
            now=now,
            heights=kind.heights(self._heights, scan),
            velocity=self._velocity(scan),
            ground=None if self._sensor.is_calibrated else self._ground(scan),
            hears_only_tags=self._hears_only_tags,
        )

    def _usable(self, scan: Scan) -> Scan:
        """With only what this sensor can read. Sorted, so that their order changes nothing."""
        sensor, bearings = self._sensor, None
        ranges = np.asarray(scan.ranges, dtype=float)
        if sensor.measures_bearings and scan.bearings is not None:
            bearings = np.asarray(scan.bearings, dtype=float)
        if not sensor.reads_range:
            ranges = np.full(len(ranges), sensor.span[0])
        order = np.lexsort([ranges] if bearings is None else [bearings, ranges])
        tags = scan.tags if any(scan.tags or ()) else None
        scan = replace(scan, sensor=self.learner.name, ranges=ranges, bearings=bearings, tags=tags)
        return scan.select(order[sensor.can_read(ranges, scan.range_std or 0.0)[order]])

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
