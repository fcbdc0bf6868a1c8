"""The obstacles that lidars and sonars have seen and the map does not show."""

from __future__ import annotations

import math

import numpy as np

from ..models.geometry import TAU, Array, Pose
from ..models.occupancy import OccupancyMap
from .forecast_model import ForecastModel

_CELL = 0.05  # m; one point is kept in each square of this size
_WALL_ERROR = 0.15  # m; a return this near a mapped wall is that wall, seen from a pose that is off
_PERSISTENCE = 1.0  # s for which a point outlives the looks that miss it, as a sonar's often do
_MEMORY = 600.0  # s; then a doorway that was blocked is worth another try
_MOST_POINTS = 20_000
_SECTORS = 180
_SHADOW = 0.3  # m; a point further than this behind a return is hidden by it


class ObstacleMemory:
    def __init__(self) -> None:
        self.points, self._times = np.zeros((2, 0)), np.zeros(0)
        self._returns: list[Array] = []
        self._time = -math.inf

    def see(self, points: Array, time: float, walls: OccupancyMap | None) -> None:
        points = np.asarray(points, dtype=float).reshape(2, -1)
        points = points[:, np.isfinite(points).all(axis=0)]
        # Enough for a ring of sonars on each of several robots.
        self._returns, self._time = [*self._returns[-63:], points], time
        if walls:
            points = points[:, walls.wall_distance(points) > _WALL_ERROR]
        times = np.append(np.full(points.shape[1], time), self._times)
        points = np.hstack([points, self.points])
        cells = np.floor(points / _CELL)
        newest = np.sort(np.unique(cells[0] + 1j * cells[1], return_index=True)[1])[:_MOST_POINTS]
        kept = newest[np.abs(times[newest] - time) < _MEMORY]
        self.points, self._times = points[:, kept], times[kept]

    def forget_absent(self, poses: list[Pose], model: ForecastModel, radius: float) -> None:
        """Drop the old points that robots at these poses have just looked at and not seen."""
        if not self._returns:
            return
        returns, self._returns = np.hstack(self._returns), []
        old = np.flatnonzero(np.abs(self._time - self._times) > _PERSISTENCE)
        points, absent = self.points[:, old], np.zeros(len(old), dtype=bool)
        for pose in poses if len(old) else []:
            horizon = np.full(_SECTORS, np.inf)
            np.minimum.at(horizon, *_polar(returns, pose))
            sectors, distances = _polar(points, pose)
            unhidden = distances < horizon[sectors] + _SHADOW
            absent |= (model.sees_obstacles(pose, points) & unhidden) | (distances < radius)
        self.points = np.delete(self.points, old[absent], axis=1)
        self._times = np.delete(self._times, old[absent])


def _polar(points: Array, pose: Pose) -> tuple[Array, Array]:
    x, y = points[0] - pose.x, points[1] - pose.y
    return np.floor(np.arctan2(y, x) * (_SECTORS / TAU)).astype(np.intp) % _SECTORS, np.hypot(x, y)
