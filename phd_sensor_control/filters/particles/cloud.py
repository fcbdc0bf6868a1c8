"""Weighted particles in consecutive groups, one group for each possible target."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...models.geometry import TINY, Array
from ...models.scan import Scan
from ...models.sensor import View
from ..innovations import Expected
from ..kalman import Gaussian
from ..random_sets.groups import first_of_each, places_within, sum_groups

_STRIDE = 10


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
    lifespans: Array
    """(3, K) The rows of `Lifespans`."""
    labels: Array
    """(K,) Given at birth and never reused."""
    conditions: Array
    """(4, K) The rows of `Conditions`."""

    @classmethod
    def of(
        cls, states: Array, sizes: Array, masses: Array, lifespans: Array, labels: Array
    ) -> Cloud:
        """New groups, with equal weights in each."""
        weights = (masses / sizes).repeat(sizes)
        return cls(states, weights, sizes, masses, lifespans, labels, np.zeros((4, len(sizes))))

    @classmethod
    def empty(cls, dimension: int) -> Cloud:
        none, no_index = np.zeros(0), np.zeros(0, dtype=np.intp)
        return cls.of(np.zeros((dimension, 0)), no_index, none, np.zeros((3, 0)), no_index)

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

    def expected(self, view: View, scan: Scan) -> Expected:
        """Each group's reading as a Gaussian, from every tenth particle."""
        detection, readings = view.detection[0, ::_STRIDE], view.range[0, ::_STRIDE].astype(float)
        x, y = self.states[0, ::_STRIDE] - scan.pose.x, self.states[1, ::_STRIDE] - scan.pose.y
        values = [detection > 0, detection, x, y, x * x + y * y]
        values += [view.range_std[0, ::_STRIDE], readings, readings * readings]
        if view.bearing is not None and scan.bearings is not None:
            bearings = view.bearing[0, ::_STRIDE].astype(float)
            values += [np.cos(bearings), np.sin(bearings)]
        table, sizes = np.array(values), self.sizes // _STRIDE
        table[5:] *= table[1]
        sums = sum_groups(table, sizes)
        noise, mean, square, *heading = sums[5:] / np.maximum(sums[1], TINY)
        in_view, detection, x, y, squared = sums[:5] / sizes
        spread = np.sqrt(np.maximum(squared - x * x - y * y, 0.0))
        variance = np.maximum(square - mean * mean, 0.0)
        found = spread, in_view, detection, mean, np.maximum(noise, 1e-9), variance
        if not heading:
            return Expected(*found)
        cos, sin = heading
        variance = -np.log(np.clip(cos * cos + sin * sin, 1e-9, 1.0))
        return Expected(*found, np.arctan2(sin, cos), variance)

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
            self.lifespans[:, groups],
            self.labels[groups],
            self.conditions[:, groups],
        )

    def at_height(self, height: float) -> Cloud:
        return replace(self, states=np.vstack([self.states, np.full(len(self.weights), height)]))

    def as_one_group(self) -> Cloud:
        size, mass = np.array([len(self.weights)]), self.weights.sum(keepdims=True)
        lifespans = self.lifespans.max(axis=1, keepdims=True) * [[0], [1], [1]]
        return Cloud(
            self.states, self.weights, size, mass, lifespans, self.labels[:1], np.zeros((4, 1))
        )

    def joined(self, other: Cloud, height: float) -> Cloud:
        """Where only one of the two has heights, the other's targets are at `height`."""
        size = max(len(self.states), len(other.states))
        first, second = (c if len(c.states) == size else c.at_height(height) for c in (self, other))
        pairs = ((getattr(first, f.name), getattr(second, f.name)) for f in fields(self))
        return Cloud(*(np.concatenate(pair, axis=-1) for pair in pairs))
