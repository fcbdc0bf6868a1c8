"""What a sensor should read of each Gaussian, by divided differences (Nørgaard et al., 2000).

The sensor's `view` is taken at a few points of each Gaussian. That gives the slope of a reading,
and the bend that a straight line misses, which counts as noise. So any sensor works, with no
Jacobian.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ...models.geometry import TAU, TINY, Array, identity, wrap_angle
from ..innovations import Expected, Innovations
from ..look import Look
from ..random_sets.groups import owners_of, places_within
from ..random_sets.weights import Pairs
from .errors import LookErrors
from .tracks import Gaussians

_STEP = math.sqrt(3)
"""Standard deviations from the mean to a point, which gives the points a Gaussian's kurtosis."""
_IN_PLANE = 5
"""The first points, which are the mean and its neighbours along x and y."""
_POINT_WEIGHTS = np.array([2, 1, 1, 1, 1]) / 6
_FRESH_BEND = 0.2
"""Of a bend, the share that counts. Most of it is the same in the next reading, so counting it all
as noise each time would throw readings away, and would favour the narrowest mode of motion."""
_GATE = 4.5  # standard deviations
_WIDEST = 1e9
_LEAST_VARIANCE = 1e-12  # m², for a place that is known exactly


class PredictedReadings(NamedTuple):
    """For N Gaussians with S states, read in Z ways (range, and perhaps bearing).

    The Gaussians are the last axis here, along which small matrices are worked out fastest.
    """

    expected: Expected
    axes: Array
    """(2 or 3, S, N) How the states change with one standard deviation along each axis of space."""
    detection: Array
    """(5, N) pD at its points in the plane."""
    bends: Array
    """(2, N) Along the axes in the plane, in units of the noise."""
    lean: Array | None
    """(N,) The error of bearing that goes with each unit of error in range."""
    stds: Array
    """(Z, N) Of the error in range, and of the error in bearing that is left."""
    gains: Array
    """(Z, S, N) How the states change with one standard deviation of each."""

    def pairs(self, look: Look, widening: float) -> Pairs:
        """Each Gaussian in view, with the detections near it. The scan's ranges are in order."""
        scan, found = look.scan, self.expected
        if scan.tags:
            every = np.arange(len(found.range))
            return Pairs(every, 0 * every, len(every), 1)
        widening = min(widening, _WIDEST)
        margin = _GATE * np.sqrt(found.range_variance + (widening * found.range_noise) ** 2)
        first = scan.ranges.searchsorted(found.range - margin)
        counts = (scan.ranges.searchsorted(found.range + margin) - first) * (found.in_view > 0)
        group = owners_of(counts)
        detection = first[group] + places_within(counts)
        if found.bearing is not None and found.bearing_variance is not None:
            assert scan.bearings is not None
            margin = _GATE * np.sqrt(
                found.bearing_variance + (widening * look.learned.bearing_noise) ** 2
            )
            is_near = (
                np.abs(wrap_angle(scan.bearings[detection] - found.bearing[group])) < margin[group]
            )
            group, detection = group[is_near], detection[is_near]
        return Pairs(group, detection, len(counts), len(scan.ranges))

    @property
    def on_an_edge(self) -> Array:
        """The indices of the Gaussians that are only partly in view."""
        return np.flatnonzero((self.expected.in_view > 0) & (self.detection.min(axis=0) == 0))

    def edge_moments(self, detected: Array) -> tuple[Array, Array]:
        """How its first and second moments along the axes change, if this share was detected.

        A target that was detected is in the part that is in view, and one that was missed is more
        likely in the rest. Each point stands for a small Gaussian, with half of the variance.
        """
        chances = np.array([self.detection, 1 - self.detection]) * _POINT_WEIGHTS[:, None] + TINY
        hit, miss = chances / chances.sum(axis=1, keepdims=True)
        points, shares = math.sqrt(0.5) * _stencil(2)[0].T, miss + detected * (hit - miss)
        return points @ shares, (points[:, None] * points) @ shares - identity(2)[:, :, None] / 2

    def residuals(self, pairs: Pairs, found: Innovations) -> tuple[Array, Array]:
        """Each pair's standard normal errors (Z, P), and their density as readings (P,)."""
        stds, errors = self.stds.take(pairs.group, axis=1), found.range
        if self.lean is not None:
            errors = np.array([errors, found.bearing - self.lean[pairs.group] * errors])
        errors = errors / stds
        return errors, (np.exp(errors * errors * -0.5) / (math.sqrt(TAU) * stds)).prod(axis=0)


@cache
def _stencil(axes: int) -> tuple[Array, Array]:
    """The points' offsets (points, axes), and what turns values there into slopes and bends."""
    offsets = _STEP * np.hstack([np.zeros((axes, 1)), np.kron(np.eye(axes), [1, -1])])
    bends = np.abs(offsets) / _STEP**3
    bends[:, 0] = -2 / _STEP**2
    return offsets.T.copy(), np.vstack([offsets / (2 * _STEP**2), bends])


def read(gaussians: Gaussians, place: Array, errors: LookErrors) -> PredictedReadings:
    """`place` says where x, y and z are in a state."""
    look, size = errors.look, 3 if errors.look.heights else 2
    # A reading depends on the place and on the sensor's errors.
    causes = np.concatenate([place[:size], errors.states])
    means = gaussians.means.T.take(causes, axis=0)
    columns = gaussians.covariances.take(causes, axis=1).transpose(1, 2, 0).copy()
    spread = np.sqrt(columns[0, 0] + columns[1, 1])
    axes, (offsets, differences) = _standardised(columns[:size], place), _stencil(size)
    points = offsets @ axes.take(place[:size], axis=1).transpose(1, 0, 2) + means[:size, None]
    values, noise, detection = _viewed(points, look)

    changes = differences @ values
    slopes, bends = changes[:, :size], changes[:, size:]
    bent = np.abs(bends[:, :2] / noise[:, None]).max(axis=0)
    bent *= math.sqrt(0.5) / look.learned.coarseness
    readings = values[:, 0] + bends.sum(axis=1) * (_FRESH_BEND / 2)
    of_errors, unexpected = errors.slopes(readings[0]), means[size:]
    if calibration := look.learned.calibration:
        # The errors of scale and offset come first, and the view has allowed for their means.
        unexpected[:2] -= calibration.mean[:, None]
        if not look.sensor.is_calibrated:
            # Its own scale may be far from the stated one, and it reads every step by that.
            slopes[0] *= 1 + unexpected[0] / look.learned.scale
    readings += (of_errors * unexpected).sum(axis=1)

    # A reading is a sum of causes times slopes. So its covariance with anything is the sum of the
    # slopes times the causes' covariances with that: first with the states, then with the axes,
    # and from those with the readings themselves.
    of_causes = np.concatenate([slopes, of_errors], axis=1)
    cross = np.einsum("zcn,csn->zsn", of_causes, columns)
    with_axes = slopes + np.einsum("zen,aen->zan", of_errors, axes.take(errors.states, axis=1))
    partners = [with_axes, cross.take(errors.states, axis=1), bends * (_FRESH_BEND**2 / 2)]
    covariance = np.einsum(
        "zcn,ycn->zyn", np.concatenate([of_causes, bends], axis=1), np.concatenate(partners, axis=1)
    )
    variances = covariance.diagonal().T
    left, lean = variances + noise * noise, None
    if len(readings) > 1:
        lean = covariance[0, 1] / left[0]
        left[1] -= lean * covariance[0, 1]
        cross[1] -= lean * cross[0]
    stds = np.sqrt(left)

    in_view = _POINT_WEIGHTS @ (detection > 0)
    # Its tails must not keep a target alive while its place is seen to be empty.
    chance = np.maximum(_POINT_WEIGHTS @ detection, detection[0])
    of_bearing = (readings[1], variances[1]) if len(readings) > 1 else ()
    expected = Expected(spread, in_view, chance, readings[0], noise[0], variances[0], *of_bearing)
    return PredictedReadings(expected, axes, detection, bent, lean, stds, cross / stds[:, None])


def _standardised(columns: Array, place: Array) -> Array:
    """In place, by Cholesky's elimination: from covariances with x, y and z (A, S, N) to axes."""
    for k, own in enumerate(place[: len(columns)].tolist()):
        column = columns[k]
        for earlier in range(k):
            column -= columns[earlier] * columns[earlier, own]
        column /= np.sqrt(np.abs(column[own]) + _LEAST_VARIANCE)
    return columns


def _viewed(points: Array, look: Look) -> tuple[Array, Array, Array]:
    """Of points (A, P, N): the readings (Z, P, N), their noise (Z, N), and pD (5, N)."""
    shape, points = points.shape[1:], points.reshape(len(points), -1)
    view = look.view(points[:2], points[-1])
    values, noise = view.range.reshape(1, *shape), view.range_std[:, : shape[1]]
    if view.bearing is not None and look.scan.bearings is not None:
        turns = view.bearing.reshape(shape)
        values = np.array([values[0], turns[0] + wrap_angle(turns - turns[0])])
        noise = np.array([noise[0], np.full(shape[1], view.bearing_std)])
    # A tag that has answered was within reach, whatever the model says.
    detection = np.ones(shape) if look.scan.tags else view.detection.reshape(shape)
    return values.astype(float), noise.astype(float), detection[:_IN_PLANE]
