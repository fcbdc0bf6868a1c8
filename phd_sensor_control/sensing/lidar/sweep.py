"""One LaserScan, as its driver wrote it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...models.geometry import TAU, Array
from ...models.scan import ScanError

MAX_BEAMS = 20_000
_FINEST_STEP = 1e-5
"""Radians. Survey-grade scanners have steps ten times as large."""


@dataclass(frozen=True)
class Sweep:
    """The fields of a LaserScan. A negative increment sweeps clockwise."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Array
    time_increment: float = 0.0
    scan_time: float = 0.0

    def check(self) -> None:
        """Raise a ScanError that names what no lidar could have measured."""
        count, step = np.size(self.ranges), abs(self.angle_increment)
        if not 0 < count <= MAX_BEAMS:
            raise ScanError(f"it has {count} beams; 1 to {MAX_BEAMS} are allowed")
        if not _FINEST_STEP <= step < math.inf:
            raise ScanError(f"its angle_increment of {self.angle_increment:g} rad is not usable")
        # Drivers overlap the ends of a turn by a few beams, never by half a turn.
        if not (abs(self.angle_min) <= 2 * TAU and step * (count - 1) <= 1.5 * TAU and step <= TAU):
            raise ScanError(
                f"its beams start at angle_min {self.angle_min:g} and span {step * count:g} rad; "
                "angles must be in radians, not degrees"
            )
        if not self.range_min < self.range_max:
            raise ScanError(
                f"its range_min ({self.range_min:g}) is not below range_max ({self.range_max:g})"
            )
