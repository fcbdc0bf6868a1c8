"""How high a new target may be. Ranges are slant ranges, so this shifts it in the plane."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..settings.declaration import Floats
from .geometry import Array

HEIGHT_WANDER = 0.02  # m/√s; keeps a filter from settling on one height for good
_ABOVE_SENSOR = 3.0  # m; radios hang from ceilings
_BELOW_SENSOR = 1.5  # m; the map's z = 0 may be where the sensor started, not the floor
_CARRIED = 2.5  # m; anchors hang above the tags, or else the tags are no higher than this
_LEVEL_SHARE = 0.15
"""Any more, and tags on a ceiling are taken for level ones whose ranges read long."""


@dataclass(frozen=True)
class Heights:
    """Even between `low` and `high`, but for a share that is level with the sensor."""

    low: float
    high: float
    level_share: float = 0.0

    @classmethod
    def expected(
        cls, stated: Floats, sensor_height: float, of_tags: bool, by_anchor: bool = False
    ) -> Heights | None:
        """None where every target is level with the sensor."""
        if stated:
            return cls(stated[0], stated[-1])
        if of_tags:
            low = min(sensor_height - _BELOW_SENSOR, 0.0) if sensor_height else 0.0
            high = max(sensor_height, _CARRIED) if by_anchor else sensor_height + _ABOVE_SENSOR
            return cls(low, high, _LEVEL_SHARE)
        low, high = sorted((0.0, sensor_height))
        return cls(low, high, _LEVEL_SHARE) if sensor_height else None

    def span(self, sensor_height: float, distances: Array) -> tuple[Array, Array]:
        """The lowest and highest that a target this far from the sensor can be."""
        nearest, furthest = sensor_height - distances, sensor_height + distances
        return np.clip(nearest, self.low, self.high), np.clip(furthest, self.low, self.high)

    def at(self, sensor_height: float, distances: Array, quantiles: Array) -> Array:
        """It rises with the quantile, so a Gaussian that spans a few holds neighbouring heights."""
        low, high = self.span(sensor_height, distances)
        slope = (high - low) / (1 - self.level_share)
        if_below = low + slope * quantiles
        return np.clip(sensor_height, if_below - slope * self.level_share, if_below)
