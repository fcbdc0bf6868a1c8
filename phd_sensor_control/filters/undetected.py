"""The intensity of targets that no sensor has detected yet.

It is a Poisson intensity on a grid, predicted like any other: its targets are born, survive and
move as the filter expects of known ones, and a look thins it by the chance of a miss. It tells
the filter how likely a detection is to be a new target, and the planner where searching pays.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix, diags

from ..models.area import Area
from ..models.geometry import Array
from ..models.motion import MotionModel
from ..models.occupancy import OccupancyMap
from ..models.sensor import Sensor
from ..settings.tracking import FilterSettings
from .belief import UndetectedGrid

_CELLS_ACROSS_AREA = 16
_CELLS_ACROSS_REACH = 6
_MAX_CELLS = 40_000
_LEAST_HOP = 0.02  # share of a cell's mass; smaller moves to a neighbour are saved up
_MOST_HOP = 0.2  # below a quarter, so that no cell gives away more than it holds
_MOST_HOPS = 50  # in one step; after a longer silence, births have evened the intensity out


def cell_centres(grid: UndetectedGrid) -> Array:
    """(2, rows x columns), in the order of `grid.mass.ravel()`."""
    rows, columns = grid.mass.shape
    indices = np.reshape(np.meshgrid(np.arange(columns), np.arange(rows)), (2, -1))
    return (indices + 0.5) * grid.resolution + np.array(grid.origin)[:, None]


def survival_unseen(sensors: Collection[Sensor], settings: FilterSettings) -> float:
    """Of a target that no sensor has found yet."""
    return settings.survival or max(sensor.kind.survival for sensor in sensors)


def surviving_time(survival: float, dt: Any) -> Any:
    """Targets left after `dt`, a number or an array, of those born meanwhile at one a second."""
    return dt if survival == 1 else np.expm1(math.log(survival) * dt) / math.log(survival)


class UndetectedTargets:
    def __init__(
        self, area: Area, sensors: Collection[Sensor], settings: FilterSettings, motion: MotionModel
    ) -> None:
        # The cells must resolve the shortest reach.
        reach = min(sensor.reach for sensor in sensors)
        left, bottom, right, top = area.bounds
        width, height = right - left, top - bottom
        resolution = max(
            min(min(width, height) / _CELLS_ACROSS_AREA, reach / _CELLS_ACROSS_REACH),
            math.sqrt(width * height / _MAX_CELLS),
            max(width, height) / _MAX_CELLS,
        )
        self._shape = (math.ceil(height / resolution - 1e-9), math.ceil(width / resolution - 1e-9))
        self._origin, self._resolution = (left, bottom), resolution
        self.centres = cell_centres(
            UndetectedGrid(self._origin, resolution, np.zeros(self._shape), 0.0)
        )
        self._inside = area.contains(self.centres)
        cells = max(int(self._inside.sum()), 1)
        self._survival = survival_unseen(sensors, settings)
        self._birth_rate = settings.birth_rate / cells
        self._ceiling = settings.expected_targets / cells
        self._mass: Array = self._inside * self._ceiling
        # Targets cross a line at the density times the mean of their speed towards it.
        newborn = motion.new_states(np.zeros((2, 2000)), np.random.default_rng(0))
        self._hop_rate = float(np.maximum(motion.velocity(newborn), 0).mean()) / resolution
        self._hop = 0.0
        self._habitable: Array = self._inside
        self.set_map(None)

    def set_map(self, walls: OccupancyMap | None) -> None:
        habitable = self._inside & ~walls.occupied(self.centres) if walls else self._inside
        # Ground that the last map took for a wall has not been searched.
        self._mass = np.where(self._habitable, self._mass, self._ceiling) * habitable
        self._habitable = habitable
        index = np.arange(habitable.size).reshape(self._shape)
        first = np.append(index[:, :-1], index[:-1])
        second = np.append(index[:, 1:], index[1:])
        is_open = habitable[first] & habitable[second]
        if walls:
            is_open &= np.isinf(walls.first_hits(self.centres[:, first], self.centres[:, second]))
        ends = first[is_open], second[is_open]
        links = coo_matrix((np.ones(len(ends[0])), ends), (habitable.size,) * 2)
        links = links + links.T
        self._exchange = (links - diags(links @ np.ones(habitable.size))).tocsr()

    def regrow(self, dt: float) -> None:
        """Predict: targets move between neighbouring cells, leave, and are born."""
        self._hop += self._hop_rate * dt
        if self._hop >= _LEAST_HOP:
            hops = min(math.ceil(self._hop / _MOST_HOP), _MOST_HOPS)
            for _ in range(hops):
                flow = min(self._hop / hops, _MOST_HOP) * (self._exchange @ self._mass)
                self._mass = self._mass + flow
            self._hop = 0.0
        staying, born = self._survival**dt, self._born(dt)
        self._mass = staying * self._mass + born * self._habitable
        self._ceiling = staying * self._ceiling + born

    def wear(self, detection: Array) -> None:
        """Take away what a look with this pD at `centres` would have found."""
        self._mass = self._mass * (1 - detection)

    def density(self, points: Array, dt: float) -> Array:
        """Per square metre, at points (2, ...) where a target can be.

        At least what appears in `dt`, since a cell whose centre is in a wall holds nothing.
        """
        rows, columns = self._shape
        column = ((points[0] - self._origin[0]) / self._resolution).astype(np.intp)
        row = ((points[1] - self._origin[1]) / self._resolution).astype(np.intp)
        mass = self._mass.take(row * columns + column, mode="clip")
        return np.maximum(mass, self._born(dt)) / self._resolution**2

    def grid(self) -> UndetectedGrid:
        mass = self._mass.reshape(self._shape)
        return UndetectedGrid(self._origin, self._resolution, mass, self._ceiling)

    def _born(self, dt: float) -> float:
        return self._birth_rate * float(surviving_time(self._survival, dt))
