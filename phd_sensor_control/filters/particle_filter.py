"""The particle machinery that the PHD, CPHD and LMB filters share: all but the update rule."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import Array
from ..models.motion import MotionModel
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from . import clustering, cphd, lmb, phd
from .birth import Births, Look
from .cloud import Cloud
from .extraction import Peaks, group_peaks, per_detection
from .likelihood import TILE, Likelihood
from .presence import updated_presence
from .resampling import resample, whole_tiles
from .update import Update, UpdateRule, Weights, sum_groups

UPDATE_RULES: dict[str, UpdateRule] = {"phd": phd.update, "cphd": cphd.update, "lmb": lmb.update}

_WORTH_A_BIRTH = 0.02
"""A detection that known targets explain better than this gives no birth."""
_HIGHEST_FLOOR = 0.01
_FLOOR_AT_BIRTH = 0.02
"""Share of its first mass. The floor then doubles each second: a group must grow or go."""
_LEAST_SHARE_OF_PARTICLES = 0.3
_SHRINKAGE = 0.8
"""A new target keeps this share of its particles each scan, until it has the usual number."""
_TINY = 1e-200


class ParticleFilter:
    """Call `predict`, `update`, `regroup`, `resample` and `peaks`, in that order, for each scan."""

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
        self._newborn: Cloud | None = None
        self._labels_given = self._labels_before_scan = 0
        self._thickness = 0.0
        self._last_update: tuple[Cloud, Likelihood, Update, Look] | None = None
        self._detection_peaks: Peaks | None = None

    def predict(self, dt: float, terrain: Terrain) -> None:
        cloud, survival = self.cloud, self._settings.survival**dt
        states = self._motion.propagate(cloud.states, dt, self._rng)
        gone = terrain.confine(cloud.states, states, self._motion)
        weights, presence = cloud.weights * survival, cloud.presence * survival
        if gone is not None:
            weights *= ~gone
            presence *= 1 - sum_groups(gone.astype(float), cloud.sizes) / cloud.sizes
            survival = min(weights.sum() / max(cloud.weights.sum(), _TINY), 1.0)
        floor = np.minimum(cloud.floor * 2 ** min(dt, 1.0), _HIGHEST_FLOOR)
        self.cloud = Cloud(states, weights, cloud.sizes, presence, floor, cloud.labels)
        if len(self.counts):
            self.counts = cphd.thin(self.counts, survival)

    def update(self, look: Look) -> None:
        cloud, scan = self.cloud, look.scan
        birth_density = self._births.density(look, self._rng)
        background = birth_density + look.sensor.settings.clutter / look.volume
        view = look.view(cloud.states[:2])
        bearings = None if scan.bearings is None else scan.bearings[None]
        likelihood = Likelihood(view, cloud.sizes, scan.ranges[None], bearings, background[None])
        result = self._rule(
            Weights(cloud.weights[None], cloud.sizes, self.counts[None]), likelihood
        )
        if len(cloud.sizes):
            self._thickness = float(view.range_std[0, ::TILE].mean())
        self._last_update = (cloud, likelihood, result, look)
        self.cloud = replace(cloud, weights=result.posterior.particles[0])
        self.cloud.presence = self.cloud.masses()

        unexplained = result.unexplained[0]
        newborn_mass = unexplained * birth_density / background
        self._labels_before_scan = self._labels_given
        self._newborn = self._give_birth(look, unexplained > _WORTH_A_BIRTH, newborn_mass)
        if len(self.counts):
            self.counts = cphd.add_births(result.posterior.counts[0], newborn_mass)

    def regroup(self) -> None:
        """Find the targets in a PHD's intensity. The LMB's groups are its tracks already."""
        last_update, self._last_update = self._last_update, None
        if self.keeps_labels or last_update is None:
            return
        prior, likelihood, result, look = last_update
        if self._as_published:
            threshold = self._settings.threshold
            self._detection_peaks = per_detection(prior, likelihood, result, threshold)
        else:
            self.cloud.presence = updated_presence(prior, likelihood, look)
            self.cloud = clustering.regroup(self.cloud)

    def resample(self, terrain: Terrain) -> None:
        settings = self._settings
        newborn, self._newborn = self._newborn, None
        room = settings.max_particles - (len(newborn.weights) if newborn else 0)
        cloud = self._as_one_group() if self._as_published else self._pruned(room // TILE)
        sizes = whole_tiles(self._wanted_particles(cloud), room)
        cloud = resample(
            cloud, sizes, self._rng, settings.roughening, self._thickness, terrain.walls
        )
        self.cloud = cloud.joined(newborn) if newborn else cloud

    def peaks(self) -> tuple[Peaks, Array]:
        """The targets to report, and the labels of their groups. Newborn ones wait a scan."""
        if self._detection_peaks:
            return self._detection_peaks, np.zeros(len(self._detection_peaks.existence), dtype=int)
        cloud = self.cloud
        reported = cloud.select(
            (cloud.presence > self._settings.threshold) & (cloud.labels < self._labels_before_scan)
        )
        return group_peaks(reported), reported.labels

    def _give_birth(self, look: Look, chosen: Array, masses: Array) -> Cloud | None:
        settings, count = self._settings, int(np.count_nonzero(chosen))
        if not count:
            return None
        room = settings.max_particles // 2
        if count > room // TILE:
            count = room // TILE
            chosen = np.sort(np.argsort(-masses * chosen)[:count])
        sizes = whole_tiles(np.full(count, settings.birth_particles), room)
        positions, weights = self._births.positions(look, chosen, int(sizes[0]), self._rng)
        masses, totals = masses[chosen], weights.sum(axis=1)
        weights *= (masses / np.maximum(totals, _TINY))[:, None]
        labels = self._labels_given + np.arange(count)
        self._labels_given += count
        floor = np.minimum(masses * _FLOOR_AT_BIRTH, _HIGHEST_FLOOR)
        drawn = np.full(count, weights.shape[1])
        rings = Cloud(positions.reshape(2, -1), weights.ravel(), drawn, masses, floor, labels)
        # A ring that lies wholly outside the area was clutter.
        rings = rings.select(totals > _TINY)
        newborn = resample(rings, sizes[: len(rings.sizes)], self._rng)
        newborn.states = self._motion.new_states(newborn.states, self._rng)
        return newborn

    def _pruned(self, most_groups: int) -> Cloud:
        cloud, masses = self.cloud, self.cloud.masses()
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
        share = np.clip(2 * cloud.presence, _LEAST_SHARE_OF_PARTICLES, 1.0)
        shrunk = _SHRINKAGE * np.minimum(cloud.sizes, self._settings.birth_particles)
        return np.maximum(per_target * share, (shrunk - TILE) * share)
