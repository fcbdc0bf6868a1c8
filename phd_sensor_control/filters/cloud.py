"""Weighted particles in consecutive groups, one group for each possible target."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array
from .kalman import Gaussian
from .update import first_of_each, places_within, sum_groups

_STRIDE = 10
_ESTABLISHED = 30.0
"""Detections. A younger track that misses or reads long is more likely wrong than unlucky."""


class Conditions(NamedTuple):
    """(K,) each; `conditions.py` has their model."""

    faint: Array
    blocked: Array
    excess: Array
    """Metres by which a blocked path reads long."""
    detections: Array

    def established(self, haste: float = 1.0) -> Array:
        """From 0 for a new track to 1 for one that has been detected often."""
        return np.minimum(self.detections * (haste / _ESTABLISHED), 1.0) ** 3


class Sample(NamedTuple):
    """Every tenth particle of each group, without its weight: the group as before the update."""

    means: Array
    """(D, K)"""
    offsets: Array
    """(D, n) From their group's mean."""
    counts: Array

    @classmethod
    def of(cls, states: Array, sizes: Array) -> Sample:
        counts = -(-sizes // _STRIDE)
        picks = _STRIDE * places_within(counts) + first_of_each(sizes).repeat(counts)
        states = states.take(picks, axis=1)
        means = sum_groups(states, counts) / counts
        return cls(means, states - means.repeat(counts, axis=1), counts)

    def variances(self, offsets: Array) -> Array:
        return sum_groups(offsets * offsets, self.counts) / self.counts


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
    conditions: Array
    """(4, K) The rows of `Conditions`."""

    @classmethod
    def of(cls, states: Array, sizes: Array, masses: Array, floor: Array, labels: Array) -> Cloud:
        """New groups, with equal weights in each."""
        weights = (masses / sizes).repeat(sizes)
        return cls(states, weights, sizes, masses, floor, labels, np.zeros((4, len(sizes))))

    @classmethod
    def empty(cls, dimension: int) -> Cloud:
        none, no_index = np.zeros(0), np.zeros(0, dtype=np.intp)
        return cls.of(np.zeros((dimension, 0)), no_index, none, none, no_index)

    @cached_property
    def masses(self) -> Array:
        return sum_groups(self.weights, self.sizes)

    def per_particle(self, values: Array) -> Array:
        """Per-group values (..., K), repeated for each group's particles."""
        return values.repeat(self.sizes, axis=-1)

    @cached_property
    def shares(self) -> Array:
        """(N,) The weights, normalised within each group."""
        return self.weights / self.per_particle(np.maximum(self.masses, TINY))

    def gaussians(self) -> Gaussian:
        """Each group's mean (K, D) and covariance (K, D, D)."""
        means = sum_groups(self.states * self.shares, self.sizes)
        offsets = self.states - self.per_particle(means)
        weighted = offsets * self.shares
        covariances = np.empty((len(self.sizes), len(means), len(means)))
        for row in range(len(means)):
            products = sum_groups(weighted[row] * offsets[row:], self.sizes).T
            covariances[:, row, row:] = covariances[:, row:, row] = products
        return Gaussian(means.T, covariances)

    @cached_property
    def sample(self) -> Sample:
        return Sample.of(self.states, self.sizes)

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
            self.conditions[:, groups],
        )

    def at_height(self, height: float) -> Cloud:
        return replace(self, states=np.vstack([self.states, np.full(len(self.weights), height)]))

    def as_one_group(self) -> Cloud:
        size, mass = np.array([len(self.weights)]), self.weights.sum(keepdims=True)
        return Cloud(
            self.states, self.weights, size, mass, 0 * mass, self.labels[:1], np.zeros((4, 1))
        )

    def joined(self, other: Cloud) -> Cloud:
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Cloud(*(np.concatenate(pair, axis=-1) for pair in pairs))
