"""What the robots of one planner know of the ground: where they can go, and what is unsearched."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...filters.belief import Belief
from ...filters.undetected import surviving_time
from ...models.area import Area
from ...models.geometry import TINY, Pose
from ...models.occupancy import OccupancyMap
from ..forecast_model import ForecastModel
from .free_space import FreeSpace
from .obstacle_memory import ObstacleMemory
from .roadmap import Bounds, Roadmap

_OPEN_GROUND = 3  # sensor reaches on each side of a robot that has neither fence nor map
_TILES_ACROSS = 6  # at least, however far the sensors reach


class Ground:
    def __init__(self, model: ForecastModel, fence: Area | None, radius: float) -> None:
        self.model = model
        self.free_space = FreeSpace(fence, model.terrain.walls, radius)
        self._roadmap: Roadmap | None = None
        inputs = {
            sensor.settings.input
            for sensor, _ in model.payload
            if not sensor.kind.needs_transponder
        }
        self.obstacles = ObstacleMemory(is_dense=inputs == {"laser"})
        self.forget_search()

    def forget_search(self) -> None:
        self._centres, self._neglect, self._time = np.zeros((2, 0)), np.zeros(0), 0.0

    def set_map(self, walls: OccupancyMap | None) -> None:
        self.model.terrain.walls = walls
        self.free_space, self._roadmap = replace(self.free_space, walls=walls), None

    @property
    def tile(self) -> float:
        """Metres between viewpoints, so that their views overlap well."""
        area, tile = self.model.terrain.area, self.model.reach / 2
        if area is None:
            return tile
        left, bottom, right, top = area.bounds
        return min(tile, max(right - left, top - bottom) / _TILES_ACROSS)

    def roadmap(self, pose: Pose) -> Roadmap:
        bounds = self._bounds(pose)
        if self._roadmap is None or self._roadmap.bounds != bounds:
            self._roadmap = Roadmap(self.free_space, bounds, self.tile)
        return self._roadmap

    def observe(self, belief: Belief, poses: list[Pose]) -> None:
        """Note that robots have been looking from these poses since the last belief."""
        model, grid = self.model, belief.undetected
        # A ring of sonars, or a team, gives many beliefs in one period.
        if grid is None or (
            len(self._neglect) and 0 <= belief.time - self._time < model.scan_period / 2
        ):
            return
        dt, self._time = max(belief.time - self._time, 0.0), belief.time
        self._centres, births = model.cells(grid)
        if len(self._neglect) != len(births):
            # The targets that were there at first count as the births of an earlier time.
            self._neglect, dt = np.full(len(births), grid.ceiling / max(births.max(), 1e-30)), 0.0
        self._neglect += dt
        if poses:
            missed = model.missed(
                np.array(poses, dtype=float), self._centres, dt / model.scan_period
            )
            self._neglect *= missed.prod(axis=0)

    def note_arrival(self, goal: Pose) -> None:
        """Count a goal's view as had, or a sliver seen only from that very spot would lure on."""
        if len(self._neglect):
            self._neglect *= self.model.missed(np.array([goal]), self._centres)[0]

    def with_backlog(self, belief: Belief) -> Belief:
        """The belief, counting as undetected also the targets that have come and gone unmet.

        The filter's intensity levels off within a target's lifetime, so a far room would never
        be worth more than the one next door. This one grows until the room has been searched.
        """
        grid, model = belief.undetected, self.model
        if grid is None:
            return belief
        backlog = model.cells(grid)[1] * self._neglect
        unseen = model.cells(grid)[1] * surviving_time(model.survival, self._neglect)
        # The filter may know of looks that this planner does not.
        backlog *= np.minimum(grid.mass.ravel(), unseen) / np.maximum(unseen, TINY)
        return replace(belief, undetected=replace(grid, mass=backlog.reshape(grid.mass.shape)))

    def _bounds(self, pose: Pose) -> Bounds:
        boxes = [part.bounds for part in (self.free_space.fence, self.free_space.walls) if part]
        if not boxes:
            reach = self.model.reach
            x, y = (round(value / reach) * reach for value in pose[:2])
            side = _OPEN_GROUND * reach
            return x - side, y - side, x + side, y + side
        lefts, bottoms, rights, tops = zip(*boxes, strict=True)
        return max(lefts), max(bottoms), min(rights), min(tops)
