"""Births driven by measurements.

b(z) is the density of detections made by new targets. It stands beside the clutter density in
the update, and a detection that known targets do not explain gives birth to a ring, arc or blob
of particles with its share of b(z).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..models.geometry import Array
from ..models.scan import Scan
from ..models.sensor import Sensor, View
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from .undetected import UndetectedTargets

_PROBES = 48
_MAX_OVERSAMPLING = 6
_LEAST_SHARE_OF_UNIFORM = 1e-3
"""The probes can miss a ring's short arc inside the area; b(z) must not be 0 there."""


@dataclass(frozen=True)
class Look:
    """A real scan, with all that is needed to weigh it."""

    scan: Scan
    sensor: Sensor
    terrain: Terrain
    interval: float
    """Seconds since this sensor's last scan."""
    exposure: float = 1.0
    """Scales pD for a sensor that ranges one tag at a time."""

    def view(self, positions: Array) -> View:
        poses = np.array([self.scan.pose], dtype=float)
        view = self.sensor.view(poses, positions, self.terrain.walls, self.scan)
        if self.exposure == 1:
            return view
        return replace(view, detection=view.detection * self.exposure)

    @property
    def volume(self) -> float:
        return self.sensor.volume(self.scan.bearings is not None)


def keep_detections(scan: Scan, kept: Array) -> Scan:
    bearings = None if scan.bearings is None else scan.bearings[kept]
    return replace(scan, ranges=scan.ranges[kept], bearings=bearings)


class Births:
    def __init__(self, settings: FilterSettings, undetected: UndetectedTargets | None) -> None:
        """Without `undetected`, new targets are equally likely at every measurement."""
        self._settings, self._undetected = settings, undetected

    def density(self, look: Look, rng: np.random.Generator) -> Array:
        """(M,) b(z): the integral of pD g(z|x) over the undetected intensity."""
        settings = self._settings
        births = min(settings.birth_rate * look.interval, settings.expected_targets)
        uniform = np.full(len(look.scan.ranges), births / look.volume)
        if self._undetected is None or not len(uniform):
            return uniform
        _, weights = self._draw(look, look.scan, _PROBES, rng)
        return np.maximum(weights.mean(axis=1), _LEAST_SHARE_OF_UNIFORM * uniform)

    def positions(
        self, look: Look, chosen: Array, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Positions (2, M, n) with weights (M, n), about `count` usable, per chosen detection."""
        scan = keep_detections(look.scan, chosen)
        positions, weights = self._draw(look, scan, count, rng)
        usable = np.count_nonzero(weights) / weights.size
        if usable < 0.5:
            oversampling = math.ceil(1 / max(usable, 1 / _MAX_OVERSAMPLING))
            return self._draw(look, scan, count * oversampling, rng)
        return positions, weights

    def _draw(
        self, look: Look, scan: Scan, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        positions, weights = look.sensor.locate(scan, count, rng)
        weights *= look.view(positions.reshape(2, -1)).detection.reshape(weights.shape)
        weights *= look.terrain.admits_births(positions)
        if self._undetected:
            weights *= self._undetected.density(positions, look.interval)
        return positions, weights
