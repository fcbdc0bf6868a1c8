"""Where a sensor's returns have come from. The planner and the follower each say when to forget."""

from __future__ import annotations

import numpy as np

from ..models.geometry import Array


class SeenPoints:
    """The newest point in each small square, newest first."""

    def __init__(self, cell: float) -> None:
        self._cell = cell
        self.points, self.last_seen, self.first_seen = np.zeros((2, 0)), np.zeros(0), np.zeros(0)

    def add(self, points: Array, time: float) -> None:
        now = np.full(points.shape[1], time)
        self.points = np.hstack([points, self.points])
        self.last_seen, self.first_seen = (
            np.append(now, self.last_seen),
            np.append(now, self.first_seen),
        )
        x, y = np.floor(self.points / self._cell)
        _, newest, cells = np.unique(x + 1j * y, return_index=True, return_inverse=True)
        np.minimum.at(self.first_seen, newest[cells], self.first_seen.copy())
        self.keep(np.sort(newest))

    def keep(self, which: Array) -> None:
        self.points = self.points[:, which]
        self.last_seen, self.first_seen = self.last_seen[which], self.first_seen[which]

    def ages(self, now: float) -> Array:
        """After a clock has jumped back, the old points are those of the future."""
        return np.abs(now - self.last_seen)
