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
from ..kalman import invertible
from ..look import Look
from ..outcome import Expected, Innovations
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


class PredictedReadings(NamedTuple):
    """For N Gaussians with S states, read in Z ways (range, and perhaps bearing)."""

    expected: Expected
    axes: Array
    """(N, S, 2 or 3) How the states change with one standard deviation along each axis of space."""
    detection: Array
    """(N, 5) pD at its points in the plane."""
    bends: Array
    """(N, 2) Along the axes in the plane, in units of the noise."""
    whitening: Array
    """(N, Z, Z) Turns an innovation into standard normal errors."""
    gains: Array
    """(N, S, Z) How the states change with each such error."""

    def pairs(self, look: Look, widening: float) -> Pairs:
        """Each Gaussian in view, with the detections near it. The scan's ranges are in order."""
        scan, found = look.scan, self.expected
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
        return np.flatnonzero((self.expected.in_view > 0) & (self.detection.min(axis=1) == 0))

    def edge_moments(self, detected: Array) -> tuple[Array, Array]:
        """How its first and second moments along the axes change, if this share was detected.

        A target that was detected is in the part that is in view, and one that was missed is more
        likely in the rest. Each point stands for a small Gaussian, with half of the variance.
        """
        chances = np.array([self.detection, 1 - self.detection]) * _POINT_WEIGHTS + TINY
        hit, miss = chances / chances.sum(axis=2, keepdims=True)
        points = math.sqrt(0.5) * _stencil(2)[0]
        weighted = (miss + detected[:, None] * (hit - miss))[:, None] * points
        return weighted.sum(axis=2, keepdims=True), weighted @ points.T - np.eye(2) / 2

    def residuals(self, pairs: Pairs, found: Innovations) -> tuple[Array, Array]:
        """Each pair's standard normal errors (P, Z), and their density as readings (P,)."""
        offsets = np.array([found.range] if found.bearing is None else [found.range, found.bearing])
        whitening = self.whitening.take(pairs.group, axis=0)
        errors = (whitening @ offsets.T[:, :, None])[:, :, 0]
        densities = np.exp(errors * errors * -0.5) * whitening.diagonal(axis1=1, axis2=2)
        return errors, densities.prod(axis=1) * TAU ** (-len(offsets) / 2)


@cache
def _stencil(axes: int) -> tuple[Array, Array]:
    """The points' offsets (axes, points), and what turns values there into slopes and bends."""
    offsets = _STEP * np.hstack([np.zeros((axes, 1)), np.kron(np.eye(axes), [1, -1])])
    bends = np.abs(offsets) / _STEP**3
    bends[:, 0] = -2 / _STEP**2
    return offsets, np.vstack([offsets / (2 * _STEP**2), bends]).T


def read(gaussians: Gaussians, place: Array, errors: LookErrors) -> PredictedReadings:
    """`place` says where x, y and z are in a state."""
    look = errors.look
    count, used = len(gaussians.weights), place[: 3 if look.heights else 2]
    with_place = gaussians.covariances.take(used, axis=2)
    root = np.linalg.cholesky(invertible(with_place.take(used, axis=1)))
    offsets, differences = _stencil(len(used))
    points = root @ offsets + gaussians.means.take(used, axis=1)[:, :, None]
    points, shape = points.transpose(1, 0, 2).reshape(len(used), -1), (count, offsets.shape[1])
    view = look.view(points[:2], points[-1])

    has_bearing = view.bearing is not None and look.scan.bearings is not None
    values, noise = np.empty((count, 1 + has_bearing, shape[1])), np.empty((count, 1 + has_bearing))
    values[:, 0], noise[:, 0] = view.range.reshape(shape), view.range_std[0, :: shape[1]]
    if has_bearing and view.bearing is not None:
        turns = view.bearing.reshape(shape)
        values[:, 1], noise[:, 1] = (
            turns[:, :1] + wrap_angle(turns - turns[:, :1]),
            view.bearing_std,
        )
    changes = values @ differences
    bends, unroot = changes[:, :, len(used) :], np.linalg.inv(root)
    bent = np.abs(bends[:, :, :2] / noise[:, :, None]).max(axis=1)
    bent *= math.sqrt(0.5) / look.learned.coarseness
    bends = bends * _FRESH_BEND
    means = values[:, :, 0] + bends.sum(axis=2) / 2
    slopes = np.zeros((*noise.shape, gaussians.means.shape[1]))
    slopes[:, :, used] = changes[:, :, : len(used)] @ unroot
    if len(errors.states):
        slopes[:, :, errors.states] = of_errors = errors.slopes(means[:, 0])
        unexpected = gaussians.means.take(errors.states, axis=1) - errors.expected()
        if look.learned.calibration and not look.sensor.is_calibrated:
            # Its own scale may be far from the stated one, and it reads every step by that.
            slopes[:, 0, used] *= 1 + unexpected[:, :1] / look.learned.scale
        means += (of_errors @ unexpected[:, :, None])[:, :, 0]
    cross = gaussians.covariances @ slopes.transpose(0, 2, 1)
    spread = slopes @ cross + bends @ bends.transpose(0, 2, 1) / 2
    variances = spread.diagonal(axis1=1, axis2=2)
    total = spread + noise[:, :, None] ** 2 * identity(1 + has_bearing)
    whitening = np.linalg.inv(np.linalg.cholesky(invertible(total))) if has_bearing else total**-0.5

    detection = (
        np.ones((count, _IN_PLANE))
        if look.scan.tags
        else view.detection.reshape(shape)[:, :_IN_PLANE]
    )
    expected = Expected(
        np.sqrt(with_place[:, 0, 0] + with_place[:, 1, 1]),
        (detection > 0) @ _POINT_WEIGHTS,
        # Its tails must not keep a target alive while its place is seen to be empty.
        np.maximum(detection @ _POINT_WEIGHTS, detection[:, 0]),
        means[:, 0],
        noise[:, 0],
        variances[:, 0],
        *((means[:, 1], variances[:, 1]) if has_bearing else ()),
    )
    axes, gains = with_place @ unroot.transpose(0, 2, 1), cross @ whitening.transpose(0, 2, 1)
    return PredictedReadings(expected, axes, detection, bent, whitening, gains)
