"""A map of walls: what blocks the sensor's sight, the targets and the robot."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import distance_transform_edt, find_objects, label

from .geometry import TAU, TINY, Array, Pose, distance_to_segments

OCCUPIED_FROM = 65
"""Nav2's default threshold on a cell's value."""

_SECTORS = 240
_DIRECTIONS = np.linspace(-math.pi, math.pi, _SECTORS + 1)
_REMEMBERED_HORIZONS = 20_000
_NOTHING_NEAR = 1e9
_BLOCK = 64  # cells
_EXACT_WITHIN = (
    3.0  # m from a wall, on a map that has changed; further off, distances may be too short
)
_RESOLUTIONS = (1e-3, 1e3)  # m; a map outside these has its units wrong


class OccupancyMap:
    _wall_distance: Array
    _clearance: Array

    def __init__(
        self, cells: Array, resolution: float, origin: Pose, before: OccupancyMap | None = None
    ) -> None:
        """`cells` is (rows, columns) as in an OccupancyGrid: -1 unknown, 0 to 100 occupied.

        With the map `before` this one, distances are worked out only around what has changed.
        """
        finest, coarsest = _RESOLUTIONS
        if not finest <= resolution <= coarsest:
            raise ValueError(f"its resolution is {resolution:g} m, not {finest:g} to {coarsest:g}")
        self.cells, self.resolution, self.origin = cells, resolution, origin
        # A border of unknown cells stands for everything off the map.
        bordered = np.pad(cells, 1, constant_values=-1)
        self._occupied = occupied = bordered >= OCCUPIED_FROM
        # A ray would slip between two cells that touch only at a corner.
        occupied[:-1, 1:] |= occupied[:-1, :-1] & occupied[1:, 1:] & ~occupied[1:, :-1]
        occupied[:-1, :-1] |= occupied[:-1, 1:] & occupied[1:, :-1] & ~occupied[1:, 1:]
        self._blocked = occupied | (bordered < 0)
        if before and (before.cells.shape, before.resolution) == (cells.shape, resolution):
            self._wall_distance = self._mended(before._wall_distance, before._occupied, occupied)
            self._clearance = self._mended(before._clearance, before._blocked, self._blocked)
        else:
            self._wall_distance = self._distance_field(occupied)
            self._clearance = self._distance_field(self._blocked)
        self._horizons: dict[tuple[int, int, float], Array] = {}

    @classmethod
    def from_walls(
        cls, walls: Array, thickness: float, bounds: tuple[float, ...], resolution: float
    ) -> OccupancyMap:
        """Draw walls, rows of x1, y1, x2, y2, on free ground that covers `bounds`."""
        left, bottom, right, top = bounds
        x = np.arange(left + resolution / 2, right, resolution)
        y = np.arange(bottom + resolution / 2, top, resolution)
        # A wall thinner than a cell must still come out without gaps.
        half_width = max(thickness / 2, resolution * 0.75)
        beside = half_width + resolution
        cells = np.zeros((len(y), len(x)), dtype=np.int8)
        for wall in walls[:, :, None]:
            columns, rows = (
                slice(*axis.searchsorted([ends.min() - beside, ends.max() + beside]))
                for axis, ends in ((x, wall[::2]), (y, wall[1::2]))
            )
            centres = np.array(np.meshgrid(x[columns], y[rows]))
            distances = distance_to_segments(centres.reshape(2, -1), wall[:2], wall[2:])
            cells[rows, columns][distances.reshape(centres.shape[1:]) <= half_width] = 100
        return cls(cells, resolution, Pose(left, bottom))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top of a box that holds the map."""
        height, width = (self.resolution * side for side in self.cells.shape)
        corners = [self.origin.compose(Pose(x, y)) for x in (0, width) for y in (0, height)]
        xs, ys, _ = zip(*corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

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
        return self._cast_from(np.array([pose[:2]]), pose.yaw + np.asarray(bearings), reach)[0]

    def first_hits(self, starts: Array, ends: Array) -> Array:
        """Distance along each segment (2, N) to its first wall; infinite where it meets none."""
        lengths = np.hypot(*(ends - starts))
        hits = np.full(len(lengths), np.inf)
        # In cells, the map is a box. Only the stretch of a segment inside it can meet a wall.
        origins = self._in_cells(starts)
        directions = (self._in_cells(ends) - origins) / np.maximum(lengths, TINY)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            near = (1 - origins) / directions
            far = (np.array(self.cells.shape)[::-1, None] + 1 - origins) / directions
        entry = np.fmax(np.fmin(near, far).max(axis=0), 0.0)
        limits = np.fmin(np.fmax(near, far).min(axis=0), lengths)
        rays = np.flatnonzero(entry <= limits)
        least_step = self.resolution / 1.5
        state = np.vstack([origins, directions, entry + least_step / 2, limits])[:, rays]
        # Each ray leaps by its distance from the nearest wall, which it cannot overshoot.
        while len(rays):
            x, y, along_x, along_y, travelled, limit = state
            np.minimum(travelled, limit, out=travelled)
            room = self._wall_distance.take(
                self._cell_index(x + along_x * travelled, y + along_y * travelled)
            )
            hits[rays[room == 0]] = travelled[room == 0]
            going = np.flatnonzero((room > 0) & (travelled < limit))
            travelled += np.maximum(room - self.resolution / 2, least_step)
            rays, state = rays[going], state.take(going, axis=1)
        return hits

    def in_sight(self, poses: Array, directions: Array, distances: Array, reach: float) -> Array:
        """Whether no wall stands between poses (C, 2 or 3) and points (C, N) within `reach`.

        The points are given by their distance and their direction in the map, from -pi to pi.
        """
        horizons = self._horizons_of(poses[:, :2], reach)
        sectors = (directions * (_SECTORS / TAU) + (_SECTORS / 2 + 0.5)).astype(np.intp)
        sectors += np.arange(0, horizons.size, _SECTORS + 1)[:, None]
        return distances <= horizons.take(sectors)

    def _horizons_of(self, places: Array, reach: float) -> Array:
        # Planners ask about the same places again and again, so nearby poses share an answer.
        spacing = 2 * self.resolution
        shared = np.rint(places / spacing) * spacing
        # So near a wall, the shared place may be on its other side.
        places = np.where(self.wall_distance(shared.T)[:, None] < spacing, places, shared)
        keys = [(x, y, reach) for x, y in places.tolist()]
        if len(self._horizons) >= _REMEMBERED_HORIZONS:
            self._horizons.clear()
        if new := list(set(keys).difference(self._horizons)):
            found = self._cast_from(np.array(new)[:, :2], _DIRECTIONS, reach)
            self._horizons.update(zip(new, found.astype(np.float32), strict=True))
        return np.array([self._horizons[key] for key in keys])

    def _cast_from(self, places: Array, angles: Array, reach: float) -> Array:
        starts = places.T.repeat(len(angles), axis=1)
        rays = min(reach, _NOTHING_NEAR) * np.tile([np.cos(angles), np.sin(angles)], len(places))
        return self.first_hits(starts, starts + rays).reshape(len(places), len(angles))

    def _flat_index(self, points: Array) -> Array:
        return self._cell_index(*self._in_cells(points))

    def _in_cells(self, points: Array) -> Array:
        """Column and row, with fractions, in the bordered grid."""
        x, y = points[0] - self.origin.x, points[1] - self.origin.y
        if self.origin.yaw:
            cos, sin = math.cos(self.origin.yaw), math.sin(self.origin.yaw)
            x, y = cos * x + sin * y, cos * y - sin * x
        return np.array([x, y]) / self.resolution + 1

    def _cell_index(self, x: Array, y: Array) -> Array:
        rows, columns = self._occupied.shape
        column = np.minimum(np.maximum(x, 0), columns - 1).astype(np.intp)
        row = np.minimum(np.maximum(y, 0), rows - 1).astype(np.intp)
        return row * columns + column

    def _mended(self, field: Array, was: Array, blocked: Array) -> Array:
        """The distance field of `blocked`, from that of the cells as they were."""
        block = max(_BLOCK, math.ceil(_EXACT_WITHIN / self.resolution))
        changed = was != blocked
        for axis, size in enumerate(changed.shape[::-1]):
            changed = np.logical_or.reduceat(changed, np.arange(0, size, block), 1 - axis)
        boxes = find_objects(label(changed, np.ones((3, 3)))[0])

        def grown(box: tuple[slice, ...], by: int) -> tuple[slice, ...]:
            return tuple(slice(max(s.start - by, 0) * block, (s.stop + by) * block) for s in box)

        if sum(blocked[grown(box, 2)].size for box in boxes) > blocked.size:
            return self._distance_field(blocked)
        # No change reaches further than a block, once distances are cut off there.
        most = (block - 1) * self.resolution
        field = np.minimum(field, most)
        for box in boxes:
            read, written = grown(box, 2), grown(box, 1)
            inner = [
                slice(w.start - r.start, w.stop - r.start)
                for w, r in zip(written, read, strict=True)
            ]
            field[written] = np.minimum(self._distance_field(blocked[read])[tuple(inner)], most)
        return field

    def _distance_field(self, blocked: Array) -> Array:
        if not blocked.any():
            return np.full(blocked.shape, _NOTHING_NEAR, dtype=np.float32)
        to_cell_edge = np.maximum(distance_transform_edt(~blocked) - 0.5, 0.0)
        return (to_cell_edge * self.resolution).astype(np.float32)
