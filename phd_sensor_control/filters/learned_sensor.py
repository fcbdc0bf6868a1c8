"""A sensor as the data have shown it to be: its stated model, with what was learned on top."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from .kalman import Gaussian

SURE_DETECTION = 0.99
"""A stated pD of 1 counts as this once it is learned, as no evidence can move infinite odds."""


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
    has_several_units: bool = False
    """Whether it has been heard from more than one anchor, antenna or cone."""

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

    def as_settings(self, lasting_seen: Array) -> dict[str, float]:
        """For `Sensor.with_values`. `lasting_seen` (2,) is the share of `lasting`² that counts."""
        sensor, stated = self.stated, self.stated.settings
        in_range, in_bearing = (np.sqrt(lasting_seen) * self.lasting).tolist()
        values = {
            "range_scale": self.scale * stated.range_scale,
            "range_offset": self.scale * stated.range_offset + self.offset,
            "range_std": max(math.hypot(self.noise_factor, in_range) * stated.range_std, 1e-4),
            "clutter": self.clutter or 0.0,
        }
        if not sensor.is_calibrated:
            # They must stay a path loss, whatever the readings were.
            values["range_scale"] = max(values["range_scale"], 0.1)
            values["range_offset"] = min(values["range_offset"], -1.0)
        if sensor.noise_grows:
            growth = math.hypot(self.growth_factor, in_range)
            values["range_std_growth"] = growth * stated.range_std_growth
        if sensor.measures_bearings:
            noise = math.hypot(self.bearing_factor, in_bearing) * stated.bearing_std
            values["bearing_std"] = min(max(noise, 1e-5), 1.0)
        return values

    def detection_settings(self) -> dict[str, float]:
        """The straight fall-off through the learned pD at its start and at the sensor's reach."""
        sensor, stated = self.stated, self.stated.settings
        start = min(stated.falloff_start / sensor.reach, 0.9)
        length = (1 - start) * sensor.reach
        near = float(with_odds(sensor.best_detection, self.detection_odds * self.far_odds**start))
        far = max(sensor.best_detection - stated.falloff * length, 0.0)
        fall = near - float(with_odds(far, self.detection_odds * self.far_odds))
        # A pD that seems to rise with distance is taken as level.
        level = near - min(fall, 0.0) / 2
        return {"detection_probability": level, "falloff": max(fall, 0.0) / length}

    def revisit_time(self, answer_chance: float) -> float:
        """Of a radio, from how often its untagged targets have answered."""
        chance = min(self.stated.best_detection * answer_chance, 0.99)
        learned = with_odds(chance, self.detection_odds * math.sqrt(self.far_odds))
        return self.stated.settings.revisit_time * math.log1p(-chance) / math.log1p(-learned)
