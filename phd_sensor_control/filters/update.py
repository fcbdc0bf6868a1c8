"""What goes into and comes out of an update, the same for every filter.

An update changes only weights, never particles. The filter calls it with one real scan; the
planner calls the same function with a what-if scan for each of C candidates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..models.geometry import TINY, Array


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


class Association(NamedTuple):
    """(P,) each, for the likelihood's pairs."""

    probabilities: Array
    """That the group made the detection."""
    support: Array
    """The mean of pD g(z|x) over the group."""
    availability: Array
    """One over the density with which all else explains the detection."""

    def share_of(self, densities: Array) -> Array:
        """How much of the support these parts of it are."""
        return np.minimum(densities / np.maximum(self.support, TINY), 1.0)


@dataclass(frozen=True)
class Update:
    posterior: Weights
    unexplained: Array
    """(C, M) Probability that a detection is clutter or a new target."""
    association: Association | None = None
    """Where the update works it out by group."""


def first_of_each(sizes: Array) -> Array:
    """Where each of consecutive runs with these sizes starts."""
    return sizes.cumsum() - sizes


def places_within(sizes: Array) -> Array:
    """0, 1, ... through each of consecutive runs with these sizes."""
    firsts = first_of_each(sizes).repeat(sizes)
    return np.arange(len(firsts)) - firsts


def sum_groups(values: Array, sizes: Array) -> Array:
    return np.add.reduceat(values, first_of_each(sizes), axis=-1)
