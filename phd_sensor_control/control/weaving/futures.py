"""Where the targets may be at each look along an arc, as a sample of their courses."""

from __future__ import annotations

from copy import copy

import numpy as np

from ...filters.belief import Belief
from ...filters.random_sets.groups import sum_groups, systematic_indices
from ...models.geometry import TINY, Array
from ..forecast_model import ForecastModel
from .arcs import LOOKS

COURSES = 64
"""Of each target."""


class Futures:
    def __init__(
        self, belief: Belief, model: ForecastModel, duration: float, rng: np.random.Generator
    ) -> None:
        sizes, self.step = belief.group_sizes, duration / LOOKS
        self.masses = sum_groups(belief.weights, sizes)
        shares = belief.weights / (self.masses + TINY).repeat(sizes)
        drawn = systematic_indices(shares, sizes, np.full(len(sizes), COURSES), rng)
        states = belief.states[:, drawn]
        self.states = states.reshape(len(states), len(sizes), COURSES)
        """(D, targets, COURSES) Now."""
        places = [states[:2]]
        for _ in range(LOOKS):
            states = model.moved(states, self.step, rng)
            places.append(states[:2])
        self.places = np.reshape(places, (LOOKS + 1, 2, len(sizes), COURSES))
        """Now, and at each look."""

    def select(self, targets: Array) -> Futures:
        own = copy(self)
        own.masses, own.states = self.masses[targets], self.states[:, targets]
        own.places = self.places[:, :, targets]
        return own

    def distances(self, poses: Array) -> Array:
        """(C, T, targets, COURSES) from poses (C, T, 3) at those times."""
        origin = poses[0, 0, :2]
        robot = (poses[..., :2] - origin).astype(np.float32)[..., None, None]
        places = (self.places - origin[:, None, None]).astype(np.float32)
        x, y = places[:, 0] - robot[:, :, 0], places[:, 1] - robot[:, :, 1]
        x *= x
        x += y * y
        return np.sqrt(x, out=x)
