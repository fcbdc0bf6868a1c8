"""Stable ids for the anonymous estimates of the paper's filter.

A Kalman filter predicts each earlier estimate, and the new ones are matched to those within its
gate. A matched track takes the new estimate's mean and covariance as they are: the particle
filter has already used every scan, so a Kalman correction would count the evidence twice.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtri

from ...models.geometry import Array
from ...models.motion import MotionModel
from .. import kalman
from ..kalman import Gaussian

_OUTSIDE_GATE = 1e-4
_FORBIDDEN = 1e9
_MEMORY = 10.0
"""Seconds for which a track with no estimate keeps its id."""


class Labeller:
    def __init__(self, motion: MotionModel, new_labels: Callable[[int], Array]) -> None:
        self._motion, self._new_labels, self._time = motion, new_labels, -np.inf
        size = motion.dimension
        self._gate = float(chdtri(size, _OUTSIDE_GATE))
        self._tracks = Gaussian(np.zeros((0, size)), np.zeros((0, size, size)))
        self._ids = np.zeros(0, dtype=int)
        self._unseen = np.zeros(0)

    @property
    def labels(self) -> set[int]:
        return set(self._ids.tolist())

    def label(self, estimates: Gaussian, time: float) -> Array:
        """The id of each estimate."""
        size = self._motion.dimension
        estimates = Gaussian(estimates.mean[:, :size], estimates.covariance[:, :size, :size])
        dt, self._time = min(max(time - self._time, 0.0), 2 * _MEMORY), max(time, self._time)
        tracks = kalman.predict(self._tracks, *self._motion.discretise(dt))
        old, new = self._match(tracks, estimates)
        ids = np.full(len(estimates.mean), -1)
        ids[new] = self._ids[old]
        fresh = np.flatnonzero(ids < 0)
        ids[fresh] = self._new_labels(len(fresh))

        coasting = self._unseen + dt <= _MEMORY
        coasting[old] = False
        self._tracks = Gaussian(
            np.concatenate([estimates.mean, tracks.mean[coasting]]),
            np.concatenate([estimates.covariance, tracks.covariance[coasting]]),
        )
        self._ids = np.concatenate([ids, self._ids[coasting]])
        self._unseen = np.concatenate([np.zeros(len(ids)), self._unseen[coasting] + dt])
        return ids

    def _match(self, tracks: Gaussian, estimates: Gaussian) -> tuple[Array, Array]:
        # A cheap test on position spares most pairs the matrix work.
        apart = ((tracks.mean[:, None, :2] - estimates.mean[:, :2]) ** 2).sum(axis=2)
        spread = _position_variance(tracks)[:, None] + _position_variance(estimates)
        old, new = np.nonzero(apart <= self._gate * spread)
        pooled = kalman.invertible(tracks.covariance[old] + estimates.covariance[new])
        distances = kalman.squared_distance(tracks.mean[old] - estimates.mean[new], pooled)
        # Of two tracks that fit alike, the one that was reported last goes on.
        fit = distances + np.linalg.slogdet(pooled)[1] + 2.0 * (self._unseen[old] > 0)
        costs = np.full(apart.shape, _FORBIDDEN)
        costs[old, new] = np.where(distances <= self._gate, fit, _FORBIDDEN)
        old, new = linear_sum_assignment(costs)
        allowed = costs[old, new] < _FORBIDDEN
        return old[allowed], new[allowed]


def _position_variance(gaussians: Gaussian) -> Array:
    return gaussians.covariance[:, 0, 0] + gaussians.covariance[:, 1, 1]
