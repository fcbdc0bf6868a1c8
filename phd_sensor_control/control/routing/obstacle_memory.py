"""The obstacles that lidars and sonars have seen and the map does not show.

It errs towards forgetting, so that no door stays shut for ever. The follower's `Surroundings`,
which is what stops the robot, errs the other way.
"""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import TAU, Array, Pose
from ...models.occupancy import OccupancyMap
from ..forecast_model import ForecastModel
from ..seen_points import SeenPoints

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
        self._seen = SeenPoints(_CELL)
        self._glimpse = _GLIMPSE if is_dense else _MEMORY
        self._returns: list[Array] = []
        self._time = -math.inf

    @property
    def points(self) -> Array:
        """(2, N) Without the trail of a walker who has gone out of sight."""
        seen = self._seen
        has_stayed = seen.last_seen - seen.first_seen > _STAY
        return seen.points[:, has_stayed | (self._time - seen.last_seen < self._glimpse)]

    def see(self, points: Array, time: float, walls: OccupancyMap | None) -> None:
        points = np.asarray(points, dtype=float).reshape(2, -1)
        points = points[:, np.isfinite(points).all(axis=0)]
        # Enough for a ring of sonars on each of several robots.
        self._returns, self._time = [*self._returns[-63:], points], time
        if walls:
            points = points[:, walls.wall_distance(points) > _WALL_ERROR]
        self._seen.add(points, time)
        self._seen.keep(np.flatnonzero(self._seen.ages(time) < _MEMORY)[:_MOST_POINTS])

    def forget_absent(self, poses: list[Pose], model: ForecastModel, radius: float) -> None:
        """Drop the old points that robots at these poses have just looked at and not seen."""
        if not self._returns:
            return
        returns, self._returns = np.hstack(self._returns), []
        kept = self._seen.ages(self._time) <= _PERSISTENCE
        points = self._seen.points[:, ~kept]
        absent = np.zeros(points.shape[1], dtype=bool)
        for pose in poses if points.size else []:
            horizon = np.full(_SECTORS, np.inf)
            np.minimum.at(horizon, *_polar(returns, pose))
            sectors, distances = _polar(points, pose)
            unhidden = distances < horizon[sectors] + _SHADOW
            absent |= (model.sees_obstacles(pose, points) & unhidden) | (distances < radius)
        kept[~kept] = ~absent
        self._seen.keep(kept)


def _polar(points: Array, pose: Pose) -> tuple[Array, Array]:
    x, y = points[0] - pose.x, points[1] - pose.y
    return np.floor(np.arctan2(y, x) * (_SECTORS / TAU)).astype(np.intp) % _SECTORS, np.hypot(x, y)
