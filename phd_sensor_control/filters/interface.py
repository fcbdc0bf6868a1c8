"""What the tracker asks of a filter, whether it holds its tracks as particles or as Gaussians."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.spatial import cKDTree

from ..models.geometry import Array, Pose
from ..models.sensor import Sensor
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from .kalman import Gaussian, Mixture
from .look import Look
from .outcome import Outcome

LONGEST_STEP = 1e5
"""Seconds. After a longer silence nothing is known anyway, and positions would overflow."""
GIVEN_UP = 0.02
"""A track whose existence has fallen below this never gets its id back."""
LEAST_TO_MERGE = 0.15
"""The existence from which a track may be a part of another's target."""
SAME_TARGET = 3.0
"""Bhattacharyya distance; the two halves of a Gaussian are 0.9 apart, and of a ring 2.1."""
_FLOOR_AT_BIRTH = 0.02
"""Of a new track's existence."""
_HIGHEST_FLOORS = 0.001, 0.01
"""Between these it is the chance of leaving in a second, so a tag's doubtful track waits longer."""
_WHOLE_RING = 1.5
"""Sensor reaches. A ring spreads sqrt(2) radii about a point on it, and is still reported."""


class Lifespans(NamedTuple):
    """(K,) each: what ends a track, or its report."""

    floor: Array
    """It is dropped when its existence falls below this."""
    survival: Array
    max_spread: Array


def lifespans_of(sensor: Sensor, settings: FilterSettings, existence: Array) -> Array:
    """(3, K) For new tracks that this sensor has found."""
    survival = settings.survival or sensor.kind.survival
    spread = settings.max_spread or min(sensor.kind.max_spread, _WHOLE_RING * sensor.reach)
    lifespans = np.empty((3, len(existence)))
    lifespans[0], lifespans[1], lifespans[2] = _FLOOR_AT_BIRTH * existence, survival, spread
    return lifespans


def aged(lifespans: Array, dt: float) -> Array:
    """The floor doubles each second: a new track must grow or go."""
    later = lifespans.copy()
    highest = np.minimum(np.maximum(1 - lifespans[1], _HIGHEST_FLOORS[0]), _HIGHEST_FLOORS[1])
    later[0] = np.minimum(lifespans[0] * 2 ** min(dt, 1.0), highest)
    return later


def prolonged(lifespans: Array, step: Outcome, labels: Array, settings: FilterSettings) -> Array:
    """A track lasts as long as the most patient of the sensors that have seen it expects."""
    own = lifespans_of(step.look.sensor, settings, np.zeros(1))
    if (lifespans >= own).all():
        return lifespans
    return np.maximum(lifespans, own * np.isin(labels, [label for label, _ in step.sightings]))


def sample_gap(states: Array) -> float:
    """Metres of ground that each of a few states (S, N) stands for, also along a ring."""
    places = states[:2].T
    return float(np.median(cKDTree(places).query(places, [min(2, len(places))])[0]))


class Rows(NamedTuple):
    """A summary of each track, reported or not."""

    labels: Array
    """(K,) Given at birth and never reused."""
    existence: Array
    conditions: Array
    """(4, K)"""
    stillness: Array
    """(K,) The probability that the target stands still."""


class StillFit(NamedTuple):
    places: Mixture
    """Over x, y and z, and then the errors of scale and offset of each source."""
    sources: Sequence[tuple[str, int]]
    """The name of each sensor, and its robot."""
    is_settled: bool
    """Whether one place has explained the detections for longer than it would a moving target's."""


class Peaks(NamedTuple):
    """The tracks that are probably targets."""

    gaussians: Gaussian
    """(K, S) and (K, S, S): the motion model's states, and then perhaps the height."""
    existence: Array
    labels: Array
    max_spread: Array
    path_doubt: Array | float = 0.0
    """What is to be added to the variance of each place, as its radio paths seem blocked."""


class Particles(NamedTuple):
    """Each track as a consecutive group of particles, whose weights sum to its existence."""

    states: Array
    weights: Array
    sizes: Array
    labels: Array


class Filter(Protocol):
    counts: Array
    """The distribution of the number of targets, for a filter that keeps one."""
    holds_errors: bool
    """Whether its covariances allow for the doubt of each sensor's calibration."""

    @property
    def labels(self) -> Array: ...

    @property
    def rows(self) -> Rows: ...

    @property
    def expected_count(self) -> float: ...

    @property
    def continuing_labels(self) -> set[int]:
        """Of the tracks that may still be the target that they were."""

    def predict(self, dt: float, terrain: Terrain) -> None: ...

    def update(self, look: Look) -> Outcome:
        """Weigh every hypothesis by a scan, and drop or merge those that are needless."""

    def peaks(self, threshold: float) -> Peaks:
        """Of the tracks whose existence is above this."""

    def give_birth(self, step: Outcome) -> None:
        """Start a track at each detection that may be a new target."""

    def particles(self, limit: int, rng: np.random.Generator) -> Particles:
        """About `limit` at most."""

    def log_likelihood(self, look: Look) -> float:
        """Of the scan's detections under the intensity, up to a constant. No track moves."""

    def move(self, shift: Pose) -> None:
        """The map frame has moved. Velocities are left to adapt."""

    def place_still(self, label: int, fit: StillFit | None, least_share: float) -> None:
        """If this track's target stands still, which is at least this likely, it is as fitted.

        None says that the last fit no longer holds.
        """

    def add(self, states: Array, existence: float, detections: float, sensor: Sensor) -> int | None:
        """Start a track from a sample (S, N) of its states. Returns its label, if there is room."""

    def drop(self, labels: Array) -> None: ...

    def relabel(self, label: int, earlier: int) -> None:
        """This track is the target of one that has ended, and goes on under that one's label."""
