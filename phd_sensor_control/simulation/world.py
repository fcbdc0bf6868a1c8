"""The true targets: points that go straight or wander, and people."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from ..config import ConfigError
from ..models.geometry import TAU, Array
from ..randomness import stream
from ..settings.world import WorldSettings
from .people import LEG_RADIUS, Crowd
from .scenery import Scenery
from .shapes import Shapes

_PLACEMENT_TRIES = 1000


@dataclass(frozen=True)
class Targets:
    ids: Array
    positions: Array
    """(2, K)"""
    velocities: Array
    heights: Array
    is_person: Array

    def select(self, kept: Array) -> Targets:
        return Targets(*(getattr(self, part.name)[..., kept] for part in fields(self)))

    def after(self, dt: float) -> Targets:
        """Where they are a short time later, or were a short time ago."""
        return replace(self, positions=self.positions + dt * self.velocities)


@dataclass(eq=False)
class _Target:
    id: int
    position: Array
    velocity: Array
    appears: float
    leaves: float
    wanders: bool = False


class World:
    """Targets go straight or wander, and bounce off walls and the area's edge."""

    def __init__(self, settings: WorldSettings, scenery: Scenery, seed: int) -> None:
        self._settings, self._rng = settings, stream(seed, "targets")
        self._area, self._walls, self._furniture = scenery.area, scenery.map, scenery.furniture
        self._crowd = Crowd(settings, scenery, seed)
        self.time = 0.0
        self._targets: list[_Target] = []
        self._ids_given = len(self._crowd.people)
        courses = np.reshape(self._settings.targets, (-1, 4))
        times = np.reshape(self._settings.target_times or (0.0, math.inf) * len(courses), (-1, 2))
        for course, (appears, leaves) in zip(courses, times.tolist(), strict=True):
            self._add(course[:2], course[2:], appears, leaves)
        for _ in range(self._settings.wanderers):
            self._add_wanderer(0.0)

    def truth(self) -> Targets:
        people, present = self._crowd.people, self._present()
        states = [
            (p.position.real, p.position.imag, p.velocity.real, p.velocity.imag) for p in people
        ]
        states += [(*target.position, *target.velocity) for target in present]
        ids = np.array([*range(len(people)), *(target.id for target in present)], dtype=int)
        positions, velocities = np.reshape(states, (-1, 4)).T.reshape(2, 2, len(ids))
        heights = np.take(self._settings.target_heights, ids, mode="wrap")
        return Targets(ids, positions, velocities, heights, ids < len(people))

    def legs(self, time: float) -> Array:
        """(2, 2 x people), at a time near the present."""
        dt = time - self.time
        legs = np.array([leg + dt * p.velocity for p in self._crowd.people for leg in p.legs()])
        return np.array([legs.real, legs.imag])

    def outlines(self, time: float) -> Shapes:
        """What a lidar sees of the targets: two legs of a person, and one disc of any other."""
        others = [t.position + (time - self.time) * t.velocity for t in self._present()]
        discs = Shapes.of_discs(np.reshape(others, (-1, 2)).T, self._settings.target_radius)
        return Shapes.of_discs(self.legs(time), LEG_RADIUS) + discs

    def _present(self) -> list[_Target]:
        return [target for target in self._targets if target.appears <= self.time + 1e-9]

    def add_target(self, x: float, y: float) -> None:
        """A target that stays, on a course of its own at the wanderers' speed."""
        self._add(np.array([x, y]), self._random_velocity(), self.time, math.inf)

    def advance(self, dt: float, robots: Shapes) -> None:
        """People step round the robots; the other targets take no notice of them."""
        # Whole nanoseconds, as in a ROS stamp, so that a live run sees the same times.
        self.time = time = round(self.time + dt, 9)
        self._crowd.advance(dt, robots)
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
        free = self.is_free(trials)
        blocked = free[0] & ~free[3]
        reverse = blocked & (~free[1:3] | (free[1] & free[2]))
        for k, target in enumerate(moving):
            target.position = positions[:, k] if blocked[k] else trials[:, 3, k]
            target.velocity = np.where(reverse[:, k], -velocities[:, k], velocities[:, k])

    def is_free(self, points: Array) -> Array:
        free = self._area.contains(points) if self._area else np.ones(points.shape[1:], bool)
        if self._walls:
            free &= self._walls.wall_distance(points) > self._settings.target_radius
        if self._furniture:
            free &= self._furniture.distance(points) > self._settings.target_radius
        return free

    def _add_wanderer(self, appears: float) -> None:
        assert self._area
        left, bottom, right, top = self._area.bounds
        for _ in range(_PLACEMENT_TRIES):
            position = self._rng.uniform((left, bottom), (right, top))
            if self.is_free(position[:, None])[0]:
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
