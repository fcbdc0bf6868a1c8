"""The baseline to beat: sweep the area in lanes, round the walls, whatever the filter believes."""

from __future__ import annotations

import math

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..config import Config, ConfigError
from ..models.area import Area
from ..models.geometry import Array, wrap_angle
from .free_space import FreeSpace
from .policies import Situation

_LANE_IN_REACHES = math.sqrt(2)
"""At this spacing the discs seen from the stops leave no gap."""
_MAX_NODES = 40_000
_REMEMBERED_STOPS = 32


class Lawnmower:
    reconsiders = False

    def __init__(self, config: Config) -> None:
        area = Area.from_settings(config.area)
        if area is None:
            raise ConfigError("planner.policy: lawnmower needs an area to sweep")
        self._bounds, self._step = area.bounds, config.planner.step
        reach = max(sensor.max_range for sensor in config.sensors.values())
        self._stops = _stops(area.bounds, _LANE_IN_REACHES * reach)
        self._robots = config.robot.count
        self._next_stop: dict[int, int] = {}
        self._routes: _Routes | None = None

    def scores(self, situation: Situation) -> Array:
        """Minus the length of the route from each candidate to the next stop."""
        if self._routes is None or self._routes.walls is not situation.free_space.terrain.walls:
            self._routes = _Routes(self._bounds, self._step, situation.free_space)
        robot, candidates, stops = situation.robot, situation.candidates, self._stops
        stop = self._next_stop.get(robot, robot * len(stops) // self._robots)
        points = np.vstack([situation.pose[:2], candidates[:, :2]])
        for _ in stops:
            lengths = self._routes.lengths(points, stops[stop])
            # A stop is done when no move brings it much nearer.
            if lengths[1:].min() < lengths[0] - self._step / 4:
                break
            stop = (stop + 1) % len(stops)
        self._next_stop[robot] = stop
        moves = points[1:] - points[0]
        turn = np.abs(wrap_angle(candidates[:, 2] - np.arctan2(moves[:, 1], moves[:, 0])))
        return -np.minimum(lengths[1:], 1e9) - 1e-3 * turn


def _stops(bounds: tuple[float, ...], spacing: float) -> list[tuple[float, float]]:
    """Up one lane and down the next."""
    left, bottom, right, top = bounds
    xs, ys = (
        np.linspace(low, high, 2 * max(math.ceil((high - low) / spacing), 2) + 1)[1::2].tolist()
        for low, high in ((left, right), (bottom, top))
    )
    return [(x, y) for lane, x in enumerate(xs) for y in (ys[::-1] if lane % 2 else ys)]


class _Routes:
    """Shortest routes on a lattice of the places where the robot fits."""

    def __init__(self, bounds: tuple[float, ...], step: float, free_space: FreeSpace) -> None:
        left, bottom, right, top = bounds
        self.walls, required = free_space.terrain.walls, free_space.required()
        # Closer than a robot's width, so that no link can jump a wall.
        spacing = min(step / 4, required) if self.walls else step / 4
        spacing = max(spacing, math.sqrt((right - left) * (top - bottom) / _MAX_NODES))
        grid = np.meshgrid(np.arange(left, right, spacing), np.arange(bottom, top, spacing))
        nodes = np.reshape(grid, (2, -1))
        self._nodes = nodes[:, free_space.clearance(nodes) >= required].T
        self._tree = cKDTree(self._nodes)
        self._link = 1.5 * spacing
        first, second = self._tree.query_pairs(self._link, output_type="ndarray").T
        links = np.hypot(*(self._nodes[first] - self._nodes[second]).T)
        self._graph = coo_matrix((links, (first, second)), (len(self._nodes),) * 2).tocsr()
        self._fields: dict[tuple[float, float], Array] = {}

    def lengths(self, points: Array, stop: tuple[float, float]) -> Array:
        if not len(self._nodes):
            return np.full(len(points), np.inf)
        if stop not in self._fields:
            if len(self._fields) >= _REMEMBERED_STOPS:
                self._fields.clear()
            source = self._tree.query(stop)[1]
            field = dijkstra(self._graph, directed=False, indices=source)
            # The tree names a missing neighbour by the index after the last.
            self._fields[stop] = np.append(field, np.inf)
        # Through the best of the nodes around, so that a move shorter than a link still counts.
        distances, nodes = self._tree.query(points, k=6, distance_upper_bound=self._link)
        return (distances + self._fields[stop][nodes]).min(axis=1)
