"""Where targets can be, given the area and the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .area import Area
from .geometry import TINY, Array
from .motion import MotionModel
from .occupancy import OccupancyMap

_FRINGE = 0.25
"""Targets are followed this share of the area's extent beyond it."""
_TAG_ELSEWHERE = 0.05
"""How likely a tag is outside the area or in a wall, beside free ground."""


@dataclass
class Terrain:
    area: Area | None = None
    walls: OccupancyMap | None = None

    def admits_births(self, points: Array) -> Array:
        """New targets appear inside the area and outside walls."""
        admitted = self.area.contains(points) if self.area else np.ones(points.shape[1:], bool)
        return admitted & ~self.walls.occupied(points) if self.walls else admitted

    def tag_prior(self, points: Array) -> Array:
        """How likely a tag is at each point. It answers from next door, or from a mapped shelf."""
        return np.where(self.admits_births(points), 1.0, _TAG_ELSEWHERE)

    def confine(self, before: Array, after: Array, motion: MotionModel) -> Array | None:
        """Turn back, in place, the states that walked into a wall.

        Returns a mask of the states to give up, if there are any: those well outside the area,
        and those that a new map has walled in. No sensor would ever clear them away.
        """
        if not (self.walls or self.area):
            return None
        gone = np.zeros(after.shape[1], dtype=bool)
        if self.walls:
            blocked, hits = _meet_walls(self.walls, before[:2], after[:2])
            if len(blocked):
                old = before[:, blocked]
                across_y = self.walls.occupied(np.array([old[0], hits[1]]))
                after[:, blocked] = motion.rebound(old, across_y.astype(np.intp))
                gone[blocked] = self.walls.occupied(old)
        gone |= self._is_beyond_fringe(after[:2])
        return gone if gone.any() else None

    def excludes(self, points: Array) -> Array:
        """Which points (2, N) are in a wall, or well outside the area."""
        beyond = self._is_beyond_fringe(points)
        return beyond | self.walls.occupied(points) if self.walls else beyond

    def _is_beyond_fringe(self, points: Array) -> Array:
        if self.area is None:
            return np.zeros(points.shape[1], dtype=bool)
        left, bottom, right, top = self.area.bounds
        margin, (x, y) = _FRINGE * max(right - left, top - bottom), points
        return (
            (x < left - margin) | (x > right + margin) | (y < bottom - margin) | (y > top + margin)
        )


def _meet_walls(walls: OccupancyMap, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Which steps touch a wall, and the first place where each does."""
    steps = ends - starts
    lengths = np.sqrt(steps[0] ** 2 + steps[1] ** 2)
    near = np.flatnonzero(walls.wall_distance(starts) <= lengths + walls.resolution)
    if not len(near):
        return near, starts[:, near]
    distances = walls.first_hits(starts[:, near], ends[:, near])
    blocked, distances = near[np.isfinite(distances)], distances[np.isfinite(distances)]
    shares = distances / np.maximum(lengths[blocked], TINY)
    return blocked, starts[:, blocked] + steps[:, blocked] * shares
