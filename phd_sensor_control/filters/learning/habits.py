"""When and where one sensor scans, as its scans have shown."""

from __future__ import annotations

import math

from ...models.geometry import wrap_angle
from ...models.scan import Horizon, Scan
from ...models.sensor import Sensor

_RHYTHM_SCANS = 10
_SMOOTHING = 0.3  # s
_LEAST_REACH = 0.3
"""Of the stated reach; a lidar in a small room has not shown how far it can see."""


class Habits:
    def __init__(self, sensor: Sensor, period: float) -> None:
        """`period` is the time between scans that is assumed until it has been measured."""
        self._sensor, self._period = sensor, period
        self._last_scan: float | None = None
        self._rhythms: dict[int, tuple[float, float]] = {}
        self._trailing: dict[tuple[int, int], tuple[float, complex, complex]] = {}
        self._anchors: set[str] = set()
        self._span = math.inf, math.inf, -math.inf, -math.inf
        self._units: set[int] = set()
        self.interval, self.answer_chance, self.velocity = period, 1.0, (0.0, 0.0)
        """As in the `Look` of its last scan."""
        self.hears_only_tags, self.detects_shapes = sensor.kind.needs_transponder, False
        self.ground: tuple[float, float, float, float] | None = None
        """That its fixed receivers span, once they span any."""
        self.view: dict[str, float] = {}
        """The settings that say how wide and how far a lidar has seen."""

    @property
    def has_several_units(self) -> bool:
        return len(self._units) > 1

    def note(self, scan: Scan) -> None:
        self._units.add(scan.unit)
        self.detects_shapes = scan.evidence is not None
        if len(scan.ranges) and not all(scan.tags or [""]):
            self.hears_only_tags = False
        self._note_time(scan)
        self._note_place(scan)
        if scan.anchor and not self._sensor.is_calibrated:
            self._widen_ground(scan)
        if scan.horizon and self._sensor.kind.most_returns > 1:
            self._widen_view(scan.horizon)

    def _note_time(self, scan: Scan) -> None:
        sensor, first = self._sensor, scan.time - self._period
        last, usual = self._rhythms.get(scan.robot, (first, self._period))
        usual += (min(abs(scan.time - last), sensor.settings.revisit_time) - usual) / _RHYTHM_SCANS
        self._rhythms[scan.robot] = (scan.time, usual)
        self.answer_chance = max(sensor.kind.answer_chance(usual), 1e-3)
        of_any_robot = first if self._last_scan is None else self._last_scan
        self._last_scan = max(scan.time, of_any_robot)
        # Units that scan at the same instant share the births since their last round.
        self.interval = max(scan.time - of_any_robot, usual / 10, 1e-6)

    def _note_place(self, scan: Scan) -> None:
        source, place = (scan.robot, scan.unit), complex(scan.pose.x, scan.pose.y)
        then, before, velocity = self._trailing.get(source, (scan.time, place, 0j))
        if (dt := scan.time - then) >= 0:
            velocity += (place - before - velocity * dt) / max(dt, _SMOOTHING)
            self._trailing[source] = scan.time, place, velocity
        self.velocity = velocity.real, velocity.imag

    def _widen_ground(self, scan: Scan) -> None:
        (x, y, _), (left, bottom, right, top) = scan.pose, self._span
        self._span = min(left, x), min(bottom, y), max(right, x), max(top, y)
        self._anchors.add(scan.anchor)
        if len(self._anchors) > 2 and left < right and bottom < top:
            self.ground = self._span

    def _widen_view(self, horizon: Horizon) -> None:
        sensor, seen = self._sensor, self.view.get("max_range", 0.0)
        width = horizon.width * len(horizon.distances)
        # The model's view is centred on the sensor's x axis.
        width = max(2 * abs(wrap_angle(horizon.start + width / 2)) + width, 0.01)
        reach = max(seen, float(horizon.distances.max(initial=0.0)), sensor.reach * _LEAST_REACH)
        self.view = {
            "field_of_view": min(float(width), sensor.field_of_view),
            "max_range": min(max(reach, 2 * sensor.settings.min_range), sensor.reach),
        }
