"""The sequential Monte Carlo PHD and CPHD filters, with one group of particles for each track."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...models.geometry import TINY, Array, Pose
from ...models.heights import HEIGHT_WANDER
from ...models.motion import LinearMotion, MotionModel
from ...models.sensor import Sensor, View
from ...models.terrain import Terrain
from ...randomness import spaced_indices
from ...settings.tracking import FilterSettings
from .. import conditions, teammates
from ..births import Births, parents
from ..innovations import Expected, Innovations
from ..interface import (
    GIVEN_UP,
    Lifespans,
    Particles,
    Peaks,
    Rows,
    StillFit,
    aged,
    lifespans_of,
    prolonged,
    sample_gap,
)
from ..look import Look
from ..outcome import Outcome
from ..random_sets import RANDOM_SETS, cphd
from ..random_sets.groups import TILE, evenly_spaced, sum_groups, whole_tiles
from ..random_sets.likelihood import Likelihood
from ..random_sets.weights import Weights
from . import clustering, newborn, particle_count
from .cloud import Cloud
from .extraction import group_peaks
from .presence import associate_groups, without_hidden_copies
from .resampling import resample

_LEAST_SHARE_OF_PARTICLES = 0.3
_SHRINKAGE = 0.8
"""A new target keeps this share of its particles each scan, until it has the usual number."""
_UNSPARED_TARGETS = 3
"""A scan's fixed cost hides that of so many targets' particles, so no fewer are ever used."""
_KNOWN_SHARE = 0.75
"""Of the particle limit; the rest is kept for births."""
_STRAYS_ONLY = 0.25
"""The share of a group in view below which only its stray particles are seen."""


class Fates(NamedTuple):
    """(M,) each: the probability that a detection has this cause. The rest is the team-mates'."""

    known_target: Array
    unexplained: Array
    """Clutter or a new target."""
    newborn: Array


class ParticleFilter:
    """A state is the motion model's, followed by a height once a scan has needed one."""

    holds_errors = False

    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._motion, self._births, self._rng = settings, motion, births, rng
        self._random_set, self._faint_onset = RANDOM_SETS[settings.type], 0.0
        self.cloud = Cloud.empty(motion.dimension)
        self.counts = np.ones(int(settings.type == "cphd"))

    @property
    def labels(self) -> Array:
        return self.cloud.labels

    @property
    def rows(self) -> Rows:
        cloud, motion, stillness = self.cloud, self._motion, np.zeros(len(self.cloud.sizes))
        if isinstance(motion, LinearMotion) and motion.may_stand_still:
            stillness = sum_groups(motion.still_share(cloud.states) * cloud.shares, cloud.sizes)
        return Rows(cloud.labels, cloud.presence, cloud.conditions, stillness)

    @property
    def expected_count(self) -> float:
        return float(self._reported_masses().sum())

    @property
    def continuing_labels(self) -> set[int]:
        return set(self.cloud.labels[self.cloud.presence > GIVEN_UP].tolist())

    def predict(self, dt: float, terrain: Terrain) -> None:
        cloud, size = self.cloud, self._motion.dimension
        if not (dt and len(cloud.sizes)):
            return
        states = self._motion.propagate(cloud.states[:size], dt, self._rng)
        gone = terrain.confine(cloud.states[:size], states, self._motion)
        if len(cloud.states) > size:
            wander = self._rng.random(len(cloud.weights), dtype=np.float32) - 0.5
            wander *= HEIGHT_WANDER * math.sqrt(12 * dt) * (len(self._settings.heights) != 1)
            states = np.vstack([states, cloud.states[size] + wander])
        survival = Lifespans(*cloud.lifespans).survival ** dt
        weights, presence = cloud.weights * cloud.per_particle(survival), cloud.presence * survival
        if gone is not None:
            weights *= ~gone
            presence *= 1 - sum_groups(gone.astype(float), cloud.sizes) / cloud.sizes
        if len(self.counts):
            staying = min(weights.sum() / max(cloud.weights.sum(), TINY), 1.0)
            self.counts = cphd.thin(self.counts, staying)
        later = conditions.predict(cloud.conditions, self._faint_onset, dt)
        lifespans = aged(cloud.lifespans, dt)
        self.cloud = Cloud(states, weights, cloud.sizes, presence, lifespans, cloud.labels, later)

    def update(self, look: Look) -> Outcome:
        prior, scan, sensor = self._with_heights(look), look.scan, look.learned
        view = self._view(look)
        expected = prior.expected(view, scan)
        if not sensor.is_ideal:
            view = replace(view, detection=self._detection(view, expected, look))
        births, likelihood = self._likelihood(view, look, sensor.widening(scan))
        pairs = likelihood.pairs
        found = Innovations.of(expected, scan, pairs)
        outliers = sensor.outliers(scan, found, conditions.paths(prior.conditions, pairs))
        if not sensor.is_ideal:
            likelihood.allow_outliers(outliers.usual_share, outliers.long + outliers.wide)
        # The presence decides what is reported. The weights are the PHD's own.
        mates, can_count = teammates.support(look), look.sensor.kind.most_returns > 1
        made, presence, mates_density = associate_groups(prior, likelihood, mates, can_count)
        weights, fates = self._apply_update(likelihood, births, mates_density)
        of_prior = prior.labels, prior.presence, prior.conditions
        of_detections = fates.unexplained, fates.newborn
        step = Outcome(look, *of_prior, expected, pairs, found, outliers, made, *of_detections)

        self._faint_onset = sensor.faint_onset
        lifespans = prolonged(prior.lifespans, step, prior.labels, self._settings)
        after = conditions.updated(step, presence)
        cloud = Cloud(prior.states, weights, prior.sizes, presence, lifespans, prior.labels, after)
        cloud = without_hidden_copies(cloud, likelihood.detection[0], step.detected)
        self.cloud = clustering.regroup(cloud, self._births.new_labels)
        self._resample(look, view)
        return step

    def peaks(self, threshold: float) -> Peaks:
        return group_peaks(self.cloud.select(self.cloud.presence > threshold))

    def give_birth(self, step: Outcome) -> None:
        room = self._settings.max_particles - len(self.cloud.weights)
        if not len(chosen := parents(step, room // TILE)):
            return
        look, masses = step.look.select(chosen), step.newborn[chosen]
        born = newborn.groups(
            look, masses, room, self._births, self._settings, self._motion, self._rng
        )
        self.cloud = self.cloud.joined(born, look.scan.height)
        if len(self.counts):
            self.counts = cphd.add_births(self.counts, born.presence)

    def particles(self, limit: int, rng: np.random.Generator) -> Particles:
        cloud = self.cloud
        weights = cloud.shares * cloud.per_particle(self._reported_masses())
        return self._thinned(Particles(cloud.states, weights, cloud.sizes, cloud.labels), limit)

    def log_likelihood(self, look: Look) -> float:
        floor = np.full(len(look.scan.ranges), look.least_background)
        likelihood = _likelihood_of(self._view(look), self.cloud.sizes, look, floor, 1.0)
        return float(np.log(floor + likelihood.total_support(self.cloud.weights[None])).sum())

    def move(self, shift: Pose) -> None:
        states = self.cloud.states.copy()
        states[:2] = shift.apply(states[:2])
        self.cloud = replace(self.cloud, states=states)

    def place_still(self, label: int, fit: StillFit | None, least_share: float) -> None:
        if fit is None or not isinstance(self._motion, LinearMotion):
            return
        cloud, size, rng = self.cloud, self._motion.dimension, self._rng
        own = np.flatnonzero(cloud.per_particle(cloud.labels == label))
        still = self._motion.still_share(cloud.states[:, own]) > 0.5
        if still.mean() < least_share:
            still |= rng.random(len(own)) < least_share
        own = own[still]
        places = fit.places
        drawn = places.draw(rng.permutation(spaced_indices(places.weights, len(own))), rng)
        states = cloud.states.copy()
        states[:2, own], states[2:size, own], states[size:, own] = drawn[:2], 0.0, drawn[2]
        self.cloud = replace(cloud, states=states)

    def add(self, states: Array, existence: float, detections: float, sensor: Sensor) -> int | None:
        settings, mass, size = self._settings, np.array([existence]), self._motion.dimension
        sizes = whole_tiles(np.array([settings.particles_per_target]), settings.max_particles)
        if len(self.cloud.weights) + sizes[0] > settings.max_particles:
            return None
        drawn = states[:, self._rng.permutation(sizes[0]) % states.shape[1]]
        drawn[:2] += sample_gap(states) * self._rng.standard_normal((2, sizes[0]))
        lifespans, label = lifespans_of(sensor, settings, mass), self._births.new_labels(1)
        group = Cloud.of(drawn, sizes, mass, lifespans, label)
        conditions.Conditions(*group.conditions).detections[:] = detections
        self._set_cloud(self.cloud.joined(group, float(drawn[size:].sum()) / sizes[0]))
        return int(label[0])

    def drop(self, labels: Array) -> None:
        self._set_cloud(self.cloud.select(~np.isin(self.cloud.labels, labels)))

    def relabel(self, label: int, earlier: int) -> None:
        self.cloud = replace(
            self.cloud, labels=np.where(self.labels == label, earlier, self.labels)
        )

    def _reported_masses(self) -> Array:
        """One miss leaves a PHD only 1 - pD of a sure target's mass, but it is still reported."""
        return self.cloud.masses if len(self.counts) else self.cloud.presence

    def _set_cloud(self, cloud: Cloud) -> None:
        self.cloud = cloud
        if len(self.counts):
            self.counts = cphd.add_births(np.ones(1), np.minimum(cloud.presence, 1.0))

    def _apply_update(
        self, likelihood: Likelihood, births: Array, mates_density: Array
    ) -> tuple[Array, Fates]:
        """The update in `random_sets/`. It renews `counts`, and adds to the background."""
        known = Weights(self.cloud.weights[None], self.cloud.sizes, self.counts[None])
        births_and_clutter = likelihood.background[0]
        likelihood.background = likelihood.background + mates_density
        update = self._random_set.update(known, likelihood)
        self.counts, unclaimed = update.posterior.counts[0], update.unexplained[0]
        shares = unclaimed / likelihood.background[0]
        fates = Fates(1 - unclaimed, shares * births_and_clutter, shares * births)
        return update.posterior.particles[0], fates

    def _with_heights(self, look: Look) -> Cloud:
        if look.heights and len(self.cloud.states) == self._motion.dimension:
            self.cloud = self.cloud.at_height(look.scan.height)
        return self.cloud

    def _birth_integral(self, look: Look) -> Array:
        return newborn.integral(look, self._births, self._rng)

    def _view(self, look: Look) -> View:
        states, size = self.cloud.states, self._motion.dimension
        positions = states[:2]
        if look.lag:
            positions = positions - look.lag * self._motion.velocity(states[:size])
        return look.view(positions, states[size] if len(states) > size else None)

    def _detection(self, view: View, found: Expected, look: Look) -> Array:
        """(1, N) pD, given what is known of each group."""
        cloud, detection = self.cloud, view.detection
        if (found.in_view < _STRAYS_ONLY).any() and look.sensor.has_limited_view:
            # A few particles always stray out of view. When they are all that is left, they must
            # not keep a target alive while the place where it should be is seen to be empty.
            centres = look.view(sum_groups(cloud.states[:2] * cloud.shares, cloud.sizes))
            floor = centres.detection[0] * (found.in_view < _STRAYS_ONLY)
            detection = np.maximum(detection, cloud.per_particle(floor))
        visibility = conditions.visibility(cloud.conditions).astype(np.float32)
        return detection * cloud.per_particle(visibility)

    def _likelihood(self, view: View, look: Look, widening: float) -> tuple[Array, Likelihood]:
        """With b(z), which is part of its background."""
        births, background = self._births.background(look, self._birth_integral)
        return births, _likelihood_of(view, self.cloud.sizes, look, background, widening)

    def _resample(self, look: Look, view: View) -> None:
        settings, noises = self._settings, view.range_std[0, ::TILE]
        room = int(_KNOWN_SHARE * settings.max_particles)
        cloud = self._pruned(room // TILE)
        sizes = whole_tiles(self._wanted_particles(cloud, look), room)
        noise = float(noises.sum()) / max(len(noises), 1)
        is_cone = look.sensor.has_limited_view and not look.sensor.measures_bearings
        in_view = (lambda places: look.view(places).detection[0] > 0) if is_cone else None
        walls = look.terrain.walls
        self.cloud = resample(cloud, sizes, self._rng, settings.roughening, noise, walls, in_view)

    def _pruned(self, most_groups: int) -> Cloud:
        cloud, masses = self.cloud, self.cloud.masses
        standing = np.maximum(cloud.presence, masses) * (masses > math.sqrt(TINY))
        alive = standing > Lifespans(*cloud.lifespans).floor
        if np.count_nonzero(alive) > most_groups:
            alive[np.argsort(-standing * alive)[most_groups:]] = False
        return cloud.select(alive)

    def _wanted_particles(self, cloud: Cloud, look: Look) -> Array:
        share = np.minimum(np.maximum(2 * cloud.presence, _LEAST_SHARE_OF_PARTICLES), 1.0)
        shrunk = _SHRINKAGE * np.minimum(cloud.sizes, self._settings.birth_particles) - TILE
        wanted = np.maximum(shrunk, self._settings.particles_per_target)
        if look.scan.bearings is not None and look.sensor.reads_distance:
            needed = particle_count.for_tracks(cloud.sample, look)
            spare = _UNSPARED_TARGETS * self._settings.particles_per_target / (share @ needed + 1)
            wanted = np.minimum(wanted, needed * max(spare, 1.0))
        return share * wanted

    def _thinned(self, groups: Particles, limit: int) -> Particles:
        states, weights, sizes, labels = groups
        if len(weights) <= limit:
            return groups
        wanted = whole_tiles(np.minimum(sum_groups(weights, sizes), 1) * sizes + TILE, limit)
        return Particles(*evenly_spaced(states, weights, sizes, wanted), labels)


def _likelihood_of(
    view: View, sizes: Array, look: Look, background: Array, widening: float
) -> Likelihood:
    ranges, bearings = look.scan.ranges[None], look.scan.bearings
    bearings = None if bearings is None else bearings[None]
    return Likelihood(view, sizes, ranges, bearings, background[None], widening)
