"""People, who walk from place to place through doors, stop, and step round what is in the way."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components, dijkstra

from ..models.geometry import TAU, Array
from ..settings.declaration import ConfigError
from ..settings.world import WorldSettings
from .chance import world_stream
from .scenery import Scenery
from .shapes import Shapes

BODY_RADIUS = 0.22  # m
LEG_RADIUS = 0.06  # m

_HIP = 0.1  # m from the body's centre to a leg
_STRIDE = 1.3  # m walked in one cycle of both legs
_SWING = 0.25  # m that a shin swings to the front and the back, at 1 m/s or more
_REACTION = 0.3  # s to take up a new velocity
_LONGEST_STEP = 0.1  # s
_LOOK_AHEAD = (0.3, 0.6, 0.9)  # m along a heading that must be clear before it is taken
_DETOURS = np.radians([0, -20, 20, -45, 45, -70, 70, -100, 100])
_PERSONAL_SPACE = 0.15  # m kept from a robot or another person
_PATIENCE = 4.0  # s without progress, after which someone goes elsewhere
_JOINS_OTHERS = 0.3
"""The share of walks that lead to someone who is standing."""
_CELL = 0.2  # m
_MOST_CELLS = 50_000


@dataclass(eq=False)
class Person:
    """Positions and velocities are complex numbers, x + iy."""

    position: complex
    heading: float
    rng: np.random.Generator
    rests_until: float
    velocity: complex = 0j
    pace: float = 0.0
    phase: float = 0.0
    route: list[complex] = field(default_factory=list)
    progressed: float = 0.0

    def legs(self) -> list[complex]:
        swing = _SWING * min(abs(self.velocity), 1.0) * math.sin(self.phase)
        offset = complex(swing, _HIP) * cmath.exp(1j * self.heading)
        return [self.position + offset, self.position - offset]


class Crowd:
    def __init__(self, settings: WorldSettings, scenery: Scenery, seed: int) -> None:
        self._settings, self._time = settings, 0.0
        self._solids = scenery.solids + scenery.tops
        self.people = [
            Person(complex(x, y), yaw, world_stream(seed, "bystander"), math.inf)
            for x, y, yaw in scenery.bystanders.tolist()
        ]
        if not settings.people:
            return
        self._paths = _Paths(scenery)
        starts = np.reshape(settings.starts, (-1, 3))[:, :2] @ (1, 1j)
        for index in range(settings.people):
            rng = world_stream(seed, "person", index)
            place = self._paths.vacant_place([*starts, *(p.position for p in self.people)], rng)
            rest = rng.uniform(0, settings.pause)
            self.people.append(Person(place, rng.uniform(0, TAU), rng, rest))

    def advance(self, dt: float, robots: Shapes) -> None:
        steps = math.ceil(dt / _LONGEST_STEP - 1e-9)
        for _ in range(steps):
            self._time += dt / steps
            for person in self.people:
                if not person.route and self._time >= person.rests_until:
                    self._set_off(person)
                if person.route or person.velocity:
                    self._walk(person, dt / steps, robots)

    def _set_off(self, person: Person) -> None:
        rng = person.rng
        standing = [p.position for p in self.people if p is not person and not p.route]
        goal = self._paths.vacant_place([], rng)
        if rng.random() < _JOINS_OTHERS and standing:
            beside = (2 * BODY_RADIUS + 2 * _PERSONAL_SPACE) * cmath.exp(1j * rng.uniform(0, TAU))
            goal = standing[rng.integers(len(standing))] + beside
        person.route = self._paths.route(person.position, goal)
        person.pace = self._settings.walking_speed * rng.uniform(0.8, 1.2)
        person.progressed = self._time

    def _walk(self, person: Person, dt: float, robots: Shapes) -> None:
        here = person.position
        others = [(p.position.real, p.position.imag, BODY_RADIUS) for p in self.people]
        del others[self.people.index(person)]
        bodies = np.vstack([np.reshape(others, (-1, 3)), robots.discs])
        bodies[:, 2] += _PERSONAL_SPACE
        around = (self._solids + Shapes(discs=bodies)).near(here.real, here.imag, 1.5)
        # Someone who is too near already may still draw away.
        least = min(BODY_RADIUS, float(around.distance(_xy(here))))

        wanted = 0j
        if aim := self._aim(person):
            headings = aim / abs(aim) * np.exp(1j * _DETOURS)
            ahead = here + headings[:, None] * np.minimum(_LOOK_AHEAD, abs(aim))
            is_open = (around.distance(_xy(ahead)) >= least).all(axis=1)
            wanted = person.pace * complex(headings[is_open.argmax()]) * bool(is_open.any())
        velocity = wanted + (person.velocity - wanted) * math.exp(-dt / _REACTION)
        has_stopped = not wanted and abs(velocity) < 0.02
        if has_stopped or around.distance(_xy(here + velocity * dt)) < least:
            velocity = 0j
        person.position, person.velocity = here + velocity * dt, velocity
        person.phase += TAU * abs(velocity) * dt / _STRIDE
        if velocity:
            person.heading = cmath.phase(velocity)

    def _aim(self, person: Person) -> complex:
        """From the person to a point a little further along their route; 0 at its end."""
        route = person.route
        if not route:
            return 0j
        while route and abs(route[-1] - person.position) < _LOOK_AHEAD[1 if route[1:] else 0]:
            route.pop()
            person.progressed = self._time
        if self._time - person.progressed > _PATIENCE + 2 * self._paths.cell / person.pace:
            route.clear()
        elif not route:
            person.rests_until = self._time + person.rng.exponential(self._settings.pause)
        return route[-1] - person.position if route else 0j


class _Paths:
    """Shortest ways over a grid of the largest piece of free floor, keeping away from walls."""

    def __init__(self, scenery: Scenery) -> None:
        assert scenery.area
        left, bottom, right, top = scenery.area.bounds
        self.cell = cell = max(_CELL, math.sqrt((right - left) * (top - bottom) / _MOST_CELLS))
        grid = np.array(np.meshgrid(np.arange(left, right, cell), np.arange(bottom, top, cell)))
        standing = Shapes.of_discs(scenery.bystanders.T[:2], BODY_RADIUS + _PERSONAL_SPACE)
        solids = scenery.solids + scenery.tops + standing
        clearance = np.array(
            [
                np.minimum(solids.distance(row), scenery.area.depth(row))
                for row in grid.swapaxes(0, 1)
            ]
        ).ravel()
        is_free = clearance > BODY_RADIUS + _CELL / 2
        self._places = (grid[0] + 1j * grid[1]).ravel()
        width, cells = grid.shape[2], np.flatnonzero(is_free)
        steps = np.array([1, width - 1, width, width + 1])
        # The first column is on the area's edge and never free, so no step wraps round.
        starts, ends = np.repeat(cells, 4), (cells[:, None] + steps).ravel()
        kept = is_free.take(ends, mode="clip") & (ends < is_free.size)
        starts, ends = starts[kept], ends[kept]
        lengths = np.abs(self._places[ends] - self._places[starts])
        costs = lengths * (1 + BODY_RADIUS / clearance[ends] ** 2)
        if not costs.size:
            raise ConfigError("world.people: the walls and furniture leave no room to walk")
        self._graph = coo_matrix((costs, (starts, ends)), (is_free.size,) * 2).tocsr()
        _, pieces = connected_components(self._graph, directed=False)
        self._floor = np.flatnonzero(pieces == np.bincount(pieces).argmax())

    def vacant_place(self, taken: Sequence[complex], rng: np.random.Generator) -> complex:
        places = self._places[self._floor]
        for place in taken:
            places = places[np.abs(places - place) > 1.0]
        if not places.size:
            raise ConfigError("world.people: there is no room in the area for so many")
        return complex(rng.choice(places))

    def route(self, start: complex, goal: complex) -> list[complex]:
        """From the goal back to the start."""
        first, cell = (
            self._floor[np.abs(self._places[self._floor] - end).argmin()] for end in (start, goal)
        )
        _, previous = dijkstra(self._graph, False, first, return_predecessors=True)
        route = []
        while cell >= 0:
            route.append(complex(self._places[cell]))
            cell = previous[cell]
        return route


def _xy(points: complex | Array) -> Array:
    return np.array([np.real(points), np.imag(points)])
