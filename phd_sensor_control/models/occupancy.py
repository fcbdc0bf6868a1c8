"""A map of walls: what blocks the sensor's sight, the targets and the robot."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import distance_transform_edt

from .geometry import TAU, Array, Pose, distance_to_segments

OCCUPIED_FROM = 65
"""Nav2's default threshold on a cell's value."""

_SECTORS = 240
_DIRECTIONS = np.linspace(-math.pi, math.pi, _SECTORS + 1)
_REMEMBERED_HORIZONS = 20_000
_NOTHING_NEAR = 1e9


class OccupancyMap:
    def __init__(self, cells: Array, resolution: float, origin: Pose) -> None:
        """`cells` is (rows, columns) as in an OccupancyGrid: -1 unknown, 0 to 100 occupied."""
        self.cells, self.resolution, self.origin = cells, resolution, origin
        # A border of unknown cells stands for everything off the map.
        bordered = np.pad(cells, 1, constant_values=-1)
        self._occupied = occupied = bordered >= OCCUPIED_FROM
        # A ray would slip between two cells that touch only at a corner.
        occupied[:-1, 1:] |= occupied[:-1, :-1] & occupied[1:, 1:] & ~occupied[1:, :-1]
        occupied[:-1, :-1] |= occupied[:-1, 1:] & occupied[1:, :-1] & ~occupied[1:, 1:]
        self._wall_distance = self._distance_field(occupied)
        self._clearance = self._distance_field(occupied | (bordered < 0))
        self._horizons: dict[tuple[int, int, float], Array] = {}

    @classmethod
    def from_walls(
        cls, walls: Array, thickness: float, bounds: tuple[float, ...], resolution: float
    ) -> OccupancyMap:
        """Draw walls, rows of x1, y1, x2, y2, on free ground that covers `bounds`."""
        left, bottom, right, top = bounds
        x = np.arange(left + resolution / 2, right, resolution)
        y = np.arange(bottom + resolution / 2, top, resolution)
        centres = np.reshape(np.meshgrid(x, y), (2, -1))
        # A wall thinner than a cell must still come out without gaps.
        half_width = max(thickness / 2, resolution * 0.75)
        occupied = np.zeros(centres.shape[1], dtype=bool)
        for wall in walls[:, :, None]:
            occupied |= distance_to_segments(centres, wall[:2], wall[2:])[0] <= half_width
        cells = np.where(occupied, 100, 0).astype(np.int8).reshape(len(y), len(x))
        return cls(cells, resolution, Pose(left, bottom))

    def occupied(self, points: Array) -> Array:
        return self._occupied.take(self._flat_index(points))

    def wall_distance(self, points: Array) -> Array:
        """Metres to the nearest occupied cell, to within a cell."""
        return self._wall_distance.take(self._flat_index(points))

    def clearance(self, points: Array) -> Array:
        """Metres to the nearest occupied or unknown cell, to within a cell."""
        return self._clearance.take(self._flat_index(points))

    def cast(self, pose: Pose, bearings: Array, reach: float) -> Array:
        """Distance to the first wall along each bearing; infinite where none is within `reach`."""
        corner_distance = self.resolution * math.hypot(*self.cells.shape)
        reach = min(reach, pose.distance_to(self.origin) + corner_distance)
        steps = np.arange(1, math.ceil(reach / self.resolution * 1.5) + 1) * (self.resolution / 1.5)
        angles = pose.yaw + np.asarray(bearings)[:, None]
        hit = self.occupied(
            np.array([pose.x + np.cos(angles) * steps, pose.y + np.sin(angles) * steps])
        )
        return np.where(hit.any(axis=1), steps[hit.argmax(axis=1)], np.inf)

    def in_sight(self, poses: Array, directions: Array, distances: Array, reach: float) -> Array:
        """Whether no wall stands between poses (C, 2 or 3) and points (C, N) within `reach`.

        The points are given by their distance and their direction in the map, from -pi to pi.
        """
        horizons = np.array([self._horizon(x, y, reach) for x, y in poses[:, :2].tolist()])
        sectors = (directions * (_SECTORS / TAU) + (_SECTORS / 2 + 0.5)).astype(np.intp)
        sectors += np.arange(0, horizons.size, _SECTORS + 1)[:, None]
        return distances <= horizons.take(sectors)

    def _horizon(self, x: float, y: float, reach: float) -> Array:
        # Planners ask about the same places again and again, so nearby poses share an answer.
        spacing = 2 * self.resolution
        key = (round(x / spacing), round(y / spacing), reach)
        if key not in self._horizons:
            place = Pose(key[0] * spacing, key[1] * spacing)
            if self.wall_distance(np.array(place[:2])) < spacing:
                # So near a wall, the shared place may be on its other side.
                return self.cast(Pose(x, y), _DIRECTIONS, reach).astype(np.float32)
            if len(self._horizons) >= _REMEMBERED_HORIZONS:
                self._horizons.clear()
            self._horizons[key] = self.cast(place, _DIRECTIONS, reach).astype(np.float32)
        return self._horizons[key]

    def _flat_index(self, points: Array) -> Array:
        x, y = points[0] - self.origin.x, points[1] - self.origin.y
        if self.origin.yaw:
            cos, sin = math.cos(self.origin.yaw), math.sin(self.origin.yaw)
            x, y = cos * x + sin * y, cos * y - sin * x
        rows, columns = self._occupied.shape
        column = np.minimum(np.maximum(x / self.resolution + 1, 0), columns - 1).astype(np.intp)
        row = np.minimum(np.maximum(y / self.resolution + 1, 0), rows - 1).astype(np.intp)
        return row * columns + column

    def _distance_field(self, blocked: Array) -> Array:
        if not blocked.any():
            return np.full(blocked.shape, _NOTHING_NEAR, dtype=np.float32)
        to_cell_edge = np.maximum(distance_transform_edt(~blocked) - 0.5, 0.0)
        return (to_cell_edge * self.resolution).astype(np.float32)
