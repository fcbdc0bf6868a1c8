"""Births driven by measurements.

b(z) is the density of detections made by new targets. It stands beside the clutter density in
the update, and a detection that known targets do not explain gives birth to a ring, arc or blob
of particles with its share of b(z).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array
from ..models.motion import MotionModel
from ..settings.tracking import FilterSettings
from . import particle_count
from .cloud import Cloud
from .likelihood import TILE
from .look import Look
from .resampling import resample, whole_tiles
from .undetected import UndetectedTargets

_WORTH_A_BIRTH = 0.02
"""A detection that known targets explain better than this gives no birth."""
_FLOOR_AT_BIRTH = 0.02
_MEETING_TIME = 5.0  # s
_PROBES = 48
_MAX_OVERSAMPLING = 6
_LEAST_SHARE_OF_UNIFORM = 1e-3
"""The probes can miss a ring's short arc inside the area; b(z) must not be 0 there."""


class Births:
    def __init__(
        self, settings: FilterSettings, motion: MotionModel, undetected: UndetectedTargets | None
    ) -> None:
        """Without `undetected`, new targets are equally likely at every measurement."""
        self._settings, self._motion, self._undetected = settings, motion, undetected
        self._labels_given = 0
        self._unmet = settings.expected_targets * (settings.birth == "search")
        """Without `undetected`, the targets that were there from the start and are not yet met."""

    def density(self, look: Look, rng: np.random.Generator) -> Array:
        """(M,) b(z): the integral of pD g(z|x) over the undetected intensity."""
        settings = self._settings
        births = min(settings.birth_rate * look.interval, settings.expected_targets)
        if self._undetected is None:
            # More slowly than pD says, as a target can hide behind another's range for a while.
            met = self._unmet * min(look.answer_chance, look.interval / _MEETING_TIME, 1.0)
            births, self._unmet = births + met, self._unmet - met
        uniform = np.full(len(look.scan.ranges), births / look.volume)
        if self._undetected is None or not len(uniform):
            return uniform
        _, weights = self._draw(look, _PROBES, rng)
        return np.maximum(weights.mean(axis=1), _LEAST_SHARE_OF_UNIFORM * uniform)

    def spawn(
        self, look: Look, unexplained: Array, masses: Array, room: int, rng: np.random.Generator
    ) -> Cloud | None:
        """A group of this mass for each unexplained detection, in at most `room` particles."""
        chosen = np.flatnonzero(unexplained > _WORTH_A_BIRTH)
        if len(chosen) > room // TILE:
            chosen = np.sort(chosen[np.argsort(-masses[chosen])[: room // TILE]])
        if not len(chosen):
            return None
        look, masses, wanted = look.select(chosen), masses[chosen], self._settings.birth_particles
        if look.scan.bearings is not None:
            needed = particle_count.for_births(look, self._motion)
            wanted = min(wanted, round(max(needed, wanted / len(chosen))))
        sizes = whole_tiles(np.full(len(chosen), wanted), room)
        positions, weights = self._draw(look, int(sizes[0]), rng)
        usable = np.count_nonzero(weights) / weights.size
        if usable < 0.5:
            oversampling = math.ceil(1 / max(usable, 1 / _MAX_OVERSAMPLING))
            positions, weights = self._draw(look, int(sizes[0]) * oversampling, rng)

        totals = weights.sum(axis=1)
        weights *= (masses / np.maximum(totals, TINY))[:, None]
        drawn, floor = np.full(len(chosen), weights.shape[1]), masses * _FLOOR_AT_BIRTH
        places = positions.reshape(len(positions), -1)
        rings = Cloud.of(places, drawn, masses, floor, self.new_labels(len(chosen)))
        rings = replace(rings, weights=weights.ravel())
        # A ring that lies wholly outside the area was clutter.
        rings = rings.select(totals > math.sqrt(TINY))
        rings = resample(rings, sizes[: len(rings.sizes)], rng)
        states = self._motion.new_states(rings.states[:2], rng)
        return replace(rings, states=np.vstack([states, rings.states[2:]]))

    def new_labels(self, count: int) -> Array:
        self._labels_given += count
        return np.arange(self._labels_given - count, self._labels_given)

    def _draw(self, look: Look, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Places (2 or 3, M, count), with their heights if the look has any, and weights."""
        positions, heights, weights = look.locate(count, rng)
        weights *= look.terrain.admits_births(positions)
        if self._undetected:
            weights *= self._undetected.density(positions, look.interval)
        return positions if heights is None else np.vstack([positions, heights[None]]), weights
