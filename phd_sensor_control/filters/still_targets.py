"""Surveys each track, and gives the fits of those that stand still back to the particles."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import Array, Pose
from ..models.motion import LinearMotion
from .calibration import Calibration
from .cloud import Cloud, Conditions
from .correction import Correction
from .extraction import Peaks, group_peaks
from .kalman import Gaussian
from .look import Look
from .misfit import Misfit
from .survey import RECENT, Survey

_LEAST_STILL_SHARE = 0.3
"""Of the particles of a track whose detections a still target explains, so that it can win."""
_SURELY_STILL = 0.9
_LEAST_EXCESS = 3.0
"""Times the stated noise."""
_TRUSTED = 50
"""A track with this many detections teaches of the sensors even after it has ended."""
_LASTING_MEMORY = 5
"""Fits."""

Track = tuple[str, int]
"""A tag and 0, or "" and a group's label."""


class StillTargets:
    def __init__(self, motion: LinearMotion, rng: np.random.Generator) -> None:
        self._motion, self._rng = motion, rng
        self.calibration = Calibration()
        self.lasting_noise: dict[str, Array] = {}
        """For each sensor, the part of its range and bearing noise that lasts, in units of the
        stated noise. Tracks follow it, so it does not show in their innovations."""
        self._surveys: dict[Track, Survey] = {}
        self._estimates: dict[Track, Gaussian] = {}

    def renew(self, cloud: Cloud, step: Correction, tag: str, misfit: Misfit) -> Cloud:
        """The resampled cloud, with new particles for each track whose fit was due."""
        look, scan = step.look, step.look.scan
        if tag:
            made = [(int(cloud.labels[cloud.presence.argmax()]), 0)] if len(cloud.sizes) else []
        else:
            is_likely = step.association.probabilities > 0.5
            groups, detections = step.pairs.group[is_likely], step.pairs.detection[is_likely]
            made = list(zip(step.prior.labels[groups].tolist(), detections.tolist(), strict=True))
        source = self.calibration.index(scan.sensor, scan.robot, look.sensor)
        for label, detection in made:
            track, own = (tag, 0 if tag else label), cloud.labels == label
            if track not in self._surveys:
                self._surveys[track] = Survey()
            survey = self._surveys[track]
            now = Conditions(*cloud.conditions[:, own])
            # A smaller excess is the usual lasting error; leaving those out would bias the fit.
            blocked = now.blocked @ (now.excess > _LEAST_EXCESS * look.least_noise)
            survey.add(look, detection, source, float(blocked))
            if not ((cloud.presence[own] > 0.5).any() and survey.is_due(scan.time)):
                continue
            if (renewed := self._refit(track, cloud.select(own), look, misfit)) is not None:
                cloud = replace(cloud, states=cloud.states.copy())
                cloud.states[:, cloud.per_particle(own)] = renewed
        return cloud

    def place(self, peaks: Peaks, tag: str) -> tuple[Peaks, Array]:
        """The peaks with each still target as last fitted, and a mask of those targets.

        Between fits the particles take every reading as independent, and so grow too sure.
        """
        means, covariances = (part.copy() for part in peaks.gaussians)
        placed = np.zeros(len(means), dtype=bool)
        still = self._motion.still_share(means.T) > _SURELY_STILL
        for row, label in enumerate(peaks.labels.tolist()):
            fitted = self._estimates.get((tag, label))
            if fitted and still[row] and fitted.mean.shape[1] == means.shape[1]:
                means[row], covariances[row] = fitted.mean[0], fitted.covariance[0]
                placed[row] = True
            elif fitted:
                del self._estimates[tag, label]
        return peaks._replace(gaussians=Gaussian(means, covariances)), placed

    def keep_only(self, tracks: set[Track]) -> None:
        for track in sorted(self._surveys.keys() - tracks):
            self.calibration.retire(track, len(self._surveys.pop(track)) >= _TRUSTED)
            self._estimates.pop(track, None)

    def move(self, shift: Pose) -> None:
        self._estimates.clear()
        for survey in self._surveys.values():
            survey.move(shift)

    def _refit(self, track: Track, group: Cloud, look: Look, misfit: Misfit) -> Array | None:
        """The group's new states, if a still target explains its detections or nothing else can."""
        survey, motion = self._surveys[track], self._motion
        fit = survey.refit(look, self.calibration.without(track))
        is_still = survey.fits if motion.may_stand_still else survey.fits_exactly
        self.calibration.hear(track, fit.calibration if is_still else None)
        self._estimates.pop(track, None)
        if is_still and len(survey) >= _TRUSTED:
            known = self.lasting_noise.setdefault(look.scan.sensor, np.zeros(2))
            known += (survey.spread * np.sqrt(survey.lasting) - known) / _LASTING_MEMORY
        still = motion.still_share(group.states) > 0.5
        if motion.may_stand_still and motion.dimension == 2:
            misfit.count("moving", not is_still, 1)
        elif not is_still:
            return None
        elif len(survey) >= RECENT and still.mean() < _LEAST_STILL_SHARE:
            still |= self._rng.random(len(still)) < _LEAST_STILL_SHARE

        places = fit.draw(2 * len(still), self._rng)
        admitted = self._rng.permutation(np.flatnonzero(look.terrain.admits_births(places[:2])))
        if not len(admitted):
            return None
        places, fitted = places[:, np.resize(admitted, len(still))], np.zeros_like(group.states)
        fitted[:2], fitted[motion.dimension :] = places[:2], places[2]
        self._estimates[track] = estimate = group_peaks(replace(group, states=fitted)).gaussians
        # The point that is ranged lies off the target's centre by as much as it reads off.
        estimate.covariance[0, :2, :2] += survey.own_offset**2 * np.eye(2)
        return np.where(still, fitted, group.states)
