"""A real scan, joined with what is needed to weigh particles by it and to draw new ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ..models.geometry import TAU, Array
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from ..models.terrain import Terrain
from .heights import Heights

SURE_DETECTION = 0.99
"""A stated pD of 1 counts as this once it is adjusted, as no evidence can move infinite odds."""


@dataclass(frozen=True)
class Adjustment:
    """How a sensor has been found to differ from its model. The defaults change nothing."""

    scale: float = 1.0
    offset: float = 0.0
    noise: float = 1.0
    """A factor on the range noise at distance zero."""
    noise_growth: float = 1.0
    """A factor on the rest of the range noise."""
    bearing_noise: float = 1.0
    detection_odds: float = 1.0
    far_odds: float = 1.0
    """A further factor on the odds of detection, reached at the sensor's reach."""
    clutter: float | None = None
    """False detections in a scan."""


def with_odds(probability: Array | float, factor: Array | float) -> Array:
    """The probability whose odds are `factor` times as high."""
    capped = np.minimum(probability, SURE_DETECTION)
    return capped * factor / (1 + capped * (factor - 1))


@dataclass(frozen=True)
class Look:
    scan: Scan
    sensor: Sensor
    terrain: Terrain
    interval: float
    """Seconds since this sensor's last scan."""
    answer_chance: float = 1.0
    lag: float = 0.0
    """Seconds by which the scan is older than the filter."""
    heights: Heights | None = None
    """Of new targets; None where the sensor sees only its own plane."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """Of the sensor."""
    adjustment: Adjustment = field(default_factory=Adjustment)

    @property
    def volume(self) -> float:
        return self.sensor.volume(self.scan.bearings is not None)

    @property
    def clutter_intensity(self) -> float:
        if self.adjustment.clutter is None:
            return self.sensor.clutter_intensity(self.scan.bearings is not None)
        return self.adjustment.clutter / self.volume

    @property
    def least_noise(self) -> float:
        """The range noise at distance zero, before adjustment."""
        return self.scan.range_std or self.sensor.least_noise

    def view(self, positions: Array, heights: Array | None = None) -> View:
        """Targets at positions (2, N) and heights (N,), as the adjusted sensor sees them."""
        poses = np.array([self.scan.pose], dtype=float)
        if heights is not None and self.heights:
            # A sensor sees in the plane, so each target is laid down at its slant range.
            origin = poses[0, :2, None]
            offsets = positions - origin
            squared = np.maximum(offsets[0] ** 2 + offsets[1] ** 2, 1e-12)
            positions = origin + offsets * np.sqrt(1 + (heights - self.scan.height) ** 2 / squared)
        view, found = (
            self.sensor.view(poses, positions, self.terrain.walls, self.scan),
            self.adjustment,
        )
        detection, readings = view.detection, view.range
        if self.answer_chance != 1:
            detection = detection * self.answer_chance
        if (found.detection_odds, found.far_odds) != (1, 1):
            far = np.minimum(readings / self.sensor.reach, 1) * math.log(found.far_odds)
            detection = with_odds(detection, found.detection_odds * np.exp(far))
        if (found.scale, found.offset) != (1, 0):
            readings = found.scale * readings + found.offset
        bearing_std = view.bearing_std * found.bearing_noise
        return View(detection, readings, self.noise(view.range_std), view.bearing, bearing_std)

    def noise(self, stated: Array) -> Array:
        """The adjusted range noise, where the sensor states this much."""
        found = self.adjustment
        if (found.noise, found.noise_growth) == (1, 1):
            return stated
        growth = np.maximum(stated - self.least_noise, 0)
        return found.noise * (stated - growth) + found.noise_growth * growth

    def stated_noise(self, distances: Array) -> Array:
        reported = self.scan.range_std
        return np.full_like(distances, reported) if reported else self.sensor.noise(distances)

    def select(self, detections: Array) -> Look:
        return replace(self, scan=self.scan.select(detections))

    def locate(self, count: int, rng: np.random.Generator) -> tuple[Array, Array | None, Array]:
        """Places that could have caused each detection, found from `view` alone.

        Returns positions (2, M, count), their heights, and weights (M, count). The mean of
        weight x f(position) estimates the integral of pD g(z|x) f(x) over the plane.
        """
        scan, sensor, found = self.scan, self.sensor, self.adjustment
        shape = (len(scan.ranges), count)
        readings = (scan.ranges[:, None] - found.offset) / found.scale
        width = self.noise(self.stated_noise(sensor.distance(readings))) / found.scale
        draws = rng.standard_normal(shape)
        drawn = readings + draws * width
        distances = sensor.distance(drawn)
        slope = sensor.distance(readings + width) - sensor.distance(readings - width)
        # The area that each draw stands for, over the density with which it was drawn.
        weights, surprise = distances * (slope * math.sqrt(TAU) / 2), draws**2
        heights = None
        if self.heights:
            heights = self.heights.draw(scan.height, distances, rng)
            distances = np.sqrt(np.maximum(distances**2 - (heights - scan.height) ** 2, 1e-6))
        if scan.bearings is None:
            bearings = ((np.arange(count) + rng.random(shape)) / count - 0.5) * sensor.field_of_view
            weights *= sensor.field_of_view
        else:
            turns = rng.standard_normal(shape) * (sensor.bearing_noise * found.bearing_noise)
            bearings = scan.bearings[:, None] + turns
        angles = (bearings + scan.pose.yaw).astype(np.float32)
        positions = np.array(
            [scan.pose.x + distances * np.cos(angles), scan.pose.y + distances * np.sin(angles)]
        )
        view = self.view(positions.reshape(2, -1), None if heights is None else heights.ravel())
        noise = view.range_std.reshape(shape)
        surprise -= ((scan.ranges[:, None] - view.range.reshape(shape)) / noise) ** 2
        weights *= np.exp(surprise / 2) / (noise * math.sqrt(TAU)) * view.detection.reshape(shape)
        return positions, heights, weights
