"""Solid things on the floor: how far they are from a point, and where a ray meets them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..models.geometry import Array


@dataclass(frozen=True)
class Shapes:
    boxes: Array = field(default_factory=lambda: np.empty((0, 5)))
    """Rows of x, y, length, width, yaw."""
    discs: Array = field(default_factory=lambda: np.empty((0, 3)))
    """Rows of x, y, radius."""

    @classmethod
    def of_walls(cls, walls: Array, thickness: float) -> Shapes:
        """Rows of x1, y1, x2, y2 as boxes, long enough to close the corners between them."""
        centres, (x, y) = (walls[:, :2] + walls[:, 2:]) / 2, (walls[:, 2:] - walls[:, :2]).T
        widths = np.full(len(walls), thickness)
        return cls(np.column_stack([centres, np.hypot(x, y) + thickness, widths, np.arctan2(y, x)]))

    @classmethod
    def of_discs(cls, centres: Array, radius: float) -> Shapes:
        return cls(discs=np.column_stack([centres.T, np.full(centres.shape[1], radius)]))

    def __add__(self, other: Shapes) -> Shapes:
        return Shapes(np.vstack([self.boxes, other.boxes]), np.vstack([self.discs, other.discs]))

    def __len__(self) -> int:
        return len(self.boxes) + len(self.discs)

    def distance(self, points: Array) -> Array:
        """From points (2, ...) to the nearest surface; negative inside a shape."""
        gaps = self._gaps(np.reshape(points, (2, -1))).min(axis=0, initial=np.inf)
        return np.reshape(gaps, np.shape(points)[1:])

    def near(self, x: float, y: float, reach: float) -> Shapes:
        is_near = self._gaps(np.array([[x], [y]]))[:, 0] <= reach
        count = len(self.boxes)
        return Shapes(self.boxes[is_near[:count]], self.discs[is_near[count:]])

    def cast(self, origins: Array, angles: Array) -> Array:
        """How far rays from origins (2, N or 1) go; infinite for one that meets nothing.

        A ray that starts inside a shape does not see it.
        """
        cos, sin = np.cos(angles), np.sin(angles)
        x, y, radii = self.discs.T[:, :, None]
        x, y = x - origins[0], y - origins[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            to_discs = x * cos + y * sin - np.sqrt(radii**2 - (x * sin - y * cos) ** 2)
            # A ray is in a box while it is between both pairs of opposite sides.
            enters, leaves = -np.inf, np.inf
            offsets, directions = self._from_boxes(origins), self._along_boxes(cos, sin)
            for offset, direction, size in zip(offsets, directions, self._sizes, strict=True):
                middle, half = -offset / direction, size / 2 / np.abs(direction)
                # A ray parallel to a pair gives NaN or infinity; fmax and fmin skip the NaN.
                enters, leaves = np.fmax(enters, middle - half), np.fmin(leaves, middle + half)
        hits = np.vstack([np.where(enters <= leaves, enters, np.inf), to_discs])
        return np.asarray(np.where(hits > 0, hits, np.inf).min(axis=0, initial=np.inf))

    @property
    def _sizes(self) -> Array:
        return self.boxes.T[2:4, :, None]

    def _gaps(self, points: Array) -> Array:
        """(boxes + discs, N)"""
        along, across = np.abs(self._from_boxes(points)) - self._sizes / 2
        outside = np.sqrt(np.maximum(along, 0) ** 2 + np.maximum(across, 0) ** 2)
        x, y, radii = self.discs.T[:, :, None]
        to_discs = np.sqrt((points[0] - x) ** 2 + (points[1] - y) ** 2) - radii
        return np.vstack([outside + np.minimum(np.maximum(along, across), 0), to_discs])

    def _from_boxes(self, points: Array) -> tuple[Array, Array]:
        return self._along_boxes(points[0] - self.boxes[:, :1], points[1] - self.boxes[:, 1:2])

    def _along_boxes(self, x: Array, y: Array) -> tuple[Array, Array]:
        cos, sin = np.cos(self.boxes[:, 4:]), np.sin(self.boxes[:, 4:])
        return cos * x + sin * y, cos * y - sin * x
