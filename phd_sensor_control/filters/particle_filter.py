"""The particle machinery that the PHD, CPHD and LMB filters share: all but the update rule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.geometry import Array
from ..models.motion import MotionModel
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from . import clustering, cphd, lmb, phd
from .birth import Births
from .cloud import Cloud
from .extraction import Peaks, group_peaks, per_detection
from .likelihood import TILE, Likelihood
from .look import Look
from .presence import with_presence
from .resampling import resample, whole_tiles
from .update import Update, UpdateRule, Weights, sum_groups

UPDATE_RULES: dict[str, UpdateRule] = {"phd": phd.update, "cphd": cphd.update, "lmb": lmb.update}

_HIGHEST_FLOOR = 0.01
_LEAST_SHARE_OF_PARTICLES = 0.3
_SHRINKAGE = 0.8
"""A new target keeps this share of its particles each scan, until it has the usual number."""
_KNOWN_SHARE = 0.75
"""Of the particle limit; the rest is kept for births."""
_TINY = 1e-200


@dataclass(frozen=True)
class Correction:
    """One scan's update, for the steps that follow it."""

    look: Look
    prior: Cloud
    likelihood: Likelihood
    update: Update
    birth_density: Array
    range_noise: float


class ParticleFilter:
    """`Tracker.process` calls these steps in order."""

    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._motion, self._births, self._rng = settings, motion, births, rng
        self._rule = UPDATE_RULES[settings.type]
        self.keeps_labels = settings.type == "lmb"
        self._as_published = settings.extraction == "paper" and not self.keeps_labels
        self.cloud = Cloud.empty(motion.dimension)
        self.counts = np.ones(1) if settings.type == "cphd" else np.zeros(0)

    def predict(self, dt: float, terrain: Terrain) -> None:
        cloud, survival = self.cloud, self._settings.survival**dt
        states = self._motion.propagate(cloud.states, dt, self._rng)
        gone = terrain.confine(cloud.states, states, self._motion)
        weights, presence = cloud.weights * survival, cloud.presence * survival
        if gone is not None:
            weights *= ~gone
            presence *= 1 - sum_groups(gone.astype(float), cloud.sizes) / cloud.sizes
            survival = min(weights.sum() / max(cloud.weights.sum(), _TINY), 1.0)
        # The floor doubles each second: a new group must grow or go.
        floor = np.minimum(cloud.floor * 2 ** min(dt, 1.0), _HIGHEST_FLOOR)
        self.cloud = Cloud(states, weights, cloud.sizes, presence, floor, cloud.labels)
        if len(self.counts):
            self.counts = cphd.thin(self.counts, survival)

    def update(self, look: Look) -> Correction:
        prior, scan = self.cloud, look.scan
        birth_density = self._births.density(look, self._rng)
        clutter = look.sensor.clutter_intensity(scan.bearings is not None)
        evidence = 1.0 if scan.evidence is None else np.maximum(scan.evidence, 1e-9)
        background = birth_density + clutter / evidence
        view = look.view(prior.states[:2])
        bearings = None if scan.bearings is None else scan.bearings[None]
        likelihood = Likelihood(view, prior.sizes, scan.ranges[None], bearings, background[None])
        update = self._rule(
            Weights(prior.weights[None], prior.sizes, self.counts[None]), likelihood
        )

        weights, self.counts = update.posterior.particles[0], update.posterior.counts[0]
        masses = sum_groups(weights, prior.sizes)
        self.cloud = Cloud(prior.states, weights, prior.sizes, masses, prior.floor, prior.labels)
        noises = view.range_std[0, ::TILE]
        range_noise = float(noises.sum()) / max(len(noises), 1)
        return Correction(look, prior, likelihood, update, birth_density, range_noise)

    def regroup(self, correction: Correction) -> None:
        """Find the targets in a PHD's intensity. The LMB's groups are its tracks already."""
        if not (self.keeps_labels or self._as_published):
            prior, likelihood, look = correction.prior, correction.likelihood, correction.look
            self.cloud = clustering.regroup(with_presence(prior, self.cloud, likelihood, look))

    def resample(self, correction: Correction) -> None:
        settings, walls = self._settings, correction.look.terrain.walls
        room = int(_KNOWN_SHARE * settings.max_particles)
        cloud = self._as_one_group() if self._as_published else self._pruned(room // TILE)
        sizes = whole_tiles(self._wanted_particles(cloud), room)
        self.cloud = resample(
            cloud, sizes, self._rng, settings.roughening, correction.range_noise, walls
        )

    def peaks(self, correction: Correction) -> tuple[Peaks, Array]:
        """The targets to report, and the labels of their groups."""
        threshold = self._settings.threshold
        if self._as_published:
            prior, likelihood = correction.prior, correction.likelihood
            peaks = per_detection(prior, likelihood, correction.update, threshold)
            return peaks, np.zeros(len(peaks.existence), dtype=int)
        reported = self.cloud.select(self.cloud.presence > threshold)
        return group_peaks(reported), reported.labels

    def give_birth(self, correction: Correction) -> None:
        unexplained = correction.update.unexplained[0]
        masses = unexplained * correction.birth_density / correction.likelihood.background[0]
        room = self._settings.max_particles - len(self.cloud.weights)
        newborn = self._births.spawn(correction.look, unexplained, masses, room, self._rng)
        if newborn:
            self.cloud = self.cloud.joined(newborn)
        if len(self.counts):
            self.counts = cphd.add_births(self.counts, newborn.presence if newborn else masses[:0])

    def _pruned(self, most_groups: int) -> Cloud:
        cloud, masses = self.cloud, self.cloud.masses
        standing = np.maximum(cloud.presence, masses) * (masses > _TINY)
        alive = standing > cloud.floor
        if np.count_nonzero(alive) > most_groups:
            alive[np.argsort(-standing * alive)[most_groups:]] = False
        return cloud.select(alive)

    def _as_one_group(self) -> Cloud:
        cloud, mass = self.cloud, np.array([self.cloud.weights.sum()])
        if mass[0] <= _TINY:
            return Cloud.empty(len(cloud.states))
        size = np.array([len(cloud.weights)])
        return Cloud(cloud.states, cloud.weights, size, mass, cloud.floor[:1], cloud.labels[:1])

    def _wanted_particles(self, cloud: Cloud) -> Array:
        per_target = self._settings.particles_per_target
        if self._as_published:
            return per_target * np.maximum(np.rint(cloud.presence), 1)
        share = np.minimum(np.maximum(2 * cloud.presence, _LEAST_SHARE_OF_PARTICLES), 1.0)
        shrunk = _SHRINKAGE * np.minimum(cloud.sizes, self._settings.birth_particles) - TILE
        return share * np.maximum(shrunk, per_target)
