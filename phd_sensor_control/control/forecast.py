"""What the filter would believe after a look from each candidate pose.

The particles are predicted to the time of arrival and given the filter's own update, with the
ideal scan (26) or with sampled ones. Only the weights change, so before and after compare
particle by particle. Each particle keeps one trajectory, so one look's outcome can be the prior
of a later one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..filters.belief import Belief
from ..filters.random_sets import RandomSet
from ..filters.random_sets.likelihood import Likelihood
from ..filters.random_sets.weights import Weights
from ..filters.undetected import surviving_time
from ..models.area import Area
from ..models.geometry import Array
from ..models.sensor import Sensor, View
from .forecast_model import Cells, ForecastModel
from .future_scans import FutureScans, behind_nearest, ideal_scans, likely_scans, sampled_scans
from .trajectories import Trajectories

_BATCH_VALUES = 120_000  # candidates times particles in one batch, which then stays in the cache
_NO_CELLS = Cells(np.zeros((2, 0)), np.zeros(0), np.zeros(0, dtype=bool))


@dataclass(frozen=True)
class Knowledge:
    """The weights of known and of undetected targets, with one row for each candidate."""

    known: Weights
    undetected: Array
    """(C, cells)"""
    delay: float = 0.0
    """Seconds from the belief to the time that the weights are for."""

    def row(self, index: int) -> Knowledge:
        rows, known = slice(index, index + 1), self.known
        counts = known.counts[rows] if len(known.counts) > 1 else known.counts
        known = replace(known, particles=known.particles[rows], counts=counts)
        return Knowledge(known, self.undetected[rows], self.delay)


@dataclass(frozen=True)
class WhatIf:
    """All that a reward may depend on."""

    random_set: RandomSet
    poses: Array
    """(C, 3) The robot at each candidate."""
    states: Array
    """(D, N) The particles at the time of arrival."""
    before: Knowledge
    """One row: what would be known by then with no look at all."""
    after: Knowledge
    """C rows: after the look from each candidate, and those on the way to it."""
    doubtful: Array
    """(C,) Mass owed to ideal detections that the sensor would in fact miss."""


Reward = Callable[[WhatIf], Array]
"""Gives (C,) scores; more is better."""


@dataclass(frozen=True)
class Imagination:
    """How a look is imagined."""

    scans: float = 1.0
    """That one look stands for, as a robot scans all along its route."""
    spacing: float = math.inf
    """Metres between the looks along a team-mate's route."""
    precision: float = 0.0
    """The least range noise.

    A divergence has no scale: it pays as much for 2 cm to 1 cm as for 2 m to 1 m. Imagining a
    noisier sensor gives it one.
    """
    samples: int = 0
    """Scans drawn from the belief, in place of the ideal one."""
    undetected_stay: bool = False
    """Whether an undetected target that has left still counts, as one that was never met."""
    beyond_standing: bool = False
    """Whether a move earns only what it adds to standing still for as long.

    A target in plain view then holds the robot only while a better view of it is to be had.
    """
    region: Area | None = None
    """The polygon outside which new targets are of no interest."""


class Forecast:
    def __init__(
        self,
        belief: Belief,
        model: ForecastModel,
        imagination: Imagination,
        rng: np.random.Generator,
    ) -> None:
        self.belief, self.model, self.imagination, self._rng = belief, model, imagination, rng
        motion, grid = model.motion, belief.undetected
        cells = self._cells = model.cells(grid) if grid else _NO_CELLS
        wanted = imagination.region.contains(cells.centres) if imagination.region else 1.0
        self._births = (cells.births * wanted).astype(np.float32)
        states = np.reshape([e.state for e in belief.estimates], (-1, motion.dimension)).T
        self._particles = Trajectories(
            belief.states, lambda x, dt: motion.propagate(x, dt, rng), model
        )
        self._estimates = Trajectories(states, lambda x, dt: motion.discretise(dt)[0] @ x, model)

    @cached_property
    def present(self) -> Knowledge:
        belief = self.belief
        known = Weights(belief.weights[None], belief.group_sizes, belief.count_distribution[None])
        undetected = self._cells.masses(belief.undetected) if belief.undetected else np.zeros(0)
        return Knowledge(known, undetected[None].astype(np.float32))

    def predicted(self, knowledge: Knowledge, delay: float) -> Knowledge:
        """One row of knowledge at a later time: some targets have left, and others have come."""
        dt, survival = max(delay - knowledge.delay, 0.0), self.model.survival
        known = self.belief.random_set.survive(knowledge.known, survival**dt)
        if self.imagination.undetected_stay:
            survival = 1.0
        born = self._births * float(surviving_time(survival, dt))
        return Knowledge(known, knowledge.undetected * survival**dt + born, knowledge.delay + dt)

    def evaluate(
        self,
        before: Knowledge,
        poses: Array,
        delays: Array,
        reward: Reward,
        keep: bool = False,
        previous: Array | None = None,
    ) -> tuple[Array, dict[int, Knowledge]]:
        """The reward of looking from each pose after its delay; with `keep`, each outcome too.

        `previous` names the pose, with a shorter delay, that is looked from on the way to each,
        or is -1. A reward may give several rows of terms.
        """
        previous = np.full(len(poses), -1) if previous is None else previous
        wanted = set(range(len(poses))) if keep else set(previous.tolist())
        outcomes: dict[int, Knowledge] = {}
        order, rewards = [], []
        for delay, part in self._batches(delays):
            unlooked = prior = self.predicted(before, delay)
            if previous[part].max() >= 0:
                earlier = previous[part].tolist()
                rows = {k: self.predicted(outcomes[k], delay) for k in set(earlier) if k >= 0}
                prior = _stacked([rows.get(k, unlooked) for k in earlier])
            look = _Look(self, poses[part], delay, unlooked, prior)
            cases = look.sampled(self._scan_seed) if self.imagination.samples else look.likely
            rewards.append(sum(chance * reward(what_if) for chance, what_if in cases))
            outcomes.update(
                (k, look.outcome.row(i)) for i, k in enumerate(part.tolist()) if k in wanted
            )
            order.append(part)
        return np.concatenate(rewards, axis=-1)[..., np.concatenate(order).argsort()], outcomes

    def after(self, before: Knowledge, pose: Sequence[float], delay: float) -> Knowledge:
        """The weights for the same time as `before`, given one more look that is made later."""
        return _Look(self, np.array([pose], dtype=float), delay, before, before).outcome

    def _batches(self, delays: Array) -> Iterator[tuple[float, Array]]:
        size = max(_BATCH_VALUES // max(len(self.belief.weights), len(self._births) // 4, 1), 1)
        for delay in sorted(set(delays.tolist())):
            (together,) = (delays == delay).nonzero()
            for start in range(0, len(together), size):
                yield delay, together[start : start + size]

    @cached_property
    def _scan_seed(self) -> int:
        """Every candidate meets the same sampled scans, so that luck does not rank them."""
        return int(self._rng.integers(2**62))


class _Look:
    """One look from each of several poses at one time."""

    def __init__(
        self, forecast: Forecast, poses: Array, delay: float, before: Knowledge, prior: Knowledge
    ) -> None:
        model, imagination = forecast.model, forecast.imagination
        self._model, self._samples = model, imagination.samples
        self._kind, self._poses = forecast.belief.random_set, poses
        self._before, self._prior = before, prior
        self._states, estimates = forecast._particles.at(delay), forecast._estimates.at(delay)[:2]
        centres, _, may_answer = forecast._cells
        count, cells = estimates.shape[1], model.within_reach(poses, centres)
        points = np.concatenate([estimates, centres[:, cells]], axis=1)
        may_answer = np.append(np.ones(count, dtype=bool), may_answer[cells])
        unseen = np.ones((len(poses), len(cells)), dtype=np.float32)
        self._views: list[tuple[Sensor, View]] = []
        self._ideal: list[FutureScans] = []
        for (sensor, of_points), (_, view) in zip(
            model.views(poses, points, imagination.scans, may_answer),
            model.views(poses, self._states[:2], imagination.scans),
            strict=True,
        ):
            if imagination.precision:
                view = replace(view, range_std=np.maximum(view.range_std, imagination.precision))
            if sensor.kind.is_masked_by_nearest:
                hidden, horizon = behind_nearest(of_points, count)
                of_points = replace(
                    of_points, detection=of_points.detection * (of_points.range <= horizon)
                )
                of_points.detection[:, :count] *= ~hidden
                view = replace(view, detection=view.detection * (view.range <= horizon))
            unseen *= 1 - of_points.detection[:, count:]
            self._views.append((sensor, view))
            self._ideal.append(ideal_scans(of_points, count))
        self._undetected = prior.undetected.repeat(len(poses) // len(prior.undetected), axis=0)
        self._undetected[:, cells] *= unseen

    @cached_property
    def likely(self) -> list[tuple[Array, WhatIf]]:
        """What may come of the look, with the chance (C,) of each case."""
        if self._model.is_as_published:
            return [(np.ones(len(self._poses)), self._what_if(self._ideal))]
        return [(chance, self._what_if(scans)) for chance, scans in likely_scans(self._ideal)]

    def sampled(self, seed: int) -> Iterator[tuple[Array, WhatIf]]:
        for sample in range(self._samples):
            rng = np.random.default_rng([seed, sample])
            targets = self._kind.sample(self._before.known, rng)
            scans = [sampled_scans(targets, view, sensor, rng) for sensor, view in self._views]
            yield np.full(len(self._poses), 1 / self._samples), self._what_if(scans)

    @cached_property
    def outcome(self) -> Knowledge:
        """The mean over the cases, as the prior of a later look."""
        (_, first), *others = self.likely
        known = first.after.known
        for chance, other in others:
            share, missed = chance[:, None], other.after.known
            particles = known.particles + share * (missed.particles - known.particles)
            counts = known.counts + share * (missed.counts - known.counts)
            known = replace(known, particles=particles, counts=counts)
        return replace(first.after, known=known)

    def _what_if(self, all_scans: list[FutureScans]) -> WhatIf:
        known, doubtful = self._prior.known, np.zeros(len(self._poses))
        births = self._model.birth_rate * self._model.scan_period
        for (sensor, view), scans in zip(self._views, all_scans, strict=True):
            with_bearings = scans.bearings is not None
            density = sensor.clutter_intensity(with_bearings) + births / sensor.volume(
                with_bearings
            )
            background = np.full(scans.ranges.shape, density)
            likelihood = Likelihood(view, known.sizes, scans.ranges, scans.bearings, background)
            update = self._kind.update(known, likelihood)
            known = update.posterior
            doubtful += (scans.doubt * (1 - update.unexplained)).sum(axis=1)
        after = Knowledge(known, self._undetected, self._before.delay)
        return WhatIf(self._kind, self._poses, self._states, self._before, after, doubtful)


def _stacked(rows: Sequence[Knowledge]) -> Knowledge:
    particles = np.concatenate([row.known.particles for row in rows])
    counts = np.concatenate([row.known.counts for row in rows])
    known = replace(rows[0].known, particles=particles, counts=counts)
    return Knowledge(known, np.concatenate([row.undetected for row in rows]), rows[0].delay)
