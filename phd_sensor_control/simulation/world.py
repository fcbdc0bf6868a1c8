"""The true targets, and the walls that they move among."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..config import Config, ConfigError
from ..models.area import Area
from ..models.geometry import TAU, Array
from ..models.occupancy import OccupancyMap
from ..settings.declaration import Floats

_CELLS_ACROSS = 200
_PLACEMENT_TRIES = 1000


@dataclass(frozen=True)
class Targets:
    ids: Array
    positions: Array
    """(2, K)"""
    velocities: Array


@dataclass(eq=False)
class _Target:
    id: int
    position: Array
    velocity: Array
    appears: float
    leaves: float
    wanders: bool = False


def build_map(config: Config) -> OccupancyMap | None:
    """The map of the world's walls, which the robot is given as a real one would be."""
    world = config.world
    return (
        _draw_map(world.walls, world.wall_thickness, config.area.corners) if world.walls else None
    )


@lru_cache(maxsize=1)
def _draw_map(ends: Floats, thickness: float, corners: Floats) -> OccupancyMap:
    """Runs in one world share the map, and with it the sight lines that it has worked out."""
    walls, points = np.reshape(ends, (-1, 4)), np.reshape(ends + corners, (-1, 2))
    low, high = points.min(axis=0) - thickness, points.max(axis=0) + thickness
    extent = float(np.ptp(points, axis=0).max()) or thickness
    resolution = max(min(thickness / 2, extent / _CELLS_ACROSS), extent / 2000)
    return OccupancyMap.from_walls(walls, thickness, (*low.tolist(), *high.tolist()), resolution)


class World:
    """Targets go straight or wander, and bounce off walls and the area's edge."""

    def __init__(self, config: Config, rng: np.random.Generator) -> None:
        self._settings, self._rng = config.world, rng
        self._area = Area.from_settings(config.area)
        self.walls = build_map(config)
        self.time = 0.0
        self._targets: list[_Target] = []
        self._ids_given = 0
        courses = np.reshape(self._settings.targets, (-1, 4))
        times = np.reshape(self._settings.target_times or (0.0, math.inf) * len(courses), (-1, 2))
        for course, (appears, leaves) in zip(courses, times.tolist(), strict=True):
            self._add(course[:2], course[2:], appears, leaves)
        for _ in range(self._settings.wanderers):
            self._add_wanderer(0.0)

    def truth(self) -> Targets:
        present = [target for target in self._targets if target.appears <= self.time + 1e-9]
        return Targets(
            np.array([target.id for target in present], dtype=int),
            np.reshape([target.position for target in present], (-1, 2)).T,
            np.reshape([target.velocity for target in present], (-1, 2)).T,
        )

    def add_target(self, x: float, y: float) -> None:
        """A target that stays, on a course of its own at the wanderers' speed."""
        self._add(np.array([x, y]), self._random_velocity(), self.time, math.inf)

    def advance(self, dt: float, time: float) -> None:
        self.time = time
        for target in [target for target in self._targets if target.leaves < time - 1e-9]:
            self._targets.remove(target)
            if target.wanders:
                self._add_wanderer(time + self._rng.exponential(self._settings.absence))
        moving = [target for target in self._targets if target.appears < time]
        if not moving:
            return
        positions = np.transpose([target.position for target in moving])
        velocities = np.transpose([target.velocity for target in moving])
        turns = self._rng.normal(0, self._settings.wander * math.sqrt(dt), len(moving))
        turned = (velocities[0] + 1j * velocities[1]) * np.exp(
            1j * turns * [target.wanders for target in moving]
        )
        velocities = np.array([turned.real, turned.imag])
        steps = velocities * np.minimum(dt, [time - target.appears for target in moving])
        # Each is tried in place, along x, along y, and along both.
        trials = (
            positions[:, None] + steps[:, None] * np.array([[0, 1, 0, 1], [0, 0, 1, 1]])[..., None]
        )
        free = self._is_free(trials)
        blocked = free[0] & ~free[3]
        reverse = blocked & (~free[1:3] | (free[1] & free[2]))
        for k, target in enumerate(moving):
            target.position = positions[:, k] if blocked[k] else trials[:, 3, k]
            target.velocity = np.where(reverse[:, k], -velocities[:, k], velocities[:, k])

    def _is_free(self, points: Array) -> Array:
        free = self._area.contains(points) if self._area else np.ones(points.shape[1:], bool)
        if self.walls:
            free &= self.walls.wall_distance(points) > self._settings.target_radius
        return free

    def _add_wanderer(self, appears: float) -> None:
        if not self._area:
            raise ConfigError("world.wanderers: needs an area to wander in")
        left, bottom, right, top = self._area.bounds
        for _ in range(_PLACEMENT_TRIES):
            position = self._rng.uniform((left, bottom), (right, top))
            if self._is_free(position[:, None])[0]:
                leaves = appears + self._rng.exponential(self._settings.lifetime)
                self._add(position, self._random_velocity(), appears, leaves, wanders=True)
                return
        raise ConfigError("world.wanderers: the walls leave no room for a target in the area")

    def _random_velocity(self) -> Array:
        heading = self._rng.uniform(0, TAU)
        return self._settings.speed * np.array([math.cos(heading), math.sin(heading)])

    def _add(
        self, position: Array, velocity: Array, appears: float, leaves: float, wanders: bool = False
    ) -> None:
        self._targets.append(_Target(self._ids_given, position, velocity, appears, leaves, wanders))
        self._ids_given += 1
