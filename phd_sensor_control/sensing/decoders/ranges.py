"""Messages that list readings: our RangeScan, a Range, and a driver's own type."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...models.geometry import TAU, Array
from ...models.scan import Scan, ScanError
from ..bodies import Bodies
from ..readings import keep_returns, read_echo, too_near
from ..repeats import Repeats
from .decoder import Decoder, Scene
from .fields import Ranges, read_named_fields
from .vitals import SonarVitals

_NARROWEST_CONE = 1e-6  # rad; a driver that states less does not know
_LEAST_NOISE = 1e-4  # m; as for `range_std`, since likelihoods are computed in float32
_SATURATED = 0.975
"""Of the maximum that a message states. Some drivers send a little less for "nothing"."""


class RangeDecoder(Decoder):
    def reset(self) -> None:
        self._vitals, self._repeats = SonarVitals(), Repeats(self._sensor)
        self._bodies = Bodies(self.settings.target_size)

    @property
    def _fault(self) -> str:
        # A sonar that passes along a wall rightly repeats itself, so that is only counted.
        return self._vitals.fault if self.settings.returns == "nearest" else self._repeats.finding

    def _read(self, message: Any, scene: Scene) -> Scan | None:
        settings, placement = self.settings, scene.placement
        scan = Scan(placement.time, placement.pose, np.empty(0), sensor=self.unit.sensor)
        cone, nearest, furthest = self._sensor.field_of_view, 0.0, math.inf
        if settings.message_type or settings.input == "scan":
            ranges, tags, bearings = self._listed(message)
            bearings = self._bearings(bearings, len(ranges), placement.upside_down)
            scan = replace(scan, ranges=self._noted(ranges), bearings=bearings, tags=tags)
        else:
            # Drivers leave at zero what they do not know, and Humble's Range has no variance.
            variance, noise = getattr(message, "variance", 0.0), None
            if 0 < variance < math.inf:
                noise = min(max(math.sqrt(variance), _LEAST_NOISE), self._sensor.reach)
            scan = replace(scan, ranges=self._noted([message.range]), range_std=noise)
            nearest = message.min_range if message.min_range > 0 else nearest
            furthest = message.max_range if message.max_range > 0 else furthest
            if settings.returns == "nearest" and message.field_of_view >= _NARROWEST_CONE:
                cone = min(cone, message.field_of_view)
                self._check_cone(message.field_of_view)
        if settings.tags and scan.tags is None:
            scan = replace(scan, tags=(settings.tags[self.unit.topic],) * len(scan.ranges))
        returns = keep_returns(scan, self._sensor, nearest, _SATURATED * furthest)
        is_sonar = settings.returns == "nearest"
        if is_sonar:
            # First, as a mapped wall beside the path rightly reads the same for long.
            returns = self._echo(scan, returns, scene, cone, (nearest, furthest))
        fresh = returns and self._repeats.fresh(returns, scene.antenna)
        self.held_readings = self._repeats.count
        if is_sonar and returns and not fresh:
            # Nothing answered, as far as the held echo. That may yet be an obstacle.
            return returns.select(np.zeros(0, dtype=np.intp))
        return fresh and self._bodies.find(fresh)

    def _listed(self, message: Any) -> Ranges:
        if isinstance(message, Ranges):  # One anchor's part of a tag's message.
            return message
        if self.settings.message_type:
            return read_named_fields(message, self.settings)
        return Ranges(message.ranges, None, np.asarray(message.bearings, dtype=float))

    def _bearings(self, bearings: Array | None, count: int, upside_down: bool) -> Array | None:
        is_wanted, name = self.settings.measures_bearings, f"sensors.{self.unit.sensor}"
        if bearings is None:
            if is_wanted:
                self._mismatch = f"only its ranges are used; set {name}.bearing_field"
            return None
        if bearings.size != count and (bearings.size or is_wanted):
            raise ScanError(f"it has {count} ranges and {bearings.size} bearings")
        if not is_wanted:
            if bearings.size:
                self._mismatch = f"its bearings are unused; set {name}.bearings to true"
            return None
        if (np.abs(bearings[np.isfinite(bearings)]) > 2 * TAU).any():
            raise ScanError("its bearings must be in radians, not degrees")
        return -bearings if upside_down else bearings

    def _echo(
        self,
        raw: Scan,
        returns: Scan | None,
        scene: Scene,
        cone: float,
        limits: tuple[float, float],
    ) -> Scan | None:
        """A sonar's scan. It also notes the cone's coverage."""
        sensor, (nearest, furthest) = self._sensor, limits
        walls = None if self.settings.sees_through_walls else scene.walls
        body, reach = (scene.mount, self.body_radius), min(furthest, sensor.reach)
        echo = returns and read_echo(
            returns, sensor, cone, _SATURATED * furthest, walls, self._laser.wall_margin, body
        )
        if too_near(raw.ranges, nearest).any():
            depth, obstacles = -math.inf, np.empty((2, 0))
        elif returns and echo and echo.obstacles is not None:
            distance = float(sensor.distance(returns.ranges).min(initial=math.inf))
            depth = self._vitals.believed(distance if distance <= reach else math.inf, raw.pose)
            obstacles = echo.obstacles
        else:
            return echo
        self._cover(
            scene,
            start=-cone / 2,
            width=cone,
            min_range=max(nearest, self.settings.min_range),
            max_range=reach,
            # REP 117 never writes "nothing" as 0.
            keeps_to_rep_117=bool(raw.ranges.all()),
            depths=np.array([depth]),
            obstacles=obstacles,
        )
        return echo

    def _check_cone(self, width: float) -> None:
        """The filter uses each message's own cone, but the planner knows only the setting."""
        if width < 0.9 * self._sensor.field_of_view:
            name = self.unit.sensor
            self._mismatch = f"set sensors.{name}.field_of_view to its {width:.2f} rad"
