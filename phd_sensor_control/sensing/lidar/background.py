"""The static scene of the last minute, for people to look at. No detection depends on it."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array, Pose
from ...models.occupancy import OccupancyMap
from .plane import as_rows, place
from .timing import misfit

_SWEEPS = 30
_INTERVAL = 2.0
"""Seconds between the sweeps that are kept."""
_CELL = 0.05
"""Metres."""


class _Kept(NamedTuple):
    points: Array
    reported: Pose
    matched: Pose


class Background:
    def __init__(self) -> None:
        self._sweeps: deque[_Kept] = deque(maxlen=_SWEEPS)
        self._kept_at = -math.inf
        self._reported = self._matched = Pose(0.0, 0.0)
        self._walls: OccupancyMap | None = None

    def add(
        self, points: Array, time: float, reported: Pose, matched: Pose, walls: OccupancyMap | None
    ) -> None:
        """Returns in the lidar's frame, with its pose by localisation and by scan matching."""
        self._reported, self._matched, self._walls = reported, matched, walls
        if len(points) and time >= self._kept_at + _INTERVAL:
            self._sweeps.append(_Kept(points, reported, matched))
            self._kept_at = time

    def points(self) -> Array:
        """(2, N) In the map frame."""
        points = np.concatenate([np.empty(0, dtype=complex), *map(self._placed, self._sweeps)])
        return as_rows(np.unique(np.round(points / _CELL)) * _CELL)

    def _placed(self, sweep: _Kept) -> Array:
        """Scan matching drifts, and localisation jumps. A map shows which was right."""
        traced_back = self._reported.compose(sweep.matched.relative_to(self._matched))
        by_matching: Array = place(sweep.points, traced_back)
        if (walls := self._walls) is None:
            return by_matching
        choices = by_matching, place(sweep.points, sweep.reported)
        return min(choices, key=lambda points: misfit(points, walls))
