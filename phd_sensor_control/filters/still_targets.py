"""Feeds the survey with each track's detections, and gives its fits back to the particles."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import Array
from ..models.motion import LinearMotion
from .cloud import Cloud, Conditions
from .correction import Correction
from .extraction import Peaks, group_peaks
from .kalman import Gaussian
from .misfit import Misfit
from .survey import Survey

_LEAST_STILL_SHARE = 0.3
"""Of the particles of a track whose detections a still target explains, so that it can win."""
_ENOUGH_TO_JUDGE = 12
_SURELY_STILL = 0.9

Track = tuple[str, int]
"""A tag, or "" and a group's label."""


class StillTargets:
    def __init__(self, motion: LinearMotion, rng: np.random.Generator) -> None:
        self.survey, self._motion, self._rng = Survey(motion.may_stand_still), motion, rng
        self._estimates: dict[Track, Gaussian] = {}

    def renew(self, cloud: Cloud, step: Correction, tag: str, misfit: Misfit) -> Cloud:
        """The resampled cloud, with new particles for each track whose fit was due."""
        if tag:
            made = [(int(cloud.labels[cloud.presence.argmax()]), 0)] if len(cloud.sizes) else []
        else:
            groups, detections = np.nonzero(step.association.probabilities > 0.5)
            made = list(zip(step.prior.labels[groups].tolist(), detections.tolist(), strict=True))
        for label, detection in made:
            track = (tag, 0 if tag else label)
            own = cloud.labels == label
            blocked = float(Conditions(*cloud.conditions).blocked[own].sum())
            record = self.survey.add(track, step.look, detection, blocked)
            own &= cloud.presence > 0.5
            if not own.any() or (fit := self.survey.refit(record, step.look)) is None:
                continue
            self._estimates.pop(track, None)
            group = cloud.select(own)
            still = self._motion.still_share(group.states) > 0.5
            if self._motion.dimension == 2 and self._motion.may_stand_still:
                misfit.count("moving", not record.stands_still, 1)
            elif not record.stands_still:
                continue
            elif len(record.rows) >= _ENOUGH_TO_JUDGE and still.mean() < _LEAST_STILL_SHARE:
                still |= self._rng.random(len(still)) < _LEAST_STILL_SHARE
            places = fit.draw(2 * len(still), self._rng)
            places = places[:, step.look.terrain.admits_births(places[:2])]
            if not places.size:
                continue
            places = places[
                :, self._rng.permutation(max(places.shape[1], len(still))) % places.shape[1]
            ]
            fitted = np.zeros_like(group.states)
            fitted[:2] = places[:2, : len(still)]
            fitted[self._motion.dimension :] = places[2, : len(still)]
            states = cloud.states.copy()
            states[:, cloud.per_particle(own)] = np.where(still, fitted, group.states)
            cloud = replace(cloud, states=states)
            self._estimates[track] = estimate = group_peaks(replace(group, states=fitted)).gaussians
            # The point that is ranged lies off the target's centre by as much as it reads off.
            estimate.covariance[0, :2, :2] += record.own_offset**2 * np.eye(2)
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
                means[row], covariances[row], placed[row] = (
                    fitted.mean[0],
                    fitted.covariance[0],
                    True,
                )
            elif fitted:
                del self._estimates[tag, label]
        return peaks._replace(gaussians=Gaussian(means, covariances)), placed

    def keep_only(self, tracks: set[Track]) -> None:
        self.survey.keep_only(set(tracks))
        self._estimates = {track: e for track, e in self._estimates.items() if track in tracks}

    def forget_estimates(self) -> None:
        self._estimates.clear()
