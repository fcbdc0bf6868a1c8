"""A polygon: the area in which targets appear, the fence of a robot, or ground to search."""

from __future__ import annotations

import numpy as np

from ..settings.declaration import Floats
from ..settings.tracking import AreaSettings
from .geometry import Array, distance_to_segments


class Area:
    def __init__(self, corners: Array) -> None:
        """`corners` is (2, K), in order around the polygon, which may be concave."""
        self.corners = np.asarray(corners, dtype=float)
        self._next_corners = np.roll(self.corners, -1, axis=1)
        (left, bottom), (right, top) = self.corners.min(axis=1), self.corners.max(axis=1)
        self.bounds = (float(left), float(bottom), float(right), float(top))
        edges = np.vstack([self.corners, self._next_corners]).T.tolist()
        self._rising_edges = [edge for edge in edges if edge[1] != edge[3]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Area) and np.array_equal(self.corners, other.corners)

    @classmethod
    def from_settings(cls, settings: AreaSettings) -> Area | None:
        return cls.from_corners(settings.corners)

    @classmethod
    def from_corners(cls, corners: Floats) -> Area | None:
        """From x, y of each corner in one flat list; None if it is empty."""
        return cls(np.reshape(corners, (-1, 2)).T) if corners else None

    def overlaps(self, other: Area) -> bool:
        """Whether they share ground, as far as a fine grid over their common box shows."""
        low = np.maximum(self.bounds[:2], other.bounds[:2])
        high = np.minimum(self.bounds[2:], other.bounds[2:])
        points = np.array(np.meshgrid(*np.linspace(low, high, 66)[1:-1].T))
        return bool((self.contains(points) & other.contains(points)).any())

    def contains(self, points: Array) -> Array:
        """Whether each of the points (2, ...) is inside, by the even-odd rule."""
        x, y = points
        inside = np.zeros(np.shape(x), dtype=bool)
        for x1, y1, x2, y2 in self._rising_edges:
            crossing = x1 if x1 == x2 else x1 + (y - y1) * ((x2 - x1) / (y2 - y1))
            inside ^= ((y >= y1) != (y >= y2)) & (x < crossing)
        return inside

    def depth(self, points: Array) -> Array:
        """Distance from each of the points (2, N) to the edge; negative outside."""
        distance = distance_to_segments(points, self.corners, self._next_corners).min(axis=0)
        return np.where(self.contains(points), distance, -distance)
