"""A real scan, joined with what is needed to weigh particles by it and to draw new ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr

from ..models.geometry import Array
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from ..models.terrain import Terrain
from .heights import Heights
from .kalman import Gaussian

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
    lasting: tuple[float, float] = (0.0, 0.0)
    """The errors of range and of bearing that last, as factors on the stated noise."""
    has_several_units: bool = False
    """Whether it has been heard from more than one anchor, antenna or cone."""
    calibration: Gaussian | None = None
    """What is known of the errors of scale and offset that one target's distances have."""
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
    def least_background(self) -> float:
        """A density of stray detections that keeps one of them from deciding a comparison."""
        return max(self.clutter_intensity, 0.01 / self.volume)

    @property
    def hears_tags(self) -> bool:
        return self.sensor.kind.needs_transponder or bool(self.scan.tags)

    @property
    def bearing_noise(self) -> float:
        return self.sensor.bearing_noise * self.adjustment.bearing_noise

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

    @property
    def coarseness(self) -> float:
        """How many times its white noise all of the error in a range is."""
        return math.hypot(1.0, self.adjustment.lasting[0] / self.adjustment.noise / 2)

    def stated_noise(self, distances: Array) -> Array:
        reported = self.scan.range_std
        return np.full_like(distances, reported) if reported else self.sensor.noise(distances)

    def select(self, detections: Array) -> Look:
        scan = self.scan.select(detections)
        return self if scan is self.scan else replace(self, scan=scan)

    def by_tag(self) -> tuple[Look, list[Look]]:
        """The look with its untagged detections, and with each tagged one."""
        if not (tags := self.scan.tags):
            return self, []
        untagged = self.scan.select(np.array([not tag for tag in tags]))
        answers = [self.select(np.array([k])) for k, tag in enumerate(tags) if tag]
        return replace(self, scan=replace(untagged, tags=None)), answers

    def distances(self, draws: Array) -> tuple[Array, Array]:
        """(M, N) How far off each detection may be, for these standard normal draws (M or 1, N).

        Also returns the metres of distance for each unit of the draw.
        """
        sensor, found = self.sensor, self.adjustment
        readings = (self.scan.ranges[:, None] - found.offset) / found.scale
        noise = self.noise(self.stated_noise(sensor.distance(readings))) / found.scale
        return sensor.propose(
            readings, noise, np.broadcast_to(draws, (len(readings), draws.shape[1]))
        )

    def locate(self, draws: Array) -> tuple[Array, Array]:
        """Places (3, M, N) that could have caused each detection, and their weights (M, N).

        `draws` (3, M or 1, N) are standard normal, for the distance, the bearing and the height.
        With no bearing, the second is instead a share of the field of view, from -1/2 to 1/2. The
        mean of weight x f(place) estimates the integral of pD g(z|x) f(x) over the plane.
        """
        scan, (radial, angular, vertical) = self.scan, draws
        distances, slopes = self.distances(radial)
        # The area that each draw stands for, over the density with which it was drawn.
        weights, places = distances * slopes, np.empty((3, *distances.shape))
        places[2] = scan.height
        if self.heights:
            places[2] = self.heights.at(scan.height, distances, ndtr(vertical))
            distances = np.sqrt(np.maximum(distances**2 - (places[2] - scan.height) ** 2, 1e-6))
        # In single precision, as `view` takes it, so that a quaternion's rounding changes nothing.
        yaw = float(np.float32(scan.pose.yaw))
        if scan.bearings is None:
            angles = angular * self.sensor.field_of_view + yaw
            weights *= self.sensor.field_of_view
        else:
            angles = scan.bearings[:, None] + angular * self.bearing_noise + yaw
        places[0] = scan.pose.x + distances * np.cos(angles)
        places[1] = scan.pose.y + distances * np.sin(angles)
        view = self.view(places[:2].reshape(2, -1), places[2].ravel())
        noise = view.range_std.reshape(weights.shape)
        errors = (view.range.reshape(weights.shape) - scan.ranges[:, None]) / noise
        weights *= np.exp((radial**2 - errors**2) / 2) / noise
        # A tag that has answered was within reach, whatever the model says.
        return places, weights if scan.tags else weights * view.detection.reshape(weights.shape)
