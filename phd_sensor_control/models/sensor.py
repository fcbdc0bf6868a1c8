"""What a sensor sees of a target: whether it is detected, and at what range and bearing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..settings.declaration import import_named
from ..settings.sensing import SensorSettings
from .geometry import TAU, Array, Pose, wrap_angle
from .occupancy import OccupancyMap
from .scan import Scan


@dataclass(frozen=True)
class View:
    """N positions as seen from C poses, in (C, N) float32 arrays. All noise is Gaussian."""

    detection: Array
    """pD; 0 where the position is out of view."""
    range: Array
    """The noise-free reading."""
    range_std: Array
    bearing: Array | None = None
    bearing_std: float = 0.0


class Sensor(Protocol):
    """Filters, planners and the simulator know a sensor only through this."""

    settings: SensorSettings
    reach: float
    """Metres beyond which it sees nothing."""
    field_of_view: float
    mounts: list[Pose]
    """Where on the robot each of its units sits."""
    most_returns: float
    """Detections that one scan can hold: 1 for a sonar or a radio, otherwise infinite."""

    def with_values(self, values: Mapping[str, float]) -> Sensor:
        """A copy with other values for some of its settings, such as the learned ones."""

    def answer_chance(self, interval: float) -> float:
        """Scales pD in a scan that covers this many seconds; below 1 only for a radio."""

    def distance(self, readings: Array) -> Array:
        """How far away a target is whose noise-free reading is this."""

    def noise(self, distances: Array) -> Array:
        """The standard deviation of the reading of a target this far away."""

    def sample(
        self, view: View, interval: float, rng: np.random.Generator
    ) -> tuple[Array, Array | None, Array]:
        """One noisy scan of the targets in a view from one pose.

        Returns ranges, bearings, and the index of the target behind each, or -1 for clutter.
        """

    def clutter_intensity(self, with_bearings: bool) -> float:
        """False detections in a scan, for each unit of the space of measurements."""

    def view(
        self, poses: Array, positions: Array, walls: OccupancyMap | None, scan: Scan | None = None
    ) -> View:
        """Look at positions (2, N) from poses (C, 3). `scan` is given for a real look."""

    def locate(self, scan: Scan, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Positions (2, M, count) that could have caused each detection, with weights (M, count).

        The mean of weight x f(position) estimates the integral of g(z|x) f(x) over the plane.
        """

    def volume(self, with_bearings: bool) -> float:
        """Size of the space of measurements, over which clutter is spread."""

    def clutter(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Ranges and bearings of one scan's false detections."""


class RangeSensor:
    """Range, and optionally bearing, with the paper's fall-off (27) and growing noise."""

    def __init__(self, settings: SensorSettings) -> None:
        self.settings = settings
        self.reach = settings.max_range
        self.field_of_view = min(settings.field_of_view, TAU)
        self.mounts = configured_mounts(settings)
        self.most_returns = math.inf if settings.returns == "all" else 1

    def with_values(self, values: Mapping[str, float]) -> Sensor:
        changed: dict[str, Any] = dict(values)
        other = copy(self)
        RangeSensor.__init__(other, replace(self.settings, **changed))
        return other

    def answer_chance(self, interval: float) -> float:
        if self.settings.returns != "one":
            return 1.0
        return -math.expm1(-interval / self.settings.revisit_time)

    def distance(self, readings: Array) -> Array:
        return (readings - self.settings.range_offset) / self.settings.range_scale

    def noise(self, distances: Array) -> Array:
        return self.settings.range_std + self.settings.range_std_growth * distances**2

    def sample(
        self, view: View, interval: float, rng: np.random.Generator
    ) -> tuple[Array, Array | None, Array]:
        chance = view.detection[0] * self.answer_chance(interval)
        false_ranges, false_bearings = self.clutter(rng)
        detected = np.append(rng.random(len(chance)) < chance, np.ones(len(false_ranges), bool))
        ranges = np.append(rng.normal(view.range[0], view.range_std[0]), false_ranges)
        sources = np.append(np.arange(len(chance)), np.full(len(false_ranges), -1))
        # Sorted by range, so that the order gives nothing away.
        kept = np.flatnonzero(detected & (ranges > 0))
        kept = kept[np.argsort(ranges[kept])]
        if self.settings.returns != "all":
            kept = (rng.permutation(kept) if self.settings.returns == "one" else kept)[:1]
        if view.bearing is None:
            return ranges[kept], None, sources[kept]
        noisy = wrap_angle(rng.normal(view.bearing[0], view.bearing_std))
        return ranges[kept], np.append(noisy, false_bearings)[kept], sources[kept]

    def clutter_intensity(self, with_bearings: bool) -> float:
        return self.settings.clutter / self.volume(with_bearings)

    def view(
        self, poses: Array, positions: Array, walls: OccupancyMap | None, scan: Scan | None = None
    ) -> View:
        settings = self.settings
        # Centre in float64 first, so that float32 is safe in map frames as large as UTM.
        centre = poses[0, :2]
        relative = (positions - centre[:, None]).astype(np.float32)
        offsets = (poses[:, :2] - centre).astype(np.float32)
        x, y = relative[0] - offsets[:, :1], relative[1] - offsets[:, 1:]
        squared = x * x + y * y
        distance = np.sqrt(squared)

        detection = self._detection(distance)
        blocking = None if settings.sees_through_walls else walls
        horizon = scan.horizon if scan else None
        measured = settings.measures_bearings and (scan is None or scan.bearings is not None)
        bearing, limited = None, has_limited_view(settings)
        if measured or horizon or limited or blocking:
            direction = np.arctan2(y, x)
            if blocking:
                detection *= blocking.in_sight(poses, direction, distance, settings.max_range)
        if measured or horizon or limited:
            bearing = wrap_angle(direction - poses[:, 2:].astype(np.float32))
            if limited:
                detection *= np.abs(bearing) <= self.field_of_view / 2
            if horizon:
                detection *= horizon.reaches(bearing, distance)

        if scan and scan.range_std:
            range_std = np.full_like(distance, scan.range_std)
        else:
            range_std = settings.range_std + settings.range_std_growth * squared
        if (settings.range_scale, settings.range_offset) != (1, 0):
            distance = settings.range_scale * distance + settings.range_offset
        return View(
            detection, distance, range_std, bearing if measured else None, settings.bearing_std
        )

    def locate(self, scan: Scan, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        settings = self.settings
        shape = (len(scan.ranges), count)
        centre = (scan.ranges[:, None] - settings.range_offset) / settings.range_scale
        drawn_std = scan.range_std or settings.range_std + settings.range_std_growth * centre**2
        draws = rng.standard_normal(shape)
        distance = centre + draws * (drawn_std / settings.range_scale)
        weights = np.maximum(distance, 0.0) / settings.range_scale
        if settings.range_std_growth and not scan.range_std:
            # The noise belongs to the target's distance, not to the reading that we drew around.
            ratio = drawn_std / (settings.range_std + settings.range_std_growth * distance**2)
            weights *= ratio * np.exp(0.5 * draws**2 * (1 - ratio**2))
        if scan.bearings is None:
            bearing = ((np.arange(count) + rng.random(shape)) / count - 0.5) * self.field_of_view
            weights *= self.field_of_view
        else:
            bearing = scan.bearings[:, None] + settings.bearing_std * rng.standard_normal(shape)
        angle = (bearing + scan.pose.yaw).astype(np.float32)
        x, y = scan.pose.x + distance * np.cos(angle), scan.pose.y + distance * np.sin(angle)
        return np.array([x, y]), weights

    def volume(self, with_bearings: bool) -> float:
        low, high = reading_span(self.settings)
        return (high - low) * (self.field_of_view if with_bearings else 1.0)

    def clutter(self, rng: np.random.Generator) -> tuple[Array, Array]:
        count = rng.poisson(self.settings.clutter)
        ranges = rng.uniform(*reading_span(self.settings), count)
        return ranges, rng.uniform(-self.field_of_view / 2, self.field_of_view / 2, count)

    def _detection(self, distance: Array) -> Array:
        settings = self.settings
        within = (distance >= settings.min_range) & (distance <= settings.max_range)
        if not settings.falloff:
            return within.astype(np.float32) * settings.detection_probability
        beyond = np.maximum(distance - settings.falloff_start, 0.0)
        return np.maximum(settings.detection_probability - settings.falloff * beyond, 0.0) * within


def build_sensors(settings: Mapping[str, SensorSettings]) -> dict[str, Sensor]:
    """The model of each configured sensor, by name."""
    return {
        name: (import_named(f"sensors.{name}.model", s.model) if ":" in s.model else RangeSensor)(s)
        for name, s in settings.items()
    }


def has_limited_view(settings: SensorSettings) -> bool:
    # Users write a full turn as 6.28.
    return settings.field_of_view < TAU - 0.01


def reading_span(settings: SensorSettings) -> tuple[float, float]:
    """The noise-free readings of targets at the least and the greatest range."""
    scale, offset = settings.range_scale, settings.range_offset
    return scale * settings.min_range + offset, scale * settings.max_range + offset


def configured_mounts(settings: SensorSettings) -> list[Pose]:
    """Where on the robot each unit of this sensor sits."""
    rows = np.reshape(settings.mounts or (0.0,) * 3 * len(settings.topics), (-1, 3))
    return [Pose(*row) for row in rows.tolist()]
