"""A real scan, joined with what is needed to weigh tracks by it and to draw new ones."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..models.geometry import Array
from ..models.heights import Heights
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from ..models.terrain import Terrain
from .learned_sensor import LearnedSensor


class Look(NamedTuple):
    scan: Scan
    learned: LearnedSensor
    terrain: Terrain
    interval: float
    """Seconds since this sensor's last scan."""
    answer_chance: float = 1.0
    now: float = -math.inf
    """The filter's time, which a late scan is behind."""
    heights: Heights | None = None
    """Of new targets; None where the sensor sees only its own plane."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """Of the sensor."""
    ground: tuple[float, float, float, float] | None = None
    """The lowest and highest x and y of targets, for a sensor that cannot tell far from faint."""
    hears_only_tags: bool = False
    """Until a radio gives a range with no tag, it says nothing of the targets without one."""
    turns: dict[int, float] | None = None
    """By label, the factor on pD for whether it is that track's turn to answer a radio."""
    teaches: bool = True
    """Whether the sensor's noise, detection and clutter are to be learned from it."""

    @property
    def lag(self) -> float:
        return max(self.now - self.scan.time, 0.0)

    @property
    def sensor(self) -> Sensor:
        """As stated."""
        return self.learned.stated

    @property
    def volume(self) -> float:
        return self.sensor.volume(self.scan.bearings is not None)

    @property
    def clutter_intensity(self) -> float:
        return self.learned.clutter_intensity(self.scan.bearings is not None)

    @property
    def least_background(self) -> float:
        """A density of stray detections that keeps one of them from deciding a comparison."""
        return max(self.clutter_intensity, 0.01 / self.volume)

    @property
    def hears_tags(self) -> bool:
        return self.sensor.kind.hears_tags(self.scan)

    @property
    def least_noise(self) -> float:
        """The range noise at distance zero, as stated."""
        return self.scan.range_std or self.sensor.least_noise

    def noise(self, distances: Array) -> Array:
        """The white noise of a range, as learned."""
        return self.learned.noise(self.sensor.noise(distances, self.scan), self.scan)

    def view(self, positions: Array, heights: Array | None = None) -> View:
        """Targets at positions (2, N) and heights (N,), as the learned sensor sees them."""
        if heights is not None and self.heights:
            # A sensor sees in the plane, so each target is laid down at its slant range.
            origin = np.array(self.scan.pose[:2])[:, None]
            offsets = positions - origin
            squared = np.maximum(offsets[0] ** 2 + offsets[1] ** 2, 1e-12)
            positions = origin + offsets * np.sqrt(1 + (heights - self.scan.height) ** 2 / squared)
        return self.learned.view(positions, self.terrain.walls, self.scan, self.answer_chance)

    def select(self, detections: Array) -> Look:
        return self._replace(scan=self.scan.select(detections))

    def by_tag(self) -> tuple[Look, list[Look]]:
        """The look with its untagged detections, and with each tagged one."""
        if not (tags := self.scan.tags):
            return self, []
        answers = [self.select(np.array([k])) for k, tag in enumerate(tags) if tag]
        return self.select(np.array([not tag for tag in tags])), answers

    def locate(self, draws: Array) -> tuple[Array, Array]:
        """Places (3, M, N) that could have caused each detection, and their weights (M, N).

        `draws` (3, M or 1, N) are standard normal, for the distance, the bearing and the height.
        With no bearing, the second is instead a share of the field of view, from -1/2 to 1/2. The
        mean of weight x f(place) estimates the integral of pD g(z|x) f(x) over the plane.
        """
        scan, (radial, angular, vertical) = self.scan, draws
        distances, slopes = self.learned.propose(scan, radial)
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
            angles = scan.bearings[:, None] + angular * self.learned.bearing_noise + yaw
        places[0] = scan.pose.x + distances * np.cos(angles)
        places[1] = scan.pose.y + distances * np.sin(angles)
        view = self.view(places[:2].reshape(2, -1), places[2].ravel())
        noise = view.range_std.reshape(weights.shape)
        if (doubt := self.learned.calibration) and not self.sensor.is_calibrated:
            noise = np.hypot(
                noise, self.sensor.settings.range_scale * doubt.covariance[1, 1] ** 0.5
            )
        errors = (view.range.reshape(weights.shape) - scan.ranges[:, None]) / noise
        weights *= np.exp((radial**2 - errors**2) / 2) / noise
        # A tag that has answered was within reach, whatever the model says.
        return places, weights if scan.tags else weights * view.detection.reshape(weights.shape)
