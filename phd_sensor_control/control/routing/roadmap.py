"""A graph of the places where the robot fits, and the best routes on it.

There is one node in each square of a lattice. Near walls it shifts to where the robot fits, so a
coarse lattice still finds a narrow door. The squares make up larger tiles, and each connected
piece of a tile is a region with one viewpoint, so every room has viewpoints of its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from ...models.geometry import Array, Pose
from .free_space import COMFORT, FreeSpace, Hazard

_FINEST = 0.25  # m between nodes
_MAX_SQUARES = 40_000
_FIT = 0.06  # m between the places that are tried for a node near a wall
_MOST_TRIES = 7  # along each side of a square
_CRAMPED = 2.0  # extra cost of a metre with no room to spare
_SQUEEZING = 100.0  # extra cost of a metre that is nearer to a hazard than its usual distance
_FIRST_LINKS = 60  # nearest nodes that the robot may drive straight to
_SHORTCUTS = 16  # tried from each corner of a route

Bounds = tuple[float, float, float, float]


class Roadmap:
    def __init__(self, free_space: FreeSpace, bounds: Bounds, tile: float) -> None:
        """Viewpoints are about `tile` metres apart."""
        self.free_space, self.bounds = free_space, bounds
        left, bottom, right, top = bounds
        width, height = max(right - left, 0.0), max(top - bottom, 0.0)
        self.spacing = max(
            min(_FINEST, tile / 2),
            math.sqrt(width * height / _MAX_SQUARES),
            max(width, height) / _MAX_SQUARES,
        )
        squares = np.indices((math.ceil(width / self.spacing), math.ceil(height / self.spacing)))
        centres = (squares.reshape(2, -1) + 0.5) * self.spacing + [[left], [bottom]]
        places, clearance = self._fit_in(centres)
        fits = (clearance >= free_space.required()) & (clearance > 0)
        self.nodes, self.clearance = places[:, fits].T, clearance[fits]
        self.tree = cKDTree(self.nodes, balanced_tree=False)
        self.links = self._link(np.where(fits, fits.cumsum() - 1, -1).reshape(squares.shape[1:]))
        """Sparse (N, N): the length of each link, both ways."""
        self.sources = np.repeat(np.arange(len(self.nodes)), np.diff(self.links.indptr))
        self.regions, self.viewpoints = self._divide(max(tile, 2 * self.spacing))
        """The region of each node, and the node that is each region's viewpoint."""

    def _fit_in(self, centres: Array) -> tuple[Array, Array]:
        """The place nearest to each square's centre where the robot fits, and its clearance."""
        free_space = self.free_space
        places, clearance = centres.copy(), free_space.clearance(centres)
        # A little more than is required, so that the links between such places are clear too.
        enough = free_space.required() + _FIT
        tight = np.flatnonzero(
            (clearance < enough) & (clearance > free_space.required() - self.spacing * 0.7)
        )
        tries = min(math.ceil(self.spacing / _FIT), _MOST_TRIES)
        shifts = ((np.indices((tries, tries)).reshape(2, -1) + 0.5) / tries - 0.5) * self.spacing
        shifts = shifts[:, np.hypot(*shifts).argsort()]
        tried = centres[:, tight, None] + shifts[:, None]
        found = free_space.clearance(tried.reshape(2, -1)).reshape(tried.shape[1:])
        best = np.arange(len(tight)), np.minimum(found, enough).argmax(axis=1)
        places[:, tight], clearance[tight] = tried[:, best[0], best[1]], found[best]
        return places, clearance

    def _link(self, lattice: Array) -> csr_matrix:
        neighbours = [
            (lattice[:-1], lattice[1:]),
            (lattice[:, :-1], lattice[:, 1:]),
            (lattice[:-1, :-1], lattice[1:, 1:]),
            (lattice[:-1, 1:], lattice[1:, :-1]),
        ]
        pairs = np.hstack([np.reshape(pair, (2, -1)) for pair in neighbours])
        pairs = pairs[:, pairs.min(axis=0) >= 0]
        starts, ends = self.nodes.T[:, pairs[0]], self.nodes.T[:, pairs[1]]
        lengths = np.hypot(*(ends - starts))
        needed = self.free_space.required() - self.free_space.slack
        # The discs that are free about a link's ends mostly show that it is clear.
        doubtful = self.clearance[pairs].min(axis=0) < np.hypot(needed, lengths / 2)
        clear = ~doubtful
        least = self.free_space.least_clearance(starts[:, doubtful], ends[:, doubtful])
        clear[doubtful] = (least >= needed) & (least > 0)
        links = coo_matrix((lengths[clear], tuple(pairs[:, clear])), (len(self.nodes),) * 2)
        return (links + links.T).tocsr()

    def _divide(self, tile: float) -> tuple[Array, Array]:
        in_tiles = (self.nodes - self.bounds[:2]) / tile
        tiles = np.floor(in_tiles) @ [1, 1j]
        inner = self.links.copy()
        inner.data *= tiles[self.sources] == tiles[inner.indices]
        inner.eliminate_zeros()
        count, regions = connected_components(inner, directed=False)
        # The middle of the tile, unless that is cramped.
        merit = np.minimum(self.clearance, self.free_space.required() + 2 * COMFORT)
        merit = merit - 0.2 * np.hypot(*(in_tiles % 1 - 0.5).T)
        order = np.lexsort([-merit, regions])
        return regions, order[regions[order].searchsorted(np.arange(count))]


class Routes:
    """The best route from one pose to every node, round the hazards."""

    def __init__(self, roadmap: Roadmap, start: Pose, hazards: Sequence[Hazard]) -> None:
        self.roadmap, self._start, self._hazards = roadmap, start, hazards
        links, count = roadmap.links, len(roadmap.nodes)
        tolls = self._tolls()
        first, first_lengths = self._first_links()
        # The robot is one more node, with links that only lead away from it.
        costs = links.data * (tolls[roadmap.sources] + tolls[links.indices]) / 2
        costs = np.append(costs, (first_lengths + 1e-9) * self._first_tolls(first, tolls))
        ends, rows = np.append(links.indices, first), np.append(links.indptr, len(costs))
        self._graph = csr_matrix((costs, ends, rows), (count + 1,) * 2)
        reached, previous = dijkstra(self._graph, indices=count, return_predecessors=True)
        self.places = np.vstack([roadmap.nodes, start[:2]])
        self.previous = np.where(previous < 0, count, previous)
        """The node before each on its route; the number of nodes stands for the robot."""
        # Each round doubles the stretch of every route that has been added up.
        lengths, above = np.hypot(*(self.places - self.places[self.previous]).T), self.previous
        while (above != count).any():
            lengths, above = lengths + lengths[above], above[above]
        self.lengths = np.where(np.isfinite(reached), lengths, np.inf)
        """Metres to each node."""

    def nearest_nodes(self, places: Array) -> tuple[Array, Array]:
        """The node from which each place (N, 2) is reached, and the length of the whole route."""
        hops, nodes = self.roadmap.tree.query(places, k=4)
        # A hop that stays within the free disc about its end crosses no wall.
        is_clear = (
            hops
            <= np.minimum(self.roadmap.free_space.clearance(places.T), 2 * self.roadmap.spacing)[
                :, None
            ]
        )
        lengths = np.where(is_clear, self.lengths[nodes] + hops, np.inf)
        best = np.arange(len(places)), np.isfinite(lengths).argmax(axis=1)
        return nodes[best], lengths[best]

    def nodes_before(self, node: int) -> list[int]:
        """The nodes on the route to this one, from it back towards the robot."""
        nodes, robot = [], len(self.previous) - 1
        while node != robot:
            nodes.append(node)
            node = self.previous.item(node)
        return nodes

    def route(self, node: int, goal: Array) -> Array:
        """(K, 2) Through this node to a goal beside it, straightened where that costs no room."""
        path = np.vstack([self._start[:2], self.places[self.nodes_before(node)[::-1]], goal])
        free_space = self.roadmap.free_space
        comfortable = free_space.required() + COMFORT
        room = [np.minimum(free_space.clearance(path.T), comfortable)]
        room += [np.minimum(hazard.gaps(path), hazard.comfortable) for hazard in self._hazards]
        corners = [0]
        while (at := corners[-1]) < len(path) - 1:
            steps = np.unique(np.geomspace(1, len(path) - 1 - at, _SHORTCUTS).round().astype(int))
            start, ends = path[at, :, None], path[at + steps].T
            found = [free_space.least_clearance(start, ends) + free_space.slack]
            found += [hazard.gaps_along(start, ends) for hazard in self._hazards]
            had = np.minimum.accumulate(np.array(room)[:, at:], axis=1)[:, steps]
            # From a cramped start, a shortcut must not stay cramped all the way.
            as_good = (found >= had - 1e-6).all(axis=0) & (found[0] >= free_space.required())
            corners.append(at + steps[as_good].max(initial=1))
        return path[corners]

    def _tolls(self) -> Array:
        """The cost of a metre at each node; infinite where the robot must not go."""
        roadmap = self.roadmap
        spare = roadmap.clearance - roadmap.free_space.required()
        tolls = 1 + _CRAMPED * np.clip(1 - spare / COMFORT, 0, 1) ** 2
        for hazard in self._hazards:
            # A link between two nodes can pass nearer to a point than either does.
            half_link = roadmap.spacing / math.sqrt(2)
            gaps = hazard.gaps(roadmap.nodes, half_link)
            gaps = np.sqrt(np.maximum(gaps**2 - half_link**2, 0.0))
            tolls += _toll(hazard, gaps)
            tolls[gaps < hazard.least] = np.inf
        return tolls

    def _first_links(self) -> tuple[Array, Array]:
        roadmap, start = self.roadmap, self._start
        lengths, nodes = roadmap.tree.query(start[:2], k=_FIRST_LINKS)
        nodes, lengths = nodes[np.isfinite(lengths)], lengths[np.isfinite(lengths)]
        if not len(nodes):
            return nodes, lengths
        clear = roadmap.free_space.reachable(start, roadmap.nodes[nodes])
        for hazard in self._hazards:
            clear &= hazard.allows(self._here, roadmap.nodes[nodes].T, hazard.least)
        return nodes[clear], lengths[clear]

    def _first_tolls(self, nodes: Array, tolls: Array) -> Array:
        """A first link can be long, so it pays for the nearest that it passes to each hazard."""
        ends, on_the_way = self.roadmap.nodes[nodes].T, np.ones(len(nodes))
        for hazard in self._hazards:
            on_the_way += _toll(hazard, hazard.gaps_along(self._here, ends))
        return np.maximum(on_the_way, tolls[nodes])

    @property
    def _here(self) -> Array:
        return np.array(self._start[:2])[:, None]


def _toll(hazard: Hazard, gaps: Array) -> Array:
    cramped = np.clip((hazard.comfortable - gaps) / (hazard.comfortable - hazard.usual), 0, 1)
    squeezed = np.clip(1 - gaps / hazard.usual, 0, 1)
    return _CRAMPED * cramped**2 + _SQUEEZING * np.sqrt(squeezed)
