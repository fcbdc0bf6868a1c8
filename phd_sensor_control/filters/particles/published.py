"""The filter as Ristic, Vo and Clark published it: one cloud, and an estimate a detection."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...models.geometry import TINY, Array
from ...models.motion import MotionModel
from ...settings.tracking import FilterSettings
from .. import teammates
from ..births import Births
from ..interface import Lifespans, Particles, Peaks
from ..look import Look
from ..outcome import Outcome
from ..random_sets.groups import TILE
from .cloud import Cloud
from .extraction import per_detection
from .filter import ParticleFilter
from .labelling import Labeller


class PublishedFilter(ParticleFilter):
    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(settings, motion, births, rng)
        self._labeller, self._peaks = Labeller(motion, births.new_labels), super().peaks(1.0)
        self._threshold = settings.threshold

    @property
    def continuing_labels(self) -> set[int]:
        return self._labeller.labels

    def update(self, look: Look) -> Outcome:
        prior = self._with_heights(look)
        births, likelihood = self._likelihood(view := self._view(look), look, 1.0)
        weights, fates = self._apply_update(likelihood, births, teammates.support(look).sum(axis=0))
        found, existence = per_detection(prior, likelihood, fates.known_target, self._threshold)
        max_spread = np.full(len(existence), Lifespans(*prior.lifespans).max_spread.max(initial=0))
        labels = self._labeller.label(found, look.scan.time)
        self._peaks, self.cloud = (
            Peaks(found, existence, labels, max_spread),
            replace(prior, weights=weights),
        )
        if weights.sum() > TINY:
            self.cloud = self.cloud.as_one_group()
        self._resample(look, view)
        return Outcome.without_tracks(look, fates.unexplained, fates.newborn)

    def peaks(self, threshold: float) -> Peaks:
        """They come from the update itself, so a new threshold holds from the next one on."""
        self._threshold = threshold
        return self._peaks

    def particles(self, limit: int, rng: np.random.Generator) -> Particles:
        """The one cloud is cut into a group for each estimate, of the particles nearest to it."""
        cloud, peaks = self.cloud, self._peaks
        states, sizes, labels = cloud.states, cloud.sizes, cloud.labels
        count = len(peaks.labels)
        if len(sizes) and 0 < count <= (tiles := sizes[0] // TILE):
            x, y = states[:2, None, : sizes[0]] - peaks.gaussians.mean.T[:2, :, None]
            nearest = (x * x + y * y).argmin(axis=0)
            order = np.append(nearest.argsort(kind="stable"), np.arange(sizes[0], sizes.sum()))
            # Each gets at least one tile.
            ends = np.bincount(nearest, minlength=count).cumsum() / sizes[0] * (tiles - count)
            own = TILE * (1 + np.diff(np.rint(ends).astype(np.intp), prepend=0))
            states = states.take(order, axis=1)
            sizes, labels = np.append(own, sizes[1:]), np.append(peaks.labels, labels[1:])
        return self._thinned(Particles(states, cloud.weights, sizes, labels), limit)

    def _reported_masses(self) -> Array:
        return self.cloud.masses

    def _wanted_particles(self, cloud: Cloud, look: Look) -> Array:
        return self._settings.particles_per_target * np.maximum(np.rint(cloud.masses), 1)
