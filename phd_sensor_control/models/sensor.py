"""What a sensor sees of a target: whether it is detected, and at what range and bearing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from ..settings.declaration import build_named
from ..settings.sensing import SensorSettings
from .geometry import TAU, Array, Pose, wrap_angle
from .kinds import kind_of
from .occupancy import OccupancyMap
from .scan import Scan

_PROFILE_POINTS = 400
_STEPS = np.array([-0.5, 0.5])[:, None, None]
_SPAN_MARGIN = 5
"""Noise can carry a reading this many deviations past the sensor's span."""
_EXPONENT_DOUBT, _POWER_DOUBT = 0.3, 15.0  # a share, and dB
_WEAKEST = -170.0  # dBm, which is below the noise of any receiver
_NEAR_FIELD = 0.5  # m, within which a signal grows no stronger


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
    far_noise: float
    bearing_noise: float
    slope: float
    """Of the reading against the distance, at its reach."""


class RangeSensor:
    """Range, and optionally bearing, with the paper's fall-off (27) and growing noise.

    Filters, planners and the simulator know a sensor only through this class. Its noise, its
    inverse and its simulated scans all follow from `view`, so a subclass need change only that.
    """

    is_calibrated = True
    """Whether its stated scale and offset are near enough to place a target by one reading."""

    def __init__(self, settings: SensorSettings) -> None:
        self.settings = settings
        self.reach = settings.max_range
        self.field_of_view = min(settings.field_of_view, TAU)
        self.has_limited_view = has_limited_view(settings)
        self.measures_bearings = settings.measures_bearings
        self.has_direction = self.has_limited_view or self.measures_bearings
        self.mounts = configured_mounts(settings)
        self.best_detection = settings.detection_probability
        self.kind = kind_of(settings)

    def with_values(self, values: Mapping[str, float]) -> Sensor:
        """A copy with other values for some of its settings, such as the learned ones."""
        changed: dict[str, Any] = dict(values)
        other = copy(self)
        RangeSensor.__init__(other, replace(self.settings, **changed))
        for cached in ("_profile", "least_noise", "reads_slant_distance"):
            vars(other).pop(cached, None)
        return other

    def distance(self, readings: Array) -> Array:
        """How far away a target is whose noise-free reading is this."""
        profile = self._profile
        rising = slice(None, None, -1 if profile.slope < 0 else 1)
        return np.interp(readings, profile.readings[rising], profile.distances[rising])

    def propose(self, readings: Array, noise: Array, draws: Array) -> tuple[Array, Array]:
        """Distances that could give these readings, one for each standard normal draw.

        Also returns the metres of distance for each unit of the draw.
        """
        if not (self.reads_range and self.is_calibrated):
            return self.reach * ndtr(draws), self.reach * np.exp(-(draws**2) / 2) / math.sqrt(TAU)
        drawn = readings + draws * noise
        # Where the reading is a distance, its slope hardly changes from one draw to the next.
        low, high = self.distance((readings if self.reads_distance else drawn) + _STEPS * noise)
        return self.distance(drawn), np.abs(high - low)

    def share_of_reach(self, readings: Array) -> Array:
        """From 0 for the reading of a target at the sensor to 1 for that of one at its reach."""
        return np.minimum(
            (readings if self.reads_distance else self.distance(readings)) / self.reach, 1
        )

    def noise(self, distances: Array, scan: Scan | None = None) -> Array:
        """The standard deviation of the reading of a target this far away."""
        if scan and scan.range_std:
            return np.full_like(distances, scan.range_std)
        return np.interp(distances, self._profile.distances, self._profile.noises)

    @cached_property
    def least_noise(self) -> float:
        return float(self._profile.noises[0])

    @property
    def noise_grows(self) -> bool:
        return bool(self._profile.noises[-1] > self._profile.noises[0])

    @property
    def bearing_noise(self) -> float:
        return self._profile.bearing_noise

    @property
    def span(self) -> tuple[float, float]:
        """The lowest and the highest reading within its reach."""
        return self._profile.span

    @property
    def reads_range(self) -> bool:
        """Whether its reading changes with the distance at all, unlike a direction finder's."""
        return self._profile.span[0] < self._profile.span[1]

    @property
    def reads_distance(self) -> bool:
        """Whether its reading is in metres, more or less, unlike a signal's strength."""
        return 0.5 < self._profile.slope < 2

    @cached_property
    def reads_slant_distance(self) -> bool:
        """Whether it reads just the distance, up to a scale and an offset, in any direction."""
        places = self.reach * np.array([[0.1, -0.5, 0.1], [0.1, 0.2, -0.7]])
        readings = self.view(np.array([[0.0, 0.0, 1.0]]), places, None).range[0]
        left = readings - self._profile.slope * np.hypot(*places)
        return self.reads_distance and bool(np.abs(left - left[0]).max() < 1e-3 * self.reach)

    @property
    def ranges_alone_locate(self) -> bool:
        """Whether its readings are slant distances, which need no help from its view's edges."""
        is_confined = self.has_limited_view and not self.measures_bearings
        return self.reads_slant_distance and not (self.kind.is_planar or is_confined)

    @property
    def calibration_stds(self) -> tuple[float, float, float]:
        """How far off its scale, its offset (in units of that) and its stamps (s) may be."""
        return self.kind.calibration_stds(self.least_noise)

    def can_read(self, readings: Array, reported_noise: float) -> Array:
        """Which readings a target within its reach could give."""
        (low, high), noise = self._profile.span, max(self._profile.far_noise, reported_noise)
        return (readings >= low - _SPAN_MARGIN * noise) & (readings <= high + _SPAN_MARGIN * noise)

    def usable(self, scan: Scan) -> Scan:
        """With only what this sensor can read. Sorted, so that their order changes nothing."""
        ranges, bearings = np.asarray(scan.ranges, dtype=float), None
        if self.measures_bearings and scan.bearings is not None:
            bearings = np.asarray(scan.bearings, dtype=float)
        if not self.reads_range:
            ranges = np.full(len(ranges), self.span[0])
        order = np.lexsort([ranges] if bearings is None else [bearings, ranges])
        scan = scan.with_detections(ranges, bearings, scan.tags, scan.evidence)
        return scan.select(order[self.can_read(ranges, scan.range_std or 0.0)[order]])

    @cached_property
    def _profile(self) -> _Profile:
        distances = 2 * self.reach * np.linspace(0, 1, _PROFILE_POINTS) ** 2
        # Not at the sensor itself, where a signal's strength has no value.
        distances[0] = distances[1] / 2
        view = self.view(np.zeros((1, 3)), np.array([distances, 0 * distances]), None)
        readings, noises = view.range[0].astype(float), view.range_std[0].astype(float)
        marks = [self.settings.min_range, self.reach / 2, self.reach]
        near, middle, far = np.interp(marks, distances, readings).tolist()
        span, slope = (min(near, far), max(near, far)), (far - middle) / marks[1]
        far_noise = float(np.interp(self.reach, distances, noises))
        return _Profile(distances, readings, noises, span, far_noise, view.bearing_std, slope)

    def sample(
        self, view: View, interval: float, rng: np.random.Generator
    ) -> tuple[Array, Array | None, Array]:
        """One noisy scan of the targets in a view from one pose.

        Returns ranges, bearings, and the index of the target behind each, or -1 for clutter.
        """
        chance = view.detection[0] * self.kind.answer_chance(interval)
        false_ranges, false_bearings = self.clutter(rng)
        detected = np.append(rng.random(len(chance)) < chance, np.ones(len(false_ranges), bool))
        ranges = np.append(rng.normal(view.range[0], view.range_std[0]), false_ranges)
        sources = np.append(np.arange(len(chance)), np.full(len(false_ranges), -1))
        # Sorted by range, so that the order gives nothing away.
        kept = np.flatnonzero(detected & ((ranges > 0) | (not self.reads_distance)))
        kept = self.kind.returned(kept[np.argsort(ranges[kept])], rng)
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
        readings, bearing = self._reading(distance), bearing if measured else None
        return View(detection, readings, range_std, bearing, settings.bearing_std)

    def volume(self, with_bearings: bool) -> float:
        """Size of the space of measurements, over which clutter is spread."""
        low, high = self._profile.span
        # A reading that never changes is as likely of clutter as of a target.
        width = high - low or self.least_noise * math.sqrt(TAU)
        return width * (self.field_of_view if with_bearings else 1.0)

    def clutter(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Ranges and bearings of one scan's false detections."""
        count, half = rng.poisson(self.settings.clutter), self.field_of_view / 2
        return rng.uniform(*self._profile.span, count), rng.uniform(-half, half, count)

    def _reading(self, distance: Array) -> Array:
        scale, offset = self.settings.range_scale, self.settings.range_offset
        return distance if (scale, offset) == (1, 0) else scale * distance + offset

    def _detection(self, distance: Array) -> Array:
        settings = self.settings
        within = distance <= settings.max_range
        if settings.min_range:
            within &= distance >= settings.min_range
        detection = np.multiply(within, settings.detection_probability, dtype=np.float32)
        if not settings.falloff:
            return detection
        fall = distance - settings.falloff_start
        np.maximum(fall, 0.0, out=fall)
        fall *= settings.falloff
        detection -= fall
        return np.maximum(detection, 0.0, out=detection)


Sensor = RangeSensor


class SignalStrength(RangeSensor):
    """dBm, under the log-distance model of path loss with normal shadowing (Rappaport, 2002).

    `range_offset` is the reading at one metre, and `range_scale` the exponent of the loss. Both
    differ much between tags and places, so they are only where learning starts.
    """

    is_calibrated = False

    @property
    def calibration_stds(self) -> tuple[float, float, float]:
        return _EXPONENT_DOUBT, _POWER_DOUBT / self.settings.range_scale, 1e-6

    def can_read(self, readings: Array, reported_noise: float) -> Array:
        return (readings > _WEAKEST) & (readings < 0)

    def _reading(self, distance: Array) -> Array:
        loss = np.log10(distance * distance + _NEAR_FIELD**2) * (5 * self.settings.range_scale)
        return self.settings.range_offset - loss


MODELS = {"range": RangeSensor, "rssi": SignalStrength}


def build_sensors(settings: Mapping[str, SensorSettings]) -> dict[str, Sensor]:
    """The model of each configured sensor, by name."""
    return {
        name: build_named(f"sensors.{name}.model", s.model, s)
        if ":" in s.model
        else MODELS[s.model](s)
        for name, s in settings.items()
    }


def has_limited_view(settings: SensorSettings) -> bool:
    # Users write a full turn as 6.28.
    return settings.field_of_view < TAU - 0.01


def configured_mounts(settings: SensorSettings) -> list[Pose]:
    """Where on the robot each unit of this sensor sits. Anchors are not on it."""
    if settings.anchors:
        return []
    rows = np.reshape(settings.mounts or (0.0,) * 3 * len(settings.topics), (-1, 3))
    return [Pose(*row) for row in rows.tolist()]
