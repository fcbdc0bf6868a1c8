"""What the robots of one planner know of the ground: where they can go, and by which roadmap."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...filters.belief import Belief
from ...filters.random_sets.groups import sum_groups
from ...models.area import Area
from ...models.geometry import Array, Pose
from ...models.motion import LinearMotion
from ...models.occupancy import OccupancyMap
from ...sensing.coverage import Coverage
from ..forecast_model import ForecastModel
from ..obstacles import Obstacles
from .free_space import FreeSpace
from .roadmap import Bounds, Roadmap

_OBSTACLE_CELL = 0.05  # m
_WALL_ERROR = 0.15  # m; a return this near a mapped wall is that wall, seen from a pose that is off
_ERRAND = 3  # tiles that a robot typically drives before it can look at the same place again
_OPEN_GROUND = 3  # sensor reaches on each side of a robot that has neither fence nor map
_TILES_ACROSS = 6  # at least, however far the sensors reach


class Ground:
    def __init__(self, model: ForecastModel, fence: Area | None, radius: float) -> None:
        self.model = model
        self.free_space = FreeSpace(fence, model.terrain.walls, radius)
        self._roadmap: Roadmap | None = None
        self.obstacles = Obstacles(radius, _OBSTACLE_CELL)

    def see(self, coverage: Coverage) -> None:
        """Remember the obstacles that the map does not show."""
        if walls := self.model.terrain.walls:
            is_unmapped = walls.wall_distance(coverage.obstacles) > _WALL_ERROR
            coverage = replace(coverage, obstacles=coverage.obstacles[:, is_unmapped])
        self.obstacles.see(coverage, coverage.pose.compose(coverage.mount.inverse()))

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.model.terrain.walls = walls
        self.free_space, self._roadmap = replace(self.free_space, walls=walls), None

    def set_fence(self, fence: Area | None) -> None:
        self.free_space, self._roadmap = replace(self.free_space, fence=fence), None

    @property
    def tile(self) -> float:
        """Metres between viewpoints, so that their views overlap well."""
        area, tile = self.model.terrain.area, self.model.reach / 2
        if area is None:
            return tile
        left, bottom, right, top = area.bounds
        return min(tile, max(right - left, top - bottom) / _TILES_ACROSS)

    def is_restless(self, belief: Belief, speed: float) -> Array:
        """Which groups of a belief will have wandered off before a robot can look again."""
        model, sizes = self.model, belief.group_sizes
        wander = model.motion.discretise(_ERRAND * self.tile / speed)[1][0, 0]
        # Signal strength shows a place only from far-flung points, whatever its target does.
        if wander < model.fair_precision**2 or model.homes:
            return np.zeros(len(sizes), dtype=bool)
        moving = belief.weights
        if isinstance(model.motion, LinearMotion):
            moving = moving * (1 - model.motion.still_share(belief.states))
        return sum_groups(moving, sizes) > sum_groups(belief.weights, sizes) / 2

    def roadmap(self, pose: Pose) -> Roadmap:
        bounds = self._bounds(pose)
        if self._roadmap is None or self._roadmap.bounds != bounds:
            self._roadmap = Roadmap(self.free_space, bounds, self.tile)
        return self._roadmap

    def _bounds(self, pose: Pose) -> Bounds:
        boxes = [part.bounds for part in (self.free_space.fence, self.free_space.walls) if part]
        if not boxes:
            reach = self.model.reach
            x, y = (round(value / reach) * reach for value in pose[:2])
            side = _OPEN_GROUND * reach
            return x - side, y - side, x + side, y + side
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return max(lefts), max(bottoms), min(rights), min(tops)
