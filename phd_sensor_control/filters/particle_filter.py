"""The particle machinery that all filters share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array, Pose
from ..models.motion import MotionModel
from ..models.sensor import View
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from . import clustering, conditions, particle_count
from .birth import Births
from .cloud import Cloud
from .correction import Correction
from .extraction import Peaks, group_peaks
from .likelihood import TILE, Likelihood
from .look import Look
from .outliers import Outliers, widening
from .random_sets import RandomSet
from .resampling import resample, whole_tiles
from .update import Association, Weights, sum_groups

LONGEST_STEP = 1e5
"""Seconds. After a longer silence nothing is known anyway, and positions would overflow."""
_HIGHEST_FLOOR = 0.01
_LEAST_SHARE_OF_PARTICLES = 0.3
_SHRINKAGE = 0.8
"""A new target keeps this share of its particles each scan, until it has the usual number."""
_UNSPARED_TARGETS = 3
"""A scan's fixed cost hides that of so many targets' particles, so no fewer are ever used."""
_KNOWN_SHARE = 0.75
"""Of the particle limit; the rest is kept for births."""
_HEIGHT_WANDER = 0.02  # m/√s; keeps resampling from leaving a single height
_STRAYS_ONLY = 0.25
_GIVEN_UP = 0.02


class ParticleFilter(ABC):
    """`Tracker.process` calls the public steps in order.

    A state is the motion model's, with the target's height after it once a scan has needed one.
    """

    random_set: RandomSet
    _wild_share = 0.0

    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._motion, self._births, self._rng = settings, motion, births, rng
        self.cloud = Cloud.empty(motion.dimension)
        self._faint_onset = 0.0
        self.counts = np.zeros(0)
        """The distribution of the number of targets, for a filter that keeps one."""

    def predict(self, dt: float, terrain: Terrain) -> None:
        cloud, survival, size = self.cloud, self._settings.survival**dt, self._motion.dimension
        if not (dt and len(cloud.sizes)):
            return
        states = self._motion.propagate(cloud.states[:size], dt, self._rng)
        gone = terrain.confine(cloud.states[:size], states, self._motion)
        if len(cloud.states) > size:
            wander = self._rng.random(len(cloud.weights), dtype=np.float32) - 0.5
            wander *= _HEIGHT_WANDER * math.sqrt(12 * dt) * (len(self._settings.heights) != 1)
            states = np.vstack([states, cloud.states[size] + wander])
        weights, presence = cloud.weights * survival, cloud.presence * survival
        if gone is not None:
            weights *= ~gone
            presence *= 1 - sum_groups(gone.astype(float), cloud.sizes) / cloud.sizes
        # The floor doubles each second: a new group must grow or go.
        floor = np.minimum(cloud.floor * 2 ** min(dt, 1.0), _HIGHEST_FLOOR)
        later = (
            conditions.predict(cloud, self._faint_onset, dt)
            if self._settings.learns
            else cloud.conditions
        )
        self.cloud = Cloud(states, weights, cloud.sizes, presence, floor, cloud.labels, later)

    def update(self, look: Look) -> Correction:
        if look.heights and len(self.cloud.states) == self._motion.dimension:
            self.cloud = self.cloud.at_height(look.scan.height)
        prior, view = self.cloud, self._view(look)
        birth_density, background = self._background(look)
        step = Correction(look, prior, view, birth_density)
        if self._settings.learns:
            view = replace(view, detection=self._detection(step))
            step.likelihood = self._likelihood(view, look, background, widening(look))
            found = step.outliers = Outliers.of(
                prior, step.pairs, step.innovations, look, view.bearing_std, self._wild_share
            )
            step.likelihood.allow_outliers(found.usual_share, found.long + found.wide)
        else:
            step.likelihood = self._likelihood(view, look, background)
        known = Weights(prior.weights[None], prior.sizes, self.counts[None])
        step.update = self.random_set.update(known, step.likelihood)
        posterior = step.update.posterior
        self.cloud = replace(prior, weights=posterior.particles[0])
        self.counts = posterior.counts[0]
        return step

    def associate(self, step: Correction) -> None:
        """Work out which group made each detection, and from that how each target fares."""
        step.association, presence = self._associate(step)
        later = step.prior.conditions
        if self._settings.learns:
            self._faint_onset = conditions.faint_onset(step.look.sensor)
            later = conditions.updated(step)
        self.cloud = replace(self.cloud, presence=presence, conditions=later)

    def regroup(self, step: Correction) -> None:
        """Keep one group of particles for each target."""
        if step.look.sensor.is_radio and self._settings.learns:
            self.cloud = clustering.without_twins(
                self.cloud, step.expected.range_noise.max(initial=0)
            )

    def resample(self, step: Correction) -> None:
        settings, noises = self._settings, step.view.range_std[0, ::TILE]
        room = int(_KNOWN_SHARE * settings.max_particles)
        cloud = self._pruned(room // TILE)
        sizes = whole_tiles(self._wanted_particles(cloud, step.look), room)
        noise = float(noises.sum()) / max(len(noises), 1)
        look = step.look
        is_cone = look.sensor.has_limited_view and not look.sensor.measures_bearings
        in_view = (lambda places: look.view(places).detection[0] > 0) if is_cone else None
        walls = look.terrain.walls
        self.cloud = resample(cloud, sizes, self._rng, settings.roughening, noise, walls, in_view)

    def peaks(self, step: Correction | None) -> Peaks:
        """The targets to report."""
        return group_peaks(self.cloud.select(self.cloud.presence > self._settings.threshold))

    def continuing_labels(self) -> set[int]:
        """Of the groups that may still be the target that they were."""
        return set(self.cloud.labels[self.cloud.presence > _GIVEN_UP].tolist())

    def give_birth(self, step: Correction) -> None:
        unexplained = step.update.unexplained[0]
        masses = unexplained * step.birth_density / step.likelihood.background[0]
        room = self._settings.max_particles - len(self.cloud.weights)
        if newborn := self._births.spawn(step.look, unexplained, masses, room, self._rng):
            if len(newborn.states) < len(self.cloud.states):
                newborn = newborn.at_height(step.look.scan.height)
            self.cloud = self.cloud.joined(newborn)

    def log_likelihood(self, look: Look) -> float:
        """Of the scan's detections under the intensity, up to a constant. Nothing changes."""
        floor = np.full(len(look.scan.ranges), max(look.clutter_intensity, 0.01 / look.volume))
        likelihood = self._likelihood(self._view(look), look, floor)
        return float(np.log(floor + likelihood.total_support(self.cloud.weights[None])).sum())

    def move(self, shift: Pose) -> None:
        """The map frame has moved. Velocities are left to adapt."""
        states = self.cloud.states.copy()
        states[:2] = shift.apply(states[:2])
        self.cloud = replace(self.cloud, states=states)

    @abstractmethod
    def _associate(self, step: Correction) -> tuple[Association, Array]:
        """Which group made each detection, and how many targets each now holds."""

    def _background(self, look: Look) -> tuple[Array, Array]:
        """(M,) The density of detections that new targets make, and with clutter added."""
        births, evidence = self._births.density(look, self._rng), look.scan.evidence
        # A detection that looks like a target is that much less likely to be clutter.
        ratios = 1.0 if evidence is None else np.maximum(evidence, 1e-9)
        return births, births + look.clutter_intensity / ratios

    def _view(self, look: Look) -> View:
        states, size = self.cloud.states, self._motion.dimension
        positions = states[:2]
        if look.lag:
            positions = positions - look.lag * self._motion.velocity(states[:size])
        return look.view(positions, states[size] if len(states) > size else None)

    def _detection(self, step: Correction) -> Array:
        """(1, N) pD, given what is known of each group."""
        cloud, look, found, detection = step.prior, step.look, step.expected, step.view.detection
        if (found.in_view < _STRAYS_ONLY).any() and look.sensor.has_limited_view:
            # A few particles always stray out of view. When they are all that is left, they must
            # not keep a target alive while the place where it should be is seen to be empty.
            centres = look.view(sum_groups(cloud.states[:2] * cloud.shares, cloud.sizes))
            floor = centres.detection[0] * (found.in_view < _STRAYS_ONLY)
            detection = np.maximum(detection, cloud.per_particle(floor))
        return detection * cloud.per_particle(conditions.visibility(cloud).astype(np.float32))

    def _likelihood(self, view: View, look: Look, background: Array, wide: float = 1) -> Likelihood:
        ranges, bearings = look.scan.ranges[None], look.scan.bearings
        bearings = None if bearings is None else bearings[None]
        return Likelihood(view, self.cloud.sizes, ranges, bearings, background[None], wide)

    def _pruned(self, most_groups: int) -> Cloud:
        cloud, masses = self.cloud, self.cloud.masses
        standing = np.maximum(cloud.presence, masses) * (masses > math.sqrt(TINY))
        alive = standing > cloud.floor
        if np.count_nonzero(alive) > most_groups:
            alive[np.argsort(-standing * alive)[most_groups:]] = False
        return cloud.select(alive)

    def _wanted_particles(self, cloud: Cloud, look: Look) -> Array:
        share = np.minimum(np.maximum(2 * cloud.presence, _LEAST_SHARE_OF_PARTICLES), 1.0)
        shrunk = _SHRINKAGE * np.minimum(cloud.sizes, self._settings.birth_particles) - TILE
        wanted = np.maximum(shrunk, self._settings.particles_per_target)
        if look.scan.bearings is not None:
            needed = particle_count.for_tracks(cloud.sample, look)
            spare = _UNSPARED_TARGETS * self._settings.particles_per_target / (share @ needed + 1)
            wanted = np.minimum(wanted, needed * max(spare, 1.0))
        return share * wanted
