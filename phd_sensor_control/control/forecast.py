"""What the filter would believe after a look from each candidate pose.

The particles are predicted to the time of arrival and given the filter's own update, with the
ideal scan (26) or with sampled ones. Only the weights change, so before and after compare
particle by particle, and one look's outcome can be the next one's prior.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..config import Config
from ..filters.belief import Belief
from ..filters.likelihood import Likelihood
from ..filters.random_sets import RandomSet
from ..filters.undetected import cell_centres
from ..filters.update import Weights
from ..models.geometry import Array, Pose, compose
from ..models.motion import MotionModel
from ..models.occupancy import OccupancyMap
from ..models.sensor import Sensor, View
from .future_scans import FutureScans, ideal_scans, sampled_scans

_BATCH_VALUES = 60_000
"""Candidates times particles in one batch, which then stays in the cache."""
_COURSE_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Knowledge:
    """The weights of known and of undetected targets, with one row for each candidate."""

    known: Weights
    undetected: Array
    """(C, cells)"""

    def row(self, index: int) -> Knowledge:
        rows, known = slice(index, index + 1), self.known
        counts = known.counts[rows] if len(known.counts) > 1 else known.counts
        return Knowledge(Weights(known.particles[rows], known.sizes, counts), self.undetected[rows])


@dataclass(frozen=True)
class WhatIf:
    """All that a reward may depend on."""

    random_set: RandomSet
    poses: Array
    """(C, 3) The robot at each candidate."""
    states: Array
    """(D, N) The particles at the time of arrival."""
    before: Knowledge
    """One row."""
    after: Knowledge
    """C rows."""
    doubtful: Array
    """(C,) Mass owed to ideal detections that the sensor would in fact miss."""


Reward = Callable[[WhatIf], Array]
"""Gives (C,) scores; more is better."""

Payload = Sequence[tuple[Sensor, Pose]]
"""Each sensor on the robot, with its mount."""


class Forecast:
    def __init__(
        self,
        belief: Belief,
        config: Config,
        motion: MotionModel,
        payload: Payload,
        walls: OccupancyMap | None,
        rng: np.random.Generator,
    ) -> None:
        self.belief = belief
        self._config, self._motion, self._payload = config, motion, payload
        self._walls, self._rng = walls, rng
        self._predicted: dict[float, tuple[Array, Array]] = {}
        self._scan_seed: int | None = None

    @cached_property
    def present(self) -> Knowledge:
        belief, survival = self.belief, self._config.filter.survival**self._config.scan_period
        known = Weights(belief.weights[None], belief.group_sizes, belief.count_distribution[None])
        known = belief.random_set.survive(known, survival)
        undetected = belief.undetected.mass.ravel() if belief.undetected else np.zeros(0)
        return Knowledge(known, undetected[None].astype(np.float32))

    def evaluate(
        self, before: Knowledge, poses: Array, delays: Array, reward: Reward, keep: bool = False
    ) -> tuple[Array, dict[int, Knowledge]]:
        """The reward of looking from each pose after its delay; with `keep`, each outcome too."""
        rewards, outcomes = np.empty(len(poses)), {}
        samples = self._config.planner.sampled_scans
        batch = max(_BATCH_VALUES // max(len(self.belief.weights), self._cells.shape[1], 1), 1)
        for delay in sorted(set(delays.tolist())):
            together = np.flatnonzero(delays == delay)
            for part in np.array_split(together, math.ceil(len(together) / batch)):
                look = self._look(poses[part], delay)
                if keep or not samples:
                    ideal = look(before, None)
                if samples:
                    sampled = [reward(look(before, self._sampler(n))) for n in range(samples)]
                rewards[part] = np.mean(sampled, axis=0) if samples else reward(ideal)
                if keep:
                    outcomes.update({int(c): ideal.after.row(i) for i, c in enumerate(part)})
        return rewards, outcomes

    def after(self, before: Knowledge, pose: Pose, delay: float) -> Knowledge:
        """The outcome of one ideal look."""
        return self._look(np.array([pose], dtype=float), delay)(before, None).after

    def courses(self, duration: float) -> Array:
        """(2, n) Points along each estimate's expected course, from now for this long."""
        return np.hstack([self._estimates_at(duration * share) for share in _COURSE_SHARES])

    def _estimates_at(self, delay: float) -> Array:
        return self._motion.discretise(delay)[0][:2] @ self._estimated_states

    def _look(
        self, poses: Array, delay: float
    ) -> Callable[[Knowledge, np.random.Generator | None], WhatIf]:
        """A function that makes the ideal look from these poses or, with a generator, samples."""
        if delay not in self._predicted:
            states = self._motion.propagate(self.belief.states, delay, self._rng)
            self._predicted[delay] = states, self._estimates_at(delay)
        states, estimates = self._predicted[delay]
        cells = self._cells_within_reach(poses)
        points = np.concatenate([estimates, self._cells[:, cells]], axis=1)
        views, unseen = [], np.ones((len(poses), len(cells)), dtype=np.float32)
        for sensor, mount in self._payload:
            mounted = compose(poses, mount)
            of_points = sensor.view(mounted, points, self._walls)
            unseen *= 1 - of_points.detection[:, estimates.shape[1] :]
            view = self._coarsened(sensor.view(mounted, states[:2], self._walls))
            views.append((sensor, view, ideal_scans(of_points, estimates.shape[1])))

        def look(before: Knowledge, sampler: np.random.Generator | None) -> WhatIf:
            kind, known, doubtful = self.belief.random_set, before.known, np.zeros(len(poses))
            if sampler:
                targets = kind.sample(known, sampler)
            for sensor, view, ideal in views:
                scans = sampled_scans(targets, view, sensor, sampler) if sampler else ideal
                update = kind.update(known, self._likelihood(sensor, view, scans))
                known = update.posterior
                doubtful += (scans.doubt * (1 - update.unexplained)).sum(axis=1)
            undetected = before.undetected.repeat(len(poses), axis=0)
            undetected[:, cells] *= unseen
            return WhatIf(kind, poses, states, before, Knowledge(known, undetected), doubtful)

        return look

    def _cells_within_reach(self, poses: Array) -> Array:
        reach = max(s.reach + math.hypot(m.x, m.y) for s, m in self._payload)
        low, high = poses[:, :2].min(axis=0) - reach, poses[:, :2].max(axis=0) + reach
        x, y = self._cells
        return np.flatnonzero((x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1]))

    def _coarsened(self, view: View) -> View:
        """A divergence has no scale: it pays as much for 2 cm to 1 cm as for 2 m to 1 m.

        Imagining a noisier sensor gives it one.
        """
        precision = self._config.planner.precision
        if not precision:
            return view
        return replace(view, range_std=np.maximum(view.range_std, precision))

    def _likelihood(self, sensor: Sensor, view: View, scans: FutureScans) -> Likelihood:
        births = self._config.filter.birth_rate * self._config.scan_period
        with_bearings = scans.bearings is not None
        density = sensor.clutter_intensity(with_bearings) + births / sensor.volume(with_bearings)
        background = np.full(scans.ranges.shape, density)
        return Likelihood(view, self.belief.group_sizes, scans.ranges, scans.bearings, background)

    def _sampler(self, sample: int) -> np.random.Generator:
        """Every candidate meets the same samples, so that luck does not rank them."""
        if self._scan_seed is None:
            self._scan_seed = int(self._rng.integers(2**62))
        return np.random.default_rng([self._scan_seed, sample])

    @cached_property
    def _estimated_states(self) -> Array:
        states = [estimate.state for estimate in self.belief.estimates]
        return np.reshape(states, (-1, self._motion.dimension)).T

    @cached_property
    def _cells(self) -> Array:
        return cell_centres(self.belief.undetected) if self.belief.undetected else np.zeros((2, 0))
