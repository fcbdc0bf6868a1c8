"""How far a task has come, and when it is over."""

from __future__ import annotations

import math

import numpy as np

from ...filters.belief import Belief, Estimate
from ...filters.undetected import cell_centres
from ...models.geometry import Array
from ...models.terrain import Terrain
from .tasks import Task

_SEARCHED = 0.95
_LOCATED = 0.05
"""Of the sensors' reach, the spread within which a target has been found."""
_SETTLING = 3.0  # s in which a target that has just come into view gets its track
_NEWS = 0.05  # of the polygon; less on one that is many times wider than the sensors' reach
_PATIENCE = 120.0  # s of driving that bring nothing, beyond the time to cross the polygon


class TaskProgress:
    def __init__(self, task: Task, terrain: Terrain, reach: float, speed: float) -> None:
        self._task, self._terrain, self._located_within = task, terrain, _LOCATED * reach
        self._region = task.region or terrain.area
        left, bottom, right, top = self._region.bounds if self._region else (0, 0, 0, 0)
        width = math.hypot(right - left, top - bottom)
        self._patience = _PATIENCE + width / speed
        self._news = _NEWS * reach / max(width / 5, reach)
        self._unsearched: Array = np.zeros(0)
        self._located: dict[int, Estimate] = {}
        self._time, self._idle, self._best = math.inf, 0.0, 0.0
        self.searched = 0.0
        self.found: list[Estimate] = []
        self.ending: tuple[bool, str] | None = (True, "paused") if task.kind == "pause" else None
        """Whether it has succeeded, and in words how it has ended."""

    def update(self, belief: Belief, followed: int | None, is_driving: bool) -> None:
        if self._task.kind == "search":
            self._search(belief, is_driving)
        elif followed is None and self._task.track is not None:
            self.ending = False, f"track {self._task.track} has ended"
        elif followed is not None:
            self.found = [estimate for estimate in belief.estimates if estimate.id == followed]

    def _search(self, belief: Belief, is_driving: bool) -> None:
        if not (belief.undetected and self._region):
            self.ending = False, "a search can end only with an area, and filter.birth: search"
            return
        grid, region = belief.undetected, self._region
        centres = cell_centres(grid)
        left = (grid.mass.ravel() / grid.ceiling)[
            region.contains(centres) & self._terrain.admits_births(centres)
        ]
        # Targets may come back to ground that has been searched, but a search must end.
        is_same = len(left) == len(self._unsearched)
        self._unsearched = np.minimum(self._unsearched, left) if is_same else left
        self.searched = 1 - min(float(self._unsearched.sum()) / max(len(left), 1), 1.0)

        vague = []
        for estimate in belief.estimates:
            is_inside = bool(region.contains(estimate.position))
            if estimate.covariance[:2, :2].trace() > self._located_within**2:
                vague += [estimate] * (is_inside and estimate.id not in self._located)
            elif is_inside:
                self._located[estimate.id] = estimate
        self.found = [*self._located.values(), *vague]

        is_done = self.searched >= _SEARCHED and not vague
        dt, self._time = max(belief.time - self._time, 0.0), belief.time
        self._idle += dt * (is_driving or is_done)
        progress = min(self.searched, _SEARCHED) + len(self._located) + is_done
        if progress > self._best + self._news:
            self._best, self._idle = progress, 0.0
        if is_done and self._idle >= _SETTLING:
            self.ending = True, f"searched, and found {len(self.found)}"
        elif self._idle > self._patience:
            unplaced = f", and {len(vague)} could not be placed well" if vague else ""
            self.ending = False, f"only {self.searched:.0%} could be searched{unplaced}"
