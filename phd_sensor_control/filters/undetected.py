"""The intensity of targets that no sensor has detected yet.

It is worn down where a sensor looks and regrows as targets appear. It tells the filter how likely
a detection is to be a new target, and the planner where searching pays.
"""

from __future__ import annotations

import math

import numpy as np

from ..models.area import Area
from ..models.geometry import Array
from ..models.occupancy import OccupancyMap
from ..settings.tracking import FilterSettings
from .belief import UndetectedGrid

_CELLS_ACROSS_AREA = 16
_CELLS_ACROSS_REACH = 6
_MAX_CELLS = 40_000


def cell_centres(grid: UndetectedGrid) -> Array:
    """(2, rows x columns), in the order of `grid.mass.ravel()`."""
    rows, columns = grid.mass.shape
    indices = np.reshape(np.meshgrid(np.arange(columns), np.arange(rows)), (2, -1))
    return (indices + 0.5) * grid.resolution + np.array(grid.origin)[:, None]


class UndetectedTargets:
    def __init__(self, area: Area, reach: float, settings: FilterSettings) -> None:
        """`reach` is that of the shortest sensor, which the cells must resolve."""
        left, bottom, right, top = area.bounds
        width, height = right - left, top - bottom
        resolution = max(
            min(min(width, height) / _CELLS_ACROSS_AREA, reach / _CELLS_ACROSS_REACH),
            math.sqrt(width * height / _MAX_CELLS),
        )
        self._shape = (math.ceil(height / resolution - 1e-9), math.ceil(width / resolution - 1e-9))
        self._origin, self._resolution = (left, bottom), resolution
        self.centres = cell_centres(
            UndetectedGrid(self._origin, resolution, np.zeros(self._shape), 0.0)
        )
        self._inside = area.contains(self.centres)
        self._habitable = self._inside
        self._ceiling = settings.expected_targets / max(int(self._inside.sum()), 1)
        self._regrowth_rate = settings.birth_rate / settings.expected_targets
        self._mass = self._inside * self._ceiling

    def set_map(self, walls: OccupancyMap | None) -> None:
        self._habitable = self._inside & ~walls.occupied(self.centres) if walls else self._inside
        self._mass = self._mass * self._habitable

    def regrow(self, dt: float) -> None:
        regained = -math.expm1(-self._regrowth_rate * dt)
        self._mass = self._mass + (self._ceiling * self._habitable - self._mass) * regained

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
        fresh = -self._ceiling * math.expm1(-self._regrowth_rate * dt)
        return np.maximum(mass, fresh) / self._resolution**2

    def grid(self) -> UndetectedGrid:
        mass = self._mass.reshape(self._shape)
        return UndetectedGrid(self._origin, self._resolution, mass, self._ceiling)
