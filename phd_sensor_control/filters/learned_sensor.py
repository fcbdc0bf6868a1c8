"""A sensor as the data have shown it to be: its stated model, with what was learned on top.

Its noise is a mixture. Most readings have the usual noise, a few have several times as much, and a
radio's may be long as its path is blocked. An outlier explains a detection, so that no target is
born of it, but hardly moves its track.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from .innovations import Innovations, normal
from .kalman import Gaussian

SURE_DETECTION = 0.99
"""A stated pD of 1 counts as this once it is learned, as no evidence can move infinite odds."""
WIDE = 4.0
_WIDE_SHARE = 0.02
"""Of all readings, those with `WIDE` times the usual noise."""
_WILD_SHARE = 0.01
"""Of a tag's readings, those that say nothing of where it is."""
_STILL_BLOCKED = 0.9
"""The chance that one more reading over a blocked path is long too."""
_MOST_ONSET = 0.35
"""The chance that a path is newly blocked. With more, a wrong track could excuse every range."""
_MEAN_EXCESS = 1.0  # m, beyond five times the noise
_FAINT_ONSET = 0.03
"""Spells a second, times the stated chance of a miss: a sensor that never misses has none."""


class Paths(NamedTuple):
    """(P,) each: what is known of the way by which each pair's reading would have come."""

    proneness: Array
    """A factor on the chance that it is blocked. A new track, with 0, has no such excuse."""
    blocked: Array
    excess: Array
    short_share: Array | float = 0.0
    """Of readings, those with which a spell of short ones begins."""


class Outliers(NamedTuple):
    """(P,) each: the share of readings with the usual noise, and the densities of the others."""

    usual_share: Array
    long: Array
    wide: Array


def with_odds(probability: Array | float, factor: Array | float) -> Array:
    """The probability whose odds are `factor` times as high."""
    capped = np.minimum(probability, SURE_DETECTION)
    return capped * factor / (1 + capped * (factor - 1))


class LearnedSensor(NamedTuple):
    """With the defaults, it is the stated sensor."""

    stated: Sensor
    scale: float = 1.0
    offset: float = 0.0
    calibration: Gaussian | None = None
    """What is known of the errors of scale and offset that one target's distances have."""
    noise_factor: float = 1.0
    """On the range noise at distance zero."""
    growth_factor: float = 1.0
    """On the rest of the range noise."""
    bearing_factor: float = 1.0
    lasting: tuple[float, float] = (0.0, 0.0)
    """The errors of range and of bearing that last, as factors on the stated noise."""
    detection_odds: float = 1.0
    far_odds: float = 1.0
    """A further factor on the odds of detection, reached at the sensor's reach."""
    clutter: float | None = None
    """False detections in a scan."""
    blocked_share: float = 0.0
    """Of a radio's readings, those that come over a blocked path, as any next one may."""
    has_several_units: bool = False
    """Whether it has been heard from more than one anchor, antenna or cone."""
    is_ideal: bool = True
    """Whether it is taken at its word: no outliers, no blocked paths and no faint targets."""
    allows_spells: bool = False
    """Whether the errors that last are taken to be as large as they can be. A spell of large errors
    gives birth to a second track, so their size cannot be learned from the first."""

    def view(
        self, positions: Array, walls: OccupancyMap | None, scan: Scan, answer_chance: float
    ) -> View:
        """As `Sensor.view`, from the scan's pose."""
        view = self.stated.view(np.array([scan.pose], dtype=float), positions, walls, scan)
        detection, readings = view.detection, view.range
        if answer_chance != 1:
            detection = detection * answer_chance
        if (self.detection_odds, self.far_odds) != (1, 1):
            far = self.stated.share_of_reach(readings) * math.log(self.far_odds)
            detection = with_odds(detection, self.detection_odds * np.exp(far))
        if (self.scale, self.offset) != (1, 0):
            readings = self.scale * readings + self.offset
        noise, bearing_std = (
            self.noise(view.range_std, scan),
            view.bearing_std * self.bearing_factor,
        )
        return View(detection, readings, noise, view.bearing, bearing_std)

    def noise(self, stated_noise: Array, scan: Scan) -> Array:
        """The white noise of a range for which this much is stated."""
        if self.noise_factor == self.growth_factor:
            return self.noise_factor * stated_noise
        growth = np.maximum(stated_noise - (scan.range_std or self.stated.least_noise), 0)
        return self.noise_factor * (stated_noise - growth) + self.growth_factor * growth

    def propose(self, scan: Scan, draws: Array) -> tuple[Array, Array]:
        """As `Sensor.propose`: (M, N) each, for the scan's readings and draws (M or 1, N)."""
        readings = (scan.ranges[:, None] - self.offset) / self.scale
        noise = self.noise(self.stated.noise(self.stated.distance(readings), scan), scan)
        draws = np.broadcast_to(draws, (len(readings), draws.shape[1]))
        return self.stated.propose(readings, noise / self.scale, draws)

    def outliers(self, scan: Scan, found: Innovations, paths: Paths) -> Outliers:
        """The likelihood of each pair's reading, but for the part with the usual noise."""
        errors, spread, noise = found[:3]
        none = np.zeros(len(errors))
        if self.is_ideal:
            return Outliers(1 + none, none, none)
        wide = _WIDE_SHARE * normal(errors, spread + (WIDE * noise) ** 2)
        if found.bearing is not None and found.bearing_variance is not None:
            wide *= normal(found.bearing, found.bearing_variance + (WIDE * self.bearing_noise) ** 2)
        if not self._may_be_blocked(scan):
            return Outliers(1 - _WIDE_SHARE + none, none, wide)
        least = scan.range_std or self.stated.least_noise
        onset = np.minimum(self.blocked_share * paths.proneness, _MOST_ONSET)
        mean = _MEAN_EXCESS + 5 * np.maximum(noise, least)
        onsets, sizes = np.where(errors > 0, onset, paths.short_share), np.abs(errors)
        long = onsets * np.exp(-sizes / mean) / mean
        # The last excess was itself measured with noise, and it changes as things move.
        variance = spread + 2 * noise**2 + (paths.excess / 5) ** 2
        blocked = _STILL_BLOCKED * paths.blocked
        long += blocked * normal(errors - paths.excess, variance)
        # A path that could be blocked by less than the stated noise would excuse any slow drift.
        long *= (sizes > least) & ((errors > 0) | (paths.short_share > 0))
        return Outliers((1 - _WIDE_SHARE - onset) * (1 - blocked), long, wide)

    def widening(self, scan: Scan) -> float:
        """Times the usual noise, how far off an outlier can be."""
        return 1.0 if self.is_ideal else math.inf if self._may_be_blocked(scan) else WIDE

    @property
    def wild_share(self) -> float:
        return 0.0 if self.is_ideal else _WILD_SHARE

    @property
    def faint_onset(self) -> float:
        """How many spells a second begin in which a target is seldom detected."""
        misses = max(1 - self.stated.best_detection, self.stated.kind.least_misses)
        return 0.0 if self.is_ideal else _FAINT_ONSET * misses

    @property
    def bearing_noise(self) -> float:
        return self.stated.bearing_noise * self.bearing_factor

    @property
    def coarseness(self) -> float:
        """How many times its white noise all of the error in a range is."""
        return math.hypot(1.0, self.lasting[0] / self.noise_factor / 2)

    def clutter_intensity(self, with_bearings: bool) -> float:
        if self.clutter is None:
            return self.stated.clutter_intensity(with_bearings)
        return self.clutter / self.stated.volume(with_bearings)

    def _may_be_blocked(self, scan: Scan) -> bool:
        sensor = self.stated
        return scan.bearings is None and sensor.kind.hears_tags(scan) and sensor.reads_distance
