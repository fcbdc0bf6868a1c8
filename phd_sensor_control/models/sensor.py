"""What a sensor sees of a target: whether it is detected, and at what range and bearing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..settings.declaration import build_named
from ..settings.sensing import SensorSettings
from .geometry import TAU, Array, Pose, wrap_angle
from .occupancy import OccupancyMap
from .scan import Scan

_PROFILE_POINTS = 400
_SPAN_MARGIN = 5
"""Noise can carry a reading this many deviations past the sensor's span."""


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


class _Profile(NamedTuple):
    """What `view` gives for targets straight ahead."""

    distances: Array
    readings: Array
    noises: Array
    span: tuple[float, float]
    """The readings at the least and the greatest range."""
    far_noise: float
    bearing_noise: float


class RangeSensor:
    """Range, and optionally bearing, with the paper's fall-off (27) and growing noise.

    Filters, planners and the simulator know a sensor only through this class. Its noise, its
    inverse and its simulated scans all follow from `view`, so a subclass need change only that.
    """

    def __init__(self, settings: SensorSettings) -> None:
        self.settings = settings
        self.reach = settings.max_range
        self.field_of_view = min(settings.field_of_view, TAU)
        self.has_limited_view = has_limited_view(settings)
        self.measures_bearings = settings.measures_bearings
        self.mounts = configured_mounts(settings)
        self.most_returns = math.inf if settings.returns == "all" else 1
        """Detections that one scan can hold."""
        self.best_detection = settings.detection_probability
        self.is_radio = settings.returns == "one"
        self.is_planar = settings.input == "laser" or settings.returns == "nearest"
        """Whether it sees a target only where that crosses its own plane."""

    def with_values(self, values: Mapping[str, float]) -> Sensor:
        """A copy with other values for some of its settings, such as the learned ones."""
        changed: dict[str, Any] = dict(values)
        other = copy(self)
        RangeSensor.__init__(other, replace(self.settings, **changed))
        vars(other).pop("_profile", None)
        return other

    def answer_chance(self, interval: float) -> float:
        """Scales pD in a scan that covers this many seconds; below 1 only for a radio."""
        return -math.expm1(-interval / self.settings.revisit_time) if self.is_radio else 1.0

    def distance(self, readings: Array) -> Array:
        """How far away a target is whose noise-free reading is this."""
        return np.interp(readings, self._profile.readings, self._profile.distances)

    def noise(self, distances: Array) -> Array:
        """The standard deviation of the reading of a target this far away."""
        return np.interp(distances, self._profile.distances, self._profile.noises)

    @property
    def least_noise(self) -> float:
        return float(self._profile.noises[0])

    @property
    def noise_grows(self) -> bool:
        return bool(self._profile.noises[-1] > self._profile.noises[0])

    @property
    def bearing_noise(self) -> float:
        return self._profile.bearing_noise

    @property
    def can_survey(self) -> bool:
        """Whether its readings alone place a target, with no help from its view's edges."""
        places = self.reach * np.array([[0.3, -0.5, 0.1], [0.4, 0.2, -0.7]])
        readings = self.view(np.array([[0.0, 0.0, 1.0]]), places, None).range[0]
        is_radial = np.allclose(self.distance(readings), np.hypot(*places), rtol=1e-3)
        is_confined = self.has_limited_view and not self.measures_bearings
        return bool(is_radial and not (self.is_planar or is_confined))

    def can_read(self, readings: Array, reported_noise: float) -> Array:
        """Which readings a target within its reach could give."""
        (low, high), noise = self._profile.span, max(self._profile.far_noise, reported_noise)
        return (readings >= low - _SPAN_MARGIN * noise) & (readings <= high + _SPAN_MARGIN * noise)

    @cached_property
    def _profile(self) -> _Profile:
        distances = 2 * self.reach * np.linspace(0, 1, _PROFILE_POINTS) ** 2
        view = self.view(np.zeros((1, 3)), np.array([distances, 0 * distances]), None)
        readings, noises = view.range[0].astype(float), view.range_std[0].astype(float)
        low, high = np.interp([self.settings.min_range, self.reach], distances, readings).tolist()
        far_noise = float(np.interp(self.reach, distances, noises))
        return _Profile(distances, readings, noises, (low, high), far_noise, view.bearing_std)

    def sample(
        self, view: View, interval: float, rng: np.random.Generator
    ) -> tuple[Array, Array | None, Array]:
        """One noisy scan of the targets in a view from one pose.

        Returns ranges, bearings, and the index of the target behind each, or -1 for clutter.
        """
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
        """False detections in a scan, for each unit of the space of measurements."""
        return self.settings.clutter / self.volume(with_bearings)

    def view(
        self, poses: Array, positions: Array, walls: OccupancyMap | None, scan: Scan | None = None
    ) -> View:
        """Look at positions (2, N) from poses (C, 3). `scan` is given for a real look."""
        settings = self.settings
        # Centre in float64 first, so that float32 is safe in map frames as large as UTM.
        centre = poses[0, :2]
        relative = (positions - centre[:, None]).astype(np.float32)
        offsets = (poses[:, :2] - centre).astype(np.float32)
        x, y = relative[0] - offsets[:, :1], relative[1] - offsets[:, 1:]
        # In place, as fresh memory costs more here than arithmetic does.
        squared = x * x
        squared += y * y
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
            range_std = np.multiply(squared, settings.range_std_growth, out=squared)
            range_std += settings.range_std
        if (settings.range_scale, settings.range_offset) != (1, 0):
            distance = settings.range_scale * distance + settings.range_offset
        return View(
            detection, distance, range_std, bearing if measured else None, settings.bearing_std
        )

    def volume(self, with_bearings: bool) -> float:
        """Size of the space of measurements, over which clutter is spread."""
        low, high = self._profile.span
        return max(high - low, 1e-6) * (self.field_of_view if with_bearings else 1.0)

    def clutter(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Ranges and bearings of one scan's false detections."""
        count, half = rng.poisson(self.settings.clutter), self.field_of_view / 2
        return rng.uniform(*self._profile.span, count), rng.uniform(-half, half, count)

    def _detection(self, distance: Array) -> Array:
        settings = self.settings
        within = (distance >= settings.min_range) & (distance <= settings.max_range)
        if not settings.falloff:
            return np.multiply(within, settings.detection_probability, dtype=np.float32)
        beyond = np.maximum(distance - settings.falloff_start, 0.0)
        return np.maximum(settings.detection_probability - settings.falloff * beyond, 0.0) * within


Sensor = RangeSensor


def build_sensors(settings: Mapping[str, SensorSettings]) -> dict[str, Sensor]:
    """The model of each configured sensor, by name."""
    return {
        name: build_named(f"sensors.{name}.model", s.model, s) if ":" in s.model else RangeSensor(s)
        for name, s in settings.items()
    }


def has_limited_view(settings: SensorSettings) -> bool:
    # Users write a full turn as 6.28.
    return settings.field_of_view < TAU - 0.01


def configured_mounts(settings: SensorSettings) -> list[Pose]:
    """Where on the robot each unit of this sensor sits."""
    rows = np.reshape(settings.mounts or (0.0,) * 3 * len(settings.topics), (-1, 3))
    return [Pose(*row) for row in rows.tolist()]
