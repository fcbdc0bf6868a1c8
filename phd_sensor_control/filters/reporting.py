"""From a filter's peaks to estimates, with ids and with the doubt that no filter carries."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..models.geometry import Array, identity
from ..models.motion import MotionModel
from ..models.scan import Scan
from .belief import Estimate
from .interface import Peaks
from .look import Look
from .tags import MOST_TAGS

_MOST_NAMES = 2 * MOST_TAGS
"""Whose ids are remembered, so that a tag which was given up comes back under its own."""


class Reporter:
    """Each false alarm uses up a label, so ids count only tags and the tracks that get reported."""

    def __init__(self, motion: MotionModel) -> None:
        self._motion, self._numbers = motion, itertools.count()
        self._ids: dict[int, int] = {}
        self._waiting_since: dict[int, float] = {}
        self._id_of_tag = lru_cache(_MOST_NAMES)(lambda _: next(self._numbers))

    def hand_over(self, new: Estimate, earlier: Estimate) -> Estimate:
        """A new track goes on under the label and the id of an earlier one."""
        del self._ids[new.label]
        self._ids[earlier.label] = earlier.id
        return replace(new, id=earlier.id, label=earlier.label)

    def untagged(
        self, peaks: Peaks, doubts: Array, continuing: set[int], look: Look
    ) -> list[Estimate]:
        """A label that is not `continuing`, or is spread too wide, loses its id for good.

        A new track gets its id once it has outlasted a burst of its sensor's false readings.
        """
        scan, burst = look.scan, look.sensor.kind.burst
        labels, is_located = peaks.labels.tolist(), _is_located(peaks)
        kept = continuing - set(itertools.compress(labels, ~is_located))
        self._ids = {label: number for label, number in self._ids.items() if label in kept}
        new = [k for k in itertools.compress(labels, is_located) if k not in self._ids]
        self._waiting_since = {k: self._waiting_since.get(k, scan.time) for k in new}
        for label, since in self._waiting_since.items():
            if not burst or scan.time >= since + burst:
                self._ids[label] = next(self._numbers)
        return self._named(peaks, doubts, [self._ids.get(label, -1) for label in labels], "", scan)

    def tagged(self, peaks: Peaks, doubts: Array, tag: str, look: Look) -> list[Estimate]:
        """Of a tag's one track, or none."""
        return self._named(peaks, doubts, [self._id_of_tag(tag)], tag, look.scan)

    def _named(
        self, peaks: Peaks, doubts: Array, ids: list[int], tag: str, scan: Scan
    ) -> list[Estimate]:
        """Of the peaks that are located well enough. `doubts` is added to each covariance."""
        (means, covariances), size = peaks.gaussians, self._motion.dimension
        states, covariances = means[:, :size], covariances[:, :size, :size].copy()
        covariances[:, :2, :2] += _pose_error(means, scan) + doubts
        heights = means[:, size].tolist() if means.shape[1] > size else [scan.height] * len(means)
        velocities, existence = self._motion.velocity(states.T).T, peaks.existence.tolist()
        return [
            Estimate(
                ids[k],
                states[k],
                covariances[k],
                velocities[k],
                existence[k],
                heights[k],
                tag,
                peaks.labels.item(k),
            )
            for k in _is_located(peaks).nonzero()[0].tolist()
            if ids[k] >= 0
        ]


def _is_located(peaks: Peaks) -> Array:
    covariances = peaks.gaussians.covariance
    return covariances[:, 0, 0] + covariances[:, 1, 1] <= peaks.max_spread**2


def _pose_error(means: Array, scan: Scan) -> Array:
    """(K, 2, 2) The pose's error is shared by all recent scans, so none of it averages away."""
    error = scan.position_std**2 * identity(2)
    if scan.bearings is None or not scan.yaw_std:
        return error
    lever = np.column_stack([scan.pose.y - means[:, 1], means[:, 0] - scan.pose.x]) * scan.yaw_std
    return error + lever[:, :, None] * lever[:, None, :]
