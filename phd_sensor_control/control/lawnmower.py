"""The baseline to beat: a fixed round of the whole area, whatever the filter believes.

In the open its stops lie in lanes. Among walls they are viewpoints that between them see all the
floor that the robot can reach, in the order of a short tour.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components, dijkstra

from ..models.area import Area
from ..models.geometry import TAU, Array, Pose, wrap_angle
from ..settings.declaration import ConfigError
from .forecast_model import ForecastModel
from .policies import Situation
from .routing.roadmap import Roadmap

_LANE_IN_REACHES = math.sqrt(2)  # at this spacing the discs seen from the stops leave no gap
_MOST_STOPS = 10_000
_FEWEST_STOPS = 4  # a range-only sensor locates nothing from a line
_FLOOR_SAMPLES = 3000
_SLIVER = 0.5  # m² of floor that are not worth a stop


class Lawnmower:
    reconsiders = False

    def __init__(self, model: ForecastModel, step: float, robots: int) -> None:
        if model.terrain.area is None:
            raise ConfigError("planner.policy: lawnmower needs an area to sweep")
        self._area, self._step, self._robots = model.terrain.area, step, robots
        self._lanes = _lanes(self._area, _LANE_IN_REACHES * model.reach)
        self._stops = np.zeros((0, 2))
        self._visited: dict[int, int] = {}
        self._toured: Roadmap | None = None
        self._field: tuple[object, Array] = (None, np.zeros(0))

    def scores(self, situation: Situation) -> Array:
        """Minus the length of the route from each candidate to the next stop."""
        robot, candidates, pose = situation.robot, situation.candidates, situation.pose
        roadmap = situation.ground.roadmap(pose)
        # A map that grows is taken up between rounds.
        if roadmap is not self._toured and self._visited.get(robot, 0) >= len(self._stops):
            self._plan_round(roadmap, situation.ground.model, pose)
        count = len(self._stops)
        points = np.vstack([pose[:2], candidates[:, :2]])
        moves = points[1:] - points[0]
        # A stop that is out of reach is passed over, but no plan tries more than a few.
        for _ in range(min(count, 50)):
            stop = (robot * count // self._robots + self._visited.setdefault(robot, 0)) % count
            lengths = self._lengths(roadmap, points, self._stops[stop])
            # A stop is done when no move brings it much nearer.
            if lengths[1:].min() < lengths[0] - self._step / 4:
                break
            self._visited[robot] += 1
        else:
            # Shut in, as by someone at the door, it paces the ground that it has.
            return np.hypot(*moves.T)
        turn = np.abs(wrap_angle(candidates[:, 2] - np.arctan2(moves[:, 1], moves[:, 0])))
        return -np.minimum(lengths[1:], 1e9) - 1e-3 * turn

    def _plan_round(self, roadmap: Roadmap, model: ForecastModel, pose: Pose) -> None:
        self._toured, self._visited = roadmap, {}
        self._stops = self._lanes
        if model.terrain.walls and len(roadmap.nodes):
            here = roadmap.tree.query(pose[:2])[1]
            regions = _covering_regions(roadmap, here, self._area, model)
            if len(regions) >= _FEWEST_STOPS:
                tour = _short_tour(_distances(roadmap, np.append(roadmap.regions[here], regions)))
                self._stops = roadmap.nodes[roadmap.viewpoints[regions[tour]]]

    def _lengths(self, roadmap: Roadmap, points: Array, stop: Array) -> Array:
        if not roadmap.free_space.walls or not len(roadmap.nodes):
            return np.hypot(*(points - stop).T)
        if self._field[0] != (key := (roadmap, *stop)):
            self._field = key, dijkstra(roadmap.links, indices=roadmap.tree.query(stop)[1])
        hops, nodes = roadmap.tree.query(points)
        return np.asarray(hops + self._field[1][nodes])


def _lanes(area: Area, spacing: float) -> Array:
    """Up one lane and down the next."""
    left, bottom, right, top = area.bounds
    columns, rows = (max(math.ceil(side / spacing), 2) for side in (right - left, top - bottom))
    if columns * rows > _MOST_STOPS:
        raise ConfigError(
            f"planner.policy: lawnmower would need {columns * rows} stops to sweep this area with "
            f"these sensors; at most {_MOST_STOPS} are allowed"
        )
    xs = np.linspace(left, right, 2 * columns + 1)[1::2]
    ys = np.linspace(bottom, top, 2 * rows + 1)[1::2]
    return np.array([(x, y) for lane, x in enumerate(xs) for y in (ys[::-1] if lane % 2 else ys)])


def _covering_regions(roadmap: Roadmap, here: int, area: Area, model: ForecastModel) -> Array:
    """Again and again, the region whose viewpoint sees most of the floor that is left."""
    parts = connected_components(roadmap.links, directed=False)[1]
    is_floor = (parts == parts[here]) & area.contains(roadmap.nodes.T)
    regions, floor = np.flatnonzero(is_floor[roadmap.viewpoints]), roadmap.nodes[is_floor]
    if not len(regions):
        return regions
    stride = math.ceil(len(floor) / _FLOOR_SAMPLES)
    poses = np.pad(roadmap.nodes[roadmap.viewpoints[regions]], ((0, 0), (0, 1)))
    sees = np.zeros((len(regions), len(floor[::stride])), dtype=bool)
    for yaw in np.arange(0, TAU, TAU / 4 if model.has_limited_view else TAU):
        for rows in np.array_split(np.arange(len(poses)), math.ceil(len(poses) / 100)):
            sees[rows] |= model.missed(poses[rows] + (0, 0, yaw), floor[::stride].T) < 1
    chosen, counts = [], sees.sum(axis=1)
    while counts.max() * stride * roadmap.spacing**2 > _SLIVER:
        chosen.append(counts.argmax())
        seen = np.flatnonzero(sees[chosen[-1]])
        counts -= sees[:, seen].sum(axis=1)
        sees[:, seen] = False
    return regions[chosen]


def _distances(roadmap: Roadmap, regions: Array) -> Array:
    """Between these regions, from viewpoint to neighbouring viewpoint."""
    count = len(roadmap.viewpoints)
    links = roadmap.regions[roadmap.sources] * count + roadmap.regions[roadmap.links.indices]
    first, second = np.divmod(np.unique(links), count)
    places = roadmap.nodes[roadmap.viewpoints]
    graph = coo_matrix(
        (np.hypot(*(places[first] - places[second]).T), (first, second)), (count,) * 2
    )
    return np.asarray(dijkstra(graph.tocsr(), indices=regions)[:, regions])


def _short_tour(distances: Array) -> Array:
    """An order for all places but the start, which is first: nearest next, then 2-opt."""
    order, left = [0], list(range(1, len(distances)))
    while left:
        order.append(left.pop(int(distances[order[-1], left].argmin())))
    tour = np.array(order[1:])
    while True:
        after = np.roll(tour, -1)
        legs = distances[tour, after]
        crossed = distances[np.ix_(tour, tour)] + distances[np.ix_(after, after)]
        savings = np.triu(legs[:, None] + legs - crossed, 1)
        if savings.max() < 1e-6:
            return tour - 1
        i, j = np.unravel_index(savings.argmax(), savings.shape)
        tour[i + 1 : j + 1] = tour[i + 1 : j + 1][::-1]
