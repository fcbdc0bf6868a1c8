"""The filters that `filter.type` and `filter.extraction` choose between, and the one for a tag."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import TINY, Array
from ..models.motion import MotionModel
from ..models.sensor import View
from ..models.terrain import Terrain
from ..settings.tracking import FilterSettings
from . import clustering, cphd
from .birth import Births
from .cloud import Cloud
from .correction import Correction
from .extraction import Peaks, group_peaks, per_detection
from .labelling import Labeller
from .look import Look
from .particle_filter import ParticleFilter
from .presence import associate_groups, with_least_mass, without_hidden_copies
from .random_sets import RANDOM_SETS
from .update import Association

_LOST_SHARE = 1e-4
"""The chance, at each reading, that a tag is nowhere near its particles."""


class PhdFilter(ParticleFilter):
    random_set = RANDOM_SETS["phd"]

    def regroup(self, step: Correction) -> None:
        cloud = with_least_mass(without_hidden_copies(self.cloud, step))
        self.cloud = clustering.regroup(cloud, self._births.new_labels)
        super().regroup(step)

    def _associate(self, step: Correction) -> tuple[Association, Array]:
        return associate_groups(step.prior, step.likelihood, step.look.sensor.most_returns > 1)


class CphdFilter(PhdFilter):
    random_set = RANDOM_SETS["cphd"]

    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(settings, motion, births, rng)
        self.counts = np.ones(1)

    def predict(self, dt: float, terrain: Terrain) -> None:
        before = max(self.cloud.weights.sum(), TINY)
        super().predict(dt, terrain)
        self.counts = cphd.thin(self.counts, min(self.cloud.weights.sum() / before, 1.0))

    def give_birth(self, step: Correction) -> None:
        known = len(self.cloud.sizes)
        super().give_birth(step)
        self.counts = cphd.add_births(self.counts, self.cloud.presence[known:])


class LmbFilter(ParticleFilter):
    random_set = RANDOM_SETS["lmb"]

    def regroup(self, step: Correction) -> None:
        self.cloud = clustering.pooled(self.cloud)
        super().regroup(step)

    def _associate(self, step: Correction) -> tuple[Association, Array]:
        assert step.update.association is not None
        return step.update.association, self.cloud.masses


class PublishedPhdFilter(PhdFilter):
    """As in the paper: one cloud of particles, and one estimate for each detection."""

    def __init__(
        self,
        settings: FilterSettings,
        motion: MotionModel,
        births: Births,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(settings, motion, births, rng)
        self._labeller = Labeller(motion)

    def regroup(self, step: Correction) -> None:
        if self.cloud.weights.sum() > TINY:
            self.cloud = self.cloud.as_one_group()

    def peaks(self, step: Correction | None) -> Peaks:
        assert step is not None
        gaussians, existence = per_detection(
            step.prior, step.likelihood, step.update, self._settings.threshold
        )
        return Peaks(gaussians, existence, self._labeller.label(gaussians, step.look.scan.time))

    def continuing_labels(self) -> set[int]:
        return self._labeller.ids

    def _wanted_particles(self, cloud: Cloud, look: Look) -> Array:
        return self._settings.particles_per_target * np.maximum(np.rint(cloud.masses), 1)


class PublishedCphdFilter(PublishedPhdFilter, CphdFilter):
    random_set = RANDOM_SETS["cphd"]


class TagFilter(ParticleFilter):
    """One target that names itself in each of its detections, and is never missed.

    Its groups are rival hypotheses of where it is. With one detection, no clutter and pD = 1, the
    PHD update is Bayes' rule for them.
    """

    random_set = RANDOM_SETS["phd"]
    _wild_share = 0.01

    def peaks(self, step: Correction | None) -> Peaks:
        cloud = self.cloud
        if cloud.presence.sum() <= self._settings.threshold:
            return super().peaks(step)
        leading = group_peaks(cloud.select(np.arange(len(cloud.sizes)) == cloud.presence.argmax()))
        # The rivals widen the ellipse, by their share.
        offsets = cloud.states - leading.gaussians.mean.T
        covariance = (offsets * (cloud.weights / cloud.weights.sum())) @ offsets.T
        gaussians = leading.gaussians._replace(covariance=covariance[None])
        return Peaks(
            gaussians, np.minimum(cloud.presence.sum(keepdims=True), 1.0), np.zeros(1, int)
        )

    def regroup(self, step: Correction) -> None:
        """Its hypotheses may overlap."""

    def _associate(self, step: Correction) -> tuple[Association, Array]:
        support, masses = step.likelihood.support(step.prior.shares[None]), self.cloud.masses
        available = np.full_like(support, 1 / _LOST_SHARE)
        return Association(masses[step.pairs.group], support, available), masses

    def _background(self, look: Look) -> tuple[Array, Array]:
        lost = np.array([_LOST_SHARE / look.volume])
        return lost, lost

    def _view(self, look: Look) -> View:
        view = super()._view(look)
        return replace(view, detection=np.ones_like(view.detection))

    def _detection(self, step: Correction) -> Array:
        return step.view.detection


def filter_class(settings: FilterSettings) -> type[ParticleFilter]:
    if settings.type == "lmb":
        return LmbFilter
    if settings.extraction == "paper":
        return PublishedPhdFilter if settings.type == "phd" else PublishedCphdFilter
    return PhdFilter if settings.type == "phd" else CphdFilter
