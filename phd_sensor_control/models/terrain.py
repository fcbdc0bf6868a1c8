"""Where targets can be, given the area and the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .area import Area
from .geometry import Array
from .motion import MotionModel
from .occupancy import OccupancyMap

_FRINGE = 0.25
"""Targets are followed this share of the area's extent beyond it."""


@dataclass
class Terrain:
    area: Area | None = None
    walls: OccupancyMap | None = None

    def admits_births(self, points: Array) -> Array:
        """New targets appear inside the area and outside walls."""
        admitted = self.area.contains(points) if self.area else np.ones(points.shape[1:], bool)
        return admitted & ~self.walls.occupied(points) if self.walls else admitted

    def confine(self, before: Array, after: Array, motion: MotionModel) -> Array | None:
        """Turn back, in place, the states that walked into a wall.

        Returns a mask of the states that are well outside the area, if there are any. Those
        targets have left, and no sensor would ever clear their particles away.
        """
        if self.walls:
            blocked = np.flatnonzero(self.walls.occupied(after))
            if len(blocked):
                old = before[:, blocked]
                across_y = self.walls.occupied(np.array([old[0], after[1, blocked]]))
                after[:, blocked] = motion.rebound(old, across_y.astype(np.intp))
        if not self.area:
            return None
        left, bottom, right, top = self.area.bounds
        margin = _FRINGE * max(right - left, top - bottom)
        x, y = after[0], after[1]
        gone = (
            (x < left - margin) | (x > right + margin) | (y < bottom - margin) | (y > top + margin)
        )
        return gone if gone.any() else None
