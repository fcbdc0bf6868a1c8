"""Weighted particles in consecutive groups, one group for each possible target."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ..models.geometry import Array
from .kalman import Gaussian
from .update import sum_groups

_TINY = 1e-300


@dataclass(frozen=True)
class Cloud:
    states: Array
    """(D, N)"""
    weights: Array
    """(N,) The intensity."""
    sizes: Array
    """(K,) Particles in each group; never 0."""
    presence: Array
    """(K,) Targets that each group is thought to hold: up to 1, its probability of existence."""
    floor: Array
    """(K,) A group is dropped when both its mass and its presence fall below this."""
    labels: Array
    """(K,) Given at birth and never reused."""

    @classmethod
    def empty(cls, dimension: int) -> Cloud:
        none, no_index = np.zeros(0), np.zeros(0, dtype=np.intp)
        return cls(np.zeros((dimension, 0)), none, no_index, none, none, no_index)

    @cached_property
    def masses(self) -> Array:
        return sum_groups(self.weights, self.sizes)

    def per_particle(self, values: Array) -> Array:
        """Per-group values (..., K), repeated for each group's particles."""
        return values.repeat(self.sizes, axis=-1)

    @cached_property
    def shares(self) -> Array:
        """(N,) The weights, normalised within each group."""
        return self.weights / self.per_particle(np.maximum(self.masses, _TINY))

    def gaussians(self) -> Gaussian:
        """Each group's mean (K, D) and covariance (K, D, D)."""
        shares = self.shares
        means = sum_groups(self.states * shares, self.sizes)
        offsets = self.states - self.per_particle(means)
        weighted = offsets * shares
        covariances = np.empty((len(self.sizes), len(means), len(means)))
        for row in range(len(means)):
            products = sum_groups(weighted[row] * offsets[row:], self.sizes).T
            covariances[:, row, row:] = covariances[:, row:, row] = products
        return Gaussian(means.T, covariances)

    def select(self, groups: Array) -> Cloud:
        """The groups that a mask (K,) marks."""
        if groups.all():
            return self
        particles = self.per_particle(groups)
        return Cloud(
            self.states.compress(particles, axis=1),
            self.weights[particles],
            self.sizes[groups],
            self.presence[groups],
            self.floor[groups],
            self.labels[groups],
        )

    def joined(self, other: Cloud) -> Cloud:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Cloud(*(np.concatenate(pair, axis=-1) for pair in pairs))
