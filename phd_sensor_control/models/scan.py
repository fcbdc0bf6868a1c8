"""One look by one sensor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .geometry import TAU, Array, Pose


class ScanError(ValueError):
    """A scan that the tracker refuses. Its state is as it was before."""


@dataclass(frozen=True)
class Horizon:
    """How far one scan could see, in equal sectors of bearing. It saw nothing outside them."""

    start: float
    """Bearing of the first sector's clockwise edge, in the sensor's frame."""
    width: float
    """Of one sector; positive."""
    distances: Array

    def reaches(self, bearings: Array, distances: Array) -> Array:
        turned = bearings - self.start
        sector = ((turned - TAU * np.floor(turned / TAU)) / self.width).astype(np.intp)
        return distances <= np.append(self.distances, -1.0).take(sector, mode="clip")


@dataclass(frozen=True)
class Scan:
    """Unlabelled detections. An empty scan says that the sensor looked and saw nothing."""

    time: float
    pose: Pose
    """Of the sensor itself, in the map frame."""
    ranges: Array
    """As measured, before calibration."""
    bearings: Array | None = None
    sensor: str = ""
    """Its name in the configuration; may be empty where there is only one."""
    range_std: float | None = None
    """The noise that the sensor reports for this scan, in place of the configured one."""
    horizon: Horizon | None = None
    """What hid the rest of the scene from this scan, beyond the configured view and the map."""
