"""Where targets can be, given the area and the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .area import Area
from .geometry import Array
from .motion import MotionModel
from .occupancy import OccupancyMap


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

        Returns the indices of states that no target can have: in a wall, or both off the known
        map and outside the area. No sensor would ever clear those away.
        """
        if not self.walls:
            return None
        blocked = np.flatnonzero(self.walls.occupied(after))
        lost = blocked
        if len(blocked):
            old = before[:, blocked]
            across_y = self.walls.occupied(np.array([old[0], after[1, blocked]]))
            after[:, blocked] = motion.rebound(old, across_y.astype(np.intp))
            lost = blocked[self.walls.occupied(old)]
        if self.area:
            outside = np.flatnonzero(~self.area.contains(after[:2]))
            lost = np.concatenate([lost, outside[self.walls.unknown(after[:2, outside])]])
        return lost
