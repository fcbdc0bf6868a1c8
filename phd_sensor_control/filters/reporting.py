"""From the filters' peaks to estimates, with ids and with the doubt that no filter carries."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..models.geometry import Array
from ..models.motion import MotionModel
from ..models.scan import Scan
from .belief import Estimate
from .extraction import Peaks

_REMEMBERED_TAGS = 10_000


class Reporter:
    def __init__(self, motion: MotionModel, max_spread: float) -> None:
        self._motion, self._most_variance = motion, max_spread**2
        self._numbers = itertools.count()
        self._ids: dict[int, int] = {}
        self._tag_ids: dict[str, int] = {}

    @property
    def labels(self) -> dict[int, int]:
        return {number: label for label, number in self._ids.items()}

    def report(
        self, found: Sequence[tuple[str, Peaks, Array]], continuing: set[int], scan: Scan
    ) -> tuple[Estimate, ...]:
        """`found` has each tag, or "", with its peaks and the variance to add to each.

        Every false alarm uses up a label, so ids count only the tracks that get reported. A label
        that is not among the `continuing` loses its id, which no other target then takes.
        """
        self._ids = {label: number for label, number in self._ids.items() if label in continuing}
        if len(self._tag_ids) > _REMEMBERED_TAGS:
            self._tag_ids = {tag: self._tag_ids[tag] for tag, _, _ in found if tag in self._tag_ids}
        size, estimates = self._motion.dimension, []
        for tag, ((means, covariances), existence, labels), doubt in found:
            velocities = self._motion.velocity(means[:, :size].T).T
            is_located = covariances[:, 0, 0] + covariances[:, 1, 1] <= self._most_variance
            covariances = covariances[:, :size, :size].copy()
            covariances[:, :2, :2] += _pose_error(means, scan) + doubt[:, None, None] * np.eye(2)
            for k, label in enumerate(labels.tolist()):
                if not is_located[k]:
                    self._ids.pop(label if not tag else -1, None)
                    continue
                height = float(means[k, size]) if means.shape[1] > size else scan.height
                state = means[k, :size], covariances[k], velocities[k]
                estimates.append(
                    Estimate(self._id(tag, label), *state, float(existence[k]), height, tag)
                )
        return tuple(sorted(estimates, key=lambda estimate: estimate.id))

    def _id(self, tag: str, label: int) -> int:
        if tag:
            if tag not in self._tag_ids:
                self._tag_ids[tag] = next(self._numbers)
            return self._tag_ids[tag]
        if label not in self._ids:
            self._ids[label] = next(self._numbers)
        return self._ids[label]


def _pose_error(means: Array, scan: Scan) -> Array:
    """(K, 2, 2) The pose's error is shared by all recent scans, so none of it averages away."""
    error = scan.position_std**2 * np.eye(2)
    if scan.bearings is None or not scan.yaw_std:
        return error
    lever = np.column_stack([scan.pose.y - means[:, 1], means[:, 0] - scan.pose.x]) * scan.yaw_std
    return error + lever[:, :, None] * lever[:, None, :]
