"""What stands still in the world: walls, which are on the map, and furniture, which is not."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..config import Config
from ..models.area import Area
from ..models.geometry import TAU, Array, Pose, distance_to_segments
from ..models.occupancy import OccupancyMap
from ..settings.declaration import ConfigError, Floats
from ..settings.tracking import AreaSettings
from ..settings.world import WorldSettings
from .chance import world_stream
from .floor_plan import floor_plan
from .shapes import Shapes

_CELLS_ACROSS = 200
_PASSAGE = 1.2  # m left beside whatever is put down, so that it shuts off no ground
_SHOULDERS = 0.55  # m between people who stand side by side
_PLACES_TRIED = 500


@dataclass(frozen=True)
class Scenery:
    walls: Array
    """Rows of x1, y1, x2, y2."""
    thickness: float
    furniture: Shapes
    tops: Shapes
    """Of tables and chairs. A robot and its beams pass below them; people go round."""
    bystanders: Array
    """Rows of x, y, yaw of the people who stand in groups."""
    area: Area | None

    @cached_property
    def solids(self) -> Shapes:
        return Shapes.of_walls(self.walls, self.thickness) + self.furniture

    @property
    def map(self) -> OccupancyMap | None:
        """The walls alone, which the robot is given as a real one would be."""
        if not self.walls.size:
            return None
        corners = self.area.corners.T.ravel().tolist() if self.area else []
        return _draw_map(tuple(self.walls.ravel().tolist()), self.thickness, tuple(corners))


def build_scenery(config: Config, seed: int | None = None) -> Scenery:
    """The scenery of the run with this seed; by default, with the configured one."""
    world = config.world
    run_seed = config.seed if seed is None else seed
    return _lay_out(world, config.area, run_seed if world.layout < 0 else world.layout)


@lru_cache(maxsize=1)
def _lay_out(world: WorldSettings, area_settings: AreaSettings, seed: int) -> Scenery:
    area, rng = Area.from_settings(area_settings), world_stream(seed, "scenery")
    walls = np.reshape(world.walls, (-1, 4))
    furniture, bystanders = Shapes(np.reshape(world.boxes, (-1, 5))), np.empty((0, 3))
    tops = Shapes()
    if area is None:
        for key in ("rooms", "furniture", "groups", "people", "wanderers"):
            if getattr(world, key):
                raise ConfigError(f"world.{key}: needs an area; set area.x and area.y")
        return Scenery(walls, world.wall_thickness, furniture, tops, bystanders, area)

    starts = np.reshape(world.starts, (-1, 3))[:, :2]
    if world.rooms:
        plan = floor_plan(world.rooms, area.bounds, world.door_width, starts.T, rng)
        walls = np.vstack([walls, plan])
    taken = Shapes.of_discs(starts.T, 0.0)
    floor = _Floor(area, walls, world.wall_thickness, taken + furniture)
    for _ in range(world.groups):
        count = int(rng.integers(2, 5))
        row = np.zeros((count, 3))
        row[:, 1] = _SHOULDERS * (np.arange(count) - (count - 1) / 2)
        if place := floor.claim(_SHOULDERS * count / 2, rng):
            bystanders = np.vstack([bystanders, _moved(row, place)])
    for _ in range(world.furniture):
        outline, discs = _draw_piece(rng)
        if not (place := floor.claim(math.hypot(*outline) / 2, rng)):
            continue
        box = Shapes(np.array([(place.x, place.y, *outline, place.yaw)]))
        centres = _moved(discs, place)[:, :2]
        furniture += Shapes(discs=np.column_stack([centres, discs[:, 2]])) if len(discs) else box
        tops += box if len(discs) > 1 else Shapes()
    return Scenery(walls, world.wall_thickness, furniture, tops, bystanders, area)


def _moved(rows: Array, place: Pose) -> Array:
    return np.reshape([place.compose(Pose(x, y)) for x, y, _ in rows.tolist()], (-1, 3))


def _draw_piece(rng: np.random.Generator) -> tuple[Array, Array]:
    """Length and width, and the discs (x, y, radius) that a lidar sees in place of a solid box."""
    kind = rng.choice(["cabinet", "box", "bin", "table", "chair"])
    if kind == "bin":
        radius = rng.uniform(0.1, 0.25)
        return np.full(2, 2 * radius), np.array([(0, 0, radius)])
    largest = {"cabinet": (1.4, 0.5), "table": (1.4, 0.8)}.get(kind, (0.6, 0.6))
    outline = rng.uniform(0.6, 1.0, 2) * largest
    if kind in ("cabinet", "box"):
        return outline, np.empty((0, 3))
    leg = rng.uniform(0.015, 0.04)
    x, y = outline / 2 - leg
    return outline, np.array([(x, y, leg), (-x, y, leg), (-x, -y, leg), (x, -y, leg)])


class _Floor:
    """Finds places for things. Each may stand by one wall, and leaves a passage round the rest."""

    def __init__(self, area: Area, walls: Array, thickness: float, taken: Shapes) -> None:
        self._area, self._walls, self._thickness, self._taken = area, walls.T, thickness, taken

    def claim(self, radius: float, rng: np.random.Generator) -> Pose | None:
        low, high = np.reshape(self._area.bounds, (2, 2))
        points = rng.uniform(low, high, (_PLACES_TRIED, 2)).T
        gaps = distance_to_segments(points, self._walls[:2], self._walls[2:])
        gaps -= radius + self._thickness / 2
        ends = np.hstack([self._walls[:2], self._walls[2:]])
        to_ends = distance_to_segments(points, ends, ends).min(axis=0, initial=np.inf)
        fits = (gaps > 0).all(axis=0) & ((gaps < _PASSAGE).sum(axis=0) <= 1)
        fits &= np.minimum(to_ends, self._taken.distance(points)) > radius + _PASSAGE
        fits &= self._area.depth(points) > radius
        if not fits.any():
            return None
        x, y = points[:, fits.argmax()].tolist()
        self._taken += Shapes(discs=np.array([[x, y, radius]]))
        return Pose(x, y, rng.uniform(0, TAU))


@lru_cache(maxsize=1)
def _draw_map(ends: Floats, thickness: float, corners: Floats) -> OccupancyMap:
    """Runs in one world share the map, and with it the sight lines that it has worked out."""
    walls, points = np.reshape(ends, (-1, 4)), np.reshape(ends + corners, (-1, 2))
    low, high = points.min(axis=0) - thickness, points.max(axis=0) + thickness
    extent = float(np.ptp(points, axis=0).max()) or thickness
    resolution = max(min(thickness / 2, extent / _CELLS_ACROSS), extent / 2000)
    bounds = (*low.tolist(), *high.tolist())
    try:
        return OccupancyMap.from_walls(walls, thickness, bounds, resolution)
    except ValueError as error:
        raise ConfigError(
            f"world.walls: cannot map them and the area, which span {extent:g} m: {error}"
        ) from None
