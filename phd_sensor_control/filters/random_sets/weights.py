"""What goes into and comes out of an update, the same for every filter.

An update changes only weights, never particles. The filter calls it with one real scan; the
planner calls the same function with a what-if scan for each of C candidates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.geometry import TINY, Array
from .groups import owners_of, sum_groups


@dataclass(frozen=True)
class Weights:
    particles: Array
    """(C, N), or (1, N) where all looks share them."""
    sizes: Array
    """(K,) Particles in each consecutive group."""
    counts: Array
    """(C, n) or (1, n): P(0 targets), P(1 target), ... for the CPHD; else n = 0."""

    def by_group(self, values: Array) -> Array:
        """Sums (..., K) of per-particle values (..., N)."""
        return sum_groups(values, self.sizes)

    def particles_at(self, marks: Array) -> Array:
        """The particles at which the running sum of the first row's weights passes these marks."""
        weights = self.particles[0]
        return np.minimum(weights.cumsum().searchsorted(marks), len(weights) - 1)

    def independent_targets(self, count: int, rng: np.random.Generator) -> Array:
        mass = self.particles.sum()
        return self.particles_at(rng.uniform(0, mass, count if mass > 0 else 0))


class Pairs(NamedTuple):
    """The P pairs of a group and a detection that it may have made, in the order of the groups.

    With C looks, both are numbered through all of them.
    """

    group: Array
    detection: Array
    groups: int
    detections: int

    def by_group(self, values: Array) -> Array:
        """Sums (groups,) of values (P,)."""
        return np.bincount(self.group, values, self.groups).astype(float, copy=False)

    def by_detection(self, values: Array) -> Array:
        return np.bincount(self.detection, values, self.detections).astype(float, copy=False)

    def of_runs(self, sizes: Array) -> tuple[Pairs, Array]:
        """The pairs of a run of groups and a detection, and which of them each pair is part of."""
        count = max(self.detections, 1)
        keys = owners_of(sizes)[self.group] * count + self.detection
        if count == 1:
            is_paired = np.bincount(keys, minlength=len(sizes)) > 0
            keys, parts = is_paired.nonzero()[0], (is_paired.cumsum() - 1)[keys]
        else:
            keys, parts = np.unique(keys, return_inverse=True)
        return Pairs(keys // count, keys % count, len(sizes), self.detections), parts


@dataclass(frozen=True)
class Update:
    posterior: Weights
    unexplained: Array
    """(C, M) Probability that a detection is clutter or a new target."""


def affinity(before: Array, after: Array, alpha: float) -> Array:
    """after^alpha before^(1 - alpha)"""
    return np.sqrt(after * before) if alpha == 0.5 else after**alpha * before ** (1 - alpha)


def information(before: Array, after: Array) -> Array:
    """after ln(after / before), with 0 ln 0 = 0."""
    return after * np.log(np.maximum(after, TINY) / np.maximum(before, TINY))
