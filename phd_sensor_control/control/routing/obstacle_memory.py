"""The obstacles that lidars and sonars have seen and the map does not show."""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import TAU, Array, Pose
from ...models.occupancy import OccupancyMap
from ..forecast_model import ForecastModel

_CELL = 0.05  # m; one point is kept in each square of this size
_WALL_ERROR = 0.15  # m; a return this near a mapped wall is that wall, seen from a pose that is off
_PERSISTENCE = 1.0  # s for which a point outlives the looks that miss it, as a sonar's often do
_MEMORY = 600.0  # s; then a doorway that was blocked is worth another try
_STAY = 1.0  # s between two returns from one place, which is longer than a walker's foot stays
_GLIMPSE = 3.0  # s for which a lidar's return counts if nothing was seen to stay there
_MOST_POINTS = 20_000
_SECTORS = 180
_SHADOW = 0.3  # m; a point further than this behind a return is hidden by it


class ObstacleMemory:
    def __init__(self, is_dense: bool) -> None:
        """`is_dense`: whatever stays gives returns from the same places again, as with a lidar."""
        self._points, self._times, self._first_times = np.zeros((2, 0)), np.zeros(0), np.zeros(0)
        self._glimpse = _GLIMPSE if is_dense else _MEMORY
        self._returns: list[Array] = []
        self._time = -math.inf

    @property
    def points(self) -> Array:
        """(2, N) Without the trail of a walker who has gone out of sight."""
        has_stayed = self._times - self._first_times > _STAY
        return self._points[:, has_stayed | (self._time - self._times < self._glimpse)]

    def see(self, points: Array, time: float, walls: OccupancyMap | None) -> None:
        points = np.asarray(points, dtype=float).reshape(2, -1)
        points = points[:, np.isfinite(points).all(axis=0)]
        # Enough for a ring of sonars on each of several robots.
        self._returns, self._time = [*self._returns[-63:], points], time
        if walls:
            points = points[:, walls.wall_distance(points) > _WALL_ERROR]
        now = np.full(points.shape[1], time)
        times, first_times = np.append(now, self._times), np.append(now, self._first_times)
        points = np.hstack([points, self._points])
        x, y = np.floor(points / _CELL)
        _, newest, cells = np.unique(x + 1j * y, return_index=True, return_inverse=True)
        np.minimum.at(first_times, newest[cells], first_times.copy())
        newest = np.sort(newest)[:_MOST_POINTS]
        kept = newest[np.abs(times[newest] - time) < _MEMORY]
        self._points, self._times = points[:, kept], times[kept]
        self._first_times = first_times[kept]

    def forget_absent(self, poses: list[Pose], model: ForecastModel, radius: float) -> None:
        """Drop the old points that robots at these poses have just looked at and not seen."""
        if not self._returns:
            return
        returns, self._returns = np.hstack(self._returns), []
        old = np.flatnonzero(np.abs(self._time - self._times) > _PERSISTENCE)
        points, absent = self._points[:, old], np.zeros(len(old), dtype=bool)
        for pose in poses if len(old) else []:
            horizon = np.full(_SECTORS, np.inf)
            np.minimum.at(horizon, *_polar(returns, pose))
            sectors, distances = _polar(points, pose)
            unhidden = distances < horizon[sectors] + _SHADOW
            absent |= (model.sees_obstacles(pose, points) & unhidden) | (distances < radius)
        self._points = np.delete(self._points, old[absent], axis=1)
        self._times = np.delete(self._times, old[absent])
        self._first_times = np.delete(self._first_times, old[absent])


def _polar(points: Array, pose: Pose) -> tuple[Array, Array]:
    x, y = points[0] - pose.x, points[1] - pose.y
    return np.floor(np.arctan2(y, x) * (_SECTORS / TAU)).astype(np.intp) % _SECTORS, np.hypot(x, y)
