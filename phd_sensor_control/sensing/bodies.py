"""One detection of each body, from the many points that a radar gets of it.

The points are grouped by average linkage (Sokal and Michener, 1958). A group's size is evidence:
noise makes stray points, and an echo off a wall makes a weaker copy of a body, always further off.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from ..models.geometry import Array
from ..models.scan import Scan, ScanError

MAX_POINTS = 3000
_STRAYS = 2.0
"""Points. A group of so many, with nothing nearer, is as likely noise as a target."""
_ECHO = 1 / 3
"""Of the points of the strongest body in front. So many are as likely its echo as a target."""
_DETOUR = 1.0  # m that an echo lies behind its body, at least
_MEMORY = 2.0  # s
_STEEPNESS = 4.0
_MOST_EVIDENCE = 10.0


class Bodies:
    """For one radar. With a `size` of 0, each point is a body."""

    def __init__(self, size: float) -> None:
        self._size, self._time = size, 0.0
        self._ranges, self._strengths = np.zeros(0), np.zeros(0)
        """Of the bodies that cast echoes, nearest first. Each is stronger than all before it."""

    def find(self, scan: Scan) -> Scan:
        """A scan that has evidence or tags already, or no bearings, is left as it is."""
        if not self._size or scan.bearings is None or scan.evidence is not None or scan.tags:
            return scan
        if len(scan.ranges) > MAX_POINTS:
            raise ScanError(f"it has more than {MAX_POINTS} points")
        places = scan.ranges * np.exp(1j * scan.bearings)
        groups = np.arange(len(places))
        if len(places) > 1:
            rows = np.column_stack([places.real, places.imag])
            groups = fcluster(linkage(rows, "average"), self._size, "distance") - 1
        counts = np.bincount(groups)
        centres = (
            np.bincount(groups, places.real) + 1j * np.bincount(groups, places.imag)
        ) / counts
        ranges = np.abs(centres)
        doubtful = _STRAYS + _ECHO * self._strongest_in_front(ranges, counts, scan.time)
        evidence = np.minimum((counts / doubtful) ** _STEEPNESS, _MOST_EVIDENCE)
        return replace(scan, ranges=ranges, bearings=np.angle(centres), evidence=evidence)

    def _strongest_in_front(self, ranges: Array, counts: Array, time: float) -> Array:
        """A body that turns gives few points while its echoes go on, so it is remembered."""
        fading, self._time = math.exp(-abs(time - self._time) / _MEMORY), time
        known = np.append(self._ranges, ranges)
        order = known.argsort()
        strongest = np.maximum.accumulate(np.append(fading * self._strengths, counts)[order])
        is_new = np.diff(strongest, prepend=1.0) > 0
        self._ranges, self._strengths = known[order][is_new], strongest[is_new]
        return np.append(0.0, self._strengths)[self._ranges.searchsorted(ranges - _DETOUR)]
