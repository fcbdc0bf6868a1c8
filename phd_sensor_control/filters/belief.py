"""What a filter knows, in the form that planners, messages and plots read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..models.geometry import Array
from .random_sets import RANDOM_SETS, RandomSet


@dataclass(frozen=True)
class Estimate:
    id: int
    state: Array
    """(D,) in the motion model's terms; it starts with x and y."""
    covariance: Array
    """(D, D), about `state`."""
    velocity: Array
    """(2,)"""
    existence: float
    height: float = 0.0
    tag: str = ""
    """Who the target is, where a sensor says so."""
    label: int = -1
    """Of the row in the tracker's table that it was read from."""

    @property
    def position(self) -> Array:
        return self.state[:2]


@dataclass(frozen=True)
class UndetectedGrid:
    """Expected number of targets not yet detected, in each square cell."""

    origin: tuple[float, float]
    """The corner with the lowest x and y."""
    resolution: float
    mass: Array
    """(rows along y, columns along x); 0 where no target can be."""
    ceiling: float
    """The mass of a cell that was never looked at."""
    tagged: Array | float = 0.5
    """The share of each cell's mass that has a tag. Only a planner refines it, for its own use."""


@dataclass(frozen=True)
class Belief:
    time: float
    filter: str
    """`phd`, `cphd` or `lmb`: says which random set the particles describe."""
    states: Array
    """(D, N) particles."""
    weights: Array
    """(N,) Each group's sum to its track's existence. Under `cphd` or `extraction: paper`, they
    are the intensity itself."""
    group_sizes: Array
    """Particles come in consecutive groups, one for each possible target. The first groups are
    those of the `estimates`, in the same order."""
    count_distribution: Array
    """P(n targets) for n = 0, 1, ...; empty unless the filter is `cphd`."""
    estimates: tuple[Estimate, ...]
    undetected: UndetectedGrid | None
    learned: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each sensor, the settings as the filter has learned them; see `Sensor.with_values`."""

    @property
    def random_set(self) -> RandomSet:
        return RANDOM_SETS[self.filter]
