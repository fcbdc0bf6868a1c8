"""The far goals of a robot that drives, and those of them that it passes on its way to another."""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import uniform_filter

from ...filters.belief import Belief, UndetectedGrid
from ...models.geometry import Array
from ..routing.roadmap import Routes

_NEAR_VIEWPOINTS = 40
_FAR_VIEWPOINTS = 40


def chosen(routes: Routes, belief: Belief, reach: float, rng: np.random.Generator) -> Array:
    """(N, 3) The nearest viewpoints, and a draw from the others, as the robot would arrive.

    A far one is drawn in proportion to the targets, known or not, that are expected about it.
    """
    roadmap, lengths = routes.roadmap, routes.lengths
    nodes = roadmap.viewpoints[lengths[roadmap.viewpoints].argsort(kind="stable")]
    if len(nodes) <= _NEAR_VIEWPOINTS + _FAR_VIEWPOINTS:
        return _facing_onwards(routes, nodes)
    near, far = np.split(nodes, [_NEAR_VIEWPOINTS])
    promise = np.full(len(far), 1e-9)
    if grid := belief.undetected:
        mass = grid.mass.copy()
        np.add.at(mass, _cells_at(grid, belief.states[:2].T), belief.weights)
        width = min(math.ceil(reach / grid.resolution), max(mass.shape))
        promise += np.abs(uniform_filter(mass, width)[_cells_at(grid, roadmap.nodes[far])])
    # The first to arrive of Poisson processes with these rates are a draw without replacement.
    arrivals = rng.exponential(size=len(far)) * lengths[far] / promise
    return _facing_onwards(routes, np.append(near, far[arrivals.argsort()[:_FAR_VIEWPOINTS]]))


def on_the_way(routes: Routes, nodes: Array, delays: Array, stations: Array) -> Array:
    """For each candidate, the last of the `stations` whose region its route passes earlier, or -1.

    `nodes` and `delays` have a value for each candidate, and `stations` are indices into them.
    """
    regions, robot = routes.roadmap.regions, len(routes.previous) - 1
    station_in = {regions.item(nodes[k]): k for k in stations.tolist()}
    previous, times = np.full(len(nodes), -1), delays.tolist()
    for candidate, node in enumerate(nodes.tolist()):
        while 0 <= node < robot:
            station = station_in.get(regions.item(node), candidate)
            if times[station] < times[candidate]:
                previous[candidate] = station
                break
            node = routes.previous.item(node)
    return previous


def _facing_onwards(routes: Routes, nodes: Array) -> Array:
    before = nodes
    for _ in range(4):
        before = routes.previous[before]
    x, y = (routes.places[nodes] - routes.places[before]).T
    return np.column_stack([routes.places[nodes], np.arctan2(y, x)])


def _cells_at(grid: UndetectedGrid, places: Array) -> tuple[Array, Array]:
    """The row and the column of the cell that is nearest to each place (N, 2)."""
    cells = (places - grid.origin)[:, ::-1] / grid.resolution
    rows, columns = cells.clip(0, np.subtract(grid.mass.shape, 1)).astype(np.intp).T
    return rows, columns
