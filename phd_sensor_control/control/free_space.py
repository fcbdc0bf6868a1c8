"""Where a robot may go: inside the area, clear of the map's obstacles, and away from targets."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..models.geometry import Array, Pose, distance_to_segments
from ..models.terrain import Terrain

_MARGIN = 0.4
"""Share of the radius added when choosing a goal, for the follower's error along the line."""
_MAX_SAMPLES = 2000
_LIKELY_ENOUGH = 0.3
"""A path that passes too near this much of a target's probability counts as too near the target."""


class FreeSpace:
    def __init__(self, terrain: Terrain, radius: float) -> None:
        self.terrain, self._radius = terrain, radius

    def required(self, choosing: bool = True) -> float:
        """Clearance for a new goal; a little less keeps one, so that it does not flicker."""
        walls = self.terrain.walls
        # A map's distances are good only to within a cell.
        return self._radius * (1 + _MARGIN * choosing) + (walls.resolution if walls else 0.0)

    def clearance(self, points: Array) -> Array:
        """From points (2, N) to the nearest edge or obstacle; at most 0 outside free space."""
        area, walls = self.terrain.area, self.terrain.walls
        clearance = area.depth(points) if area else np.full(points.shape[1], np.inf)
        return np.minimum(clearance, walls.clearance(points)) if walls else clearance

    def reachable(self, start: Pose, goals: Array, choosing: bool = True) -> Array:
        """Whether the straight line to each goal (C, 2 or 3) is clear."""
        walls, required = self.terrain.walls, self.required(choosing)
        origin = np.array(start[:2])[:, None]
        moves = goals[:, :2].T - origin
        lengths = np.hypot(*moves)
        longest = float(lengths.max(initial=0.0))
        spacing = walls.resolution if walls else self._radius / 2 or longest / 8 or 1.0
        shares = np.linspace(0, 1, min(math.ceil(longest / spacing) + 2, _MAX_SAMPLES))
        points = origin[:, :, None] + moves[:, :, None] * shares
        clearance = self.clearance(points.reshape(2, -1)).reshape(len(goals), len(shares))
        # A robot that already stands too near something may only move away from it.
        slack = walls.resolution if walls else 0.0
        needed = np.minimum(required, clearance[:, :1] - slack + 0.3 * lengths[:, None] * shares)
        clear = ((clearance >= needed) & (clearance > 0)).all(axis=1)
        leaving = clearance[:, -1] > clearance[:, 0] + 0.3 * lengths
        return clear & ((clearance[:, -1] >= required) | leaving | (lengths == 0))


@dataclass(frozen=True)
class KeepAway:
    """Weighted points, and the distance that a path must keep from them."""

    points: Array
    weights: Array
    distance: float

    def allows(self, start: Pose, goals: Array) -> Array:
        """Whether each move keeps its distance or, from too near already, only draws away."""
        origin = np.array(start[:2])[:, None]
        now = np.hypot(*(self.points - origin))
        longest = np.hypot(*(goals[:, :2].T - origin)).max(initial=0.0)
        near = now < longest + self.distance
        if not self.distance or not near.any():
            return np.ones(len(goals), dtype=bool)
        points, ends = self.points[:, near], goals[:, :2].T
        closest = distance_to_segments(points, origin, ends)
        at_end = np.hypot(*(points[:, None, :] - ends[:, :, None]))
        now = now[near]
        broken = closest < np.minimum(self.distance, now - 1e-6)
        broken |= at_end < np.minimum(self.distance, now + 1e-6)
        return broken @ self.weights[near] < _LIKELY_ENOUGH
