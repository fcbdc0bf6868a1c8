"""The posterior of a target that stands still, from all its remembered detections at once.

Without process noise particles cannot recover from an early error, and resampling thins a ring to
an arc. So the posterior is worked out afresh. The prior is a sum of Gaussians round the ring of one
detection, in polar coordinates and at several heights. Each is fitted by Gauss-Newton under a
Student-t loss and weighted by its Laplace evidence, which keeps rings, mirror images and blobs
alike. The sensors' scale, offset and delay are fitted with it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...models.geometry import TAU, Array, wrap_angle
from ...models.heights import Heights
from ..kalman import Mixture
from .spike_and_slab import Choice, OffsetPrior

_SECTORS = 24
_LAYERS = 4
_OVERLAP = 0.6
"""Gaussians this wide, in their own spacing, sum to an even density."""
_LEVEL_STD = 0.05  # m
_FREEDOM = 4.0
"""Of the Student-t loss."""
_ITERATIONS = 7
_COARSE_ITERATIONS = 3
_COARSE_DETECTIONS = 30
"""The first iterations use about this many, which is enough to find the way."""
_LONGEST_DRIFT = 1e3  # s; keeps the normal equations well conditioned after a long silence
_HOPELESS = 12.0
"""Components whose log-posterior is this far below the best are given up."""
PLACE = 6
"""The unknowns are the radius, angle and height, the target's own range offset, its drift along x
and y, and then each sensor's error of scale, its offset and the delay of its stamps."""
ERRORS = 3
_OWN_OFFSET, _DRIFT = 3, [4, 5]


class Detections(NamedTuple):
    """(N,) each. Distances and their noise are in metres, under the stated calibration."""

    time: Array
    x: Array
    y: Array
    z: Array
    vx: Array
    vy: Array
    distance: Array
    noise: Array
    direction: Array
    """In the map frame."""
    direction_noise: Array
    """Infinite where no bearing is measured."""
    source: Array
    """Which three of the unknowns calibrates it."""
    spoilt: Array
    """The filter's probability that the path was blocked, or the reading wild."""


class Information(NamedTuple):
    """A Gaussian over the sensors' errors in information form, in which evidence adds."""

    matrix: Array
    vector: Array
    uncalibrated: float = 0.0
    """The evidence that the targets have large offsets of their own; see `OffsetPrior`."""

    def plus(self, other: Information, sign: float = 1.0) -> Information:
        matrix, vector = self.matrix + sign * other.matrix, self.vector + sign * other.vector
        return Information(matrix, vector, self.uncalibrated + sign * other.uncalibrated)


@dataclass(frozen=True)
class Fit:
    centre: Array
    weights: Array
    """(C,)"""
    means: Array
    """(C, unknowns)"""
    covariances: Array
    residuals: Array
    """(2, N) Of range and bearing under the best component, in units of their noise."""
    calibration: Information
    """What these detections alone say of the sensors."""
    drift_share: float
    """Of the residuals' variance, the share that a free drift would explain."""

    @property
    def only_place(self) -> Array | None:
        """(2,) Where the target is, if the rest of the ring is ruled out."""
        (radius, angle), is_alive = (
            self.means[self.weights.argmax(), :2],
            self.weights > math.exp(-_HOPELESS),
        )
        turns = (
            np.abs(wrap_angle(self.means[is_alive, 1] - angle))
            + 3 * self.covariances[is_alive, 1, 1] ** 0.5
        )
        if turns.max() > math.pi / _SECTORS:
            return None
        return self.centre + radius * np.array([math.cos(angle), math.sin(angle)])

    def places(self) -> Mixture:
        """Over x, y, z, and each source's errors of scale and offset for this target."""
        kept = self.weights > math.exp(-_HOPELESS) * self.weights.max()
        means, spread = self.means[kept], self.covariances[kept]
        (radius, angle), size = means[:, :2].T, means.shape[1]
        errors = [PLACE + k for k in range(size - PLACE) if k % ERRORS < 2]
        linear = np.eye(size)[[0, 1, 2, *errors]]
        linear[4::2, _OWN_OFFSET] = 1.0
        turn, cos, sin = np.tile(linear, (len(means), 1, 1)), np.cos(angle), np.sin(angle)
        turn[:, :2, :2] = np.array([[cos, -radius * sin], [sin, radius * cos]]).transpose(2, 0, 1)
        # An arc lies inside its tangent, by this much on average.
        sag = radius * np.minimum(spread[:, 1, 1], 1.0) / 2
        spread[:, 0, 0] += 2 * sag**2
        means = means @ linear.T
        means[:, :2] = self.centre + ((radius - sag) * np.array([cos, sin])).T
        return Mixture(self.weights[kept], means, turn @ spread @ turn.transpose(0, 2, 1))


def fit_still(
    seen: Detections,
    heights: Heights | None,
    own_stds: tuple[float, float, float],
    calibration: Information,
    worth: Array,
    near: Array | None = None,
) -> Fit:
    """`own_stds` are of a usual offset, a large one and the drift. `calibration` is of the sensors.

    `worth` (2,) is how much of an independent reading each range and each bearing is worth. If the
    target is known to be `near` a place, the rest of the ring is not tried.
    """
    anchor = _anchor(seen)
    centre = np.array([seen.x[anchor], seen.y[anchor]])
    starts, stds, log_weights = _prior(seen, anchor, heights, own_stds[::2])
    if near is not None:
        turns = np.abs(wrap_angle(starts[:, 1] - math.atan2(*(near - centre)[::-1])))
        kept = turns <= turns.min() + TAU / _SECTORS
        starts, stds, log_weights = starts[kept], stds[kept], log_weights[kept]
    size = PLACE + len(calibration.vector)
    precisions = np.zeros((len(starts), size, size))
    precisions[:, range(PLACE), range(PLACE)] = stds**-2
    precisions[:, PLACE:, PLACE:] = calibration.matrix
    errors = np.linalg.solve(calibration.matrix, calibration.vector)
    means = starts = np.hstack([starts, np.tile(errors, (len(starts), 1))])
    log_weights = log_weights - np.log(stds).sum(axis=1)

    offset_prior = OffsetPrior(*own_stds[:2], calibration.uncalibrated)
    precisions[:, _OWN_OFFSET, _OWN_OFFSET] = offset_prior.widest**-2
    choice = Choice(*np.zeros((len(Choice._fields), len(means))))
    for iteration in range(_ITERATIONS):
        stride = 1 if iteration > _COARSE_ITERATIONS else 1 + len(seen.time) // _COARSE_DETECTIONS
        used = Detections(*(column[::-stride][::-1] for column in seen))
        residuals, slopes = _linearise(means, used, centre)
        share = np.minimum(worth * stride, 1.0)[: residuals.shape[1] // len(used.time)]
        share = share.repeat(len(used.time))
        # Far from the answer every reading looks wild, so the loss starts as wide as the misfit.
        width = np.maximum(np.abs(residuals).mean(axis=1, keepdims=True), 1.0) ** 2
        freedom = _FREEDOM * (width if iteration < _COARSE_ITERATIONS else 1.0)
        weighted = slopes * (share * (1 + 1 / _FREEDOM) / (1 + residuals**2 / freedom))[:, None]
        matrices = weighted @ slopes.transpose(0, 2, 1)
        pulls = (weighted @ residuals[:, :, None])[:, :, 0]
        back = (precisions @ (starts - means)[:, :, None])[:, :, 0]
        costs = (_FREEDOM + 1) / 2 * np.log1p(residuals**2 / _FREEDOM) @ share
        costs += (back * (starts - means)).sum(axis=1) / 2 - log_weights + choice.cost
        if iteration == _ITERATIONS - 1:
            break
        means, choice = _step(means, matrices, precisions, pulls + back, offset_prior)
        if iteration >= _COARSE_ITERATIONS:
            kept = costs < costs.min() + _HOPELESS * (2 if stride > 1 else 1)
            means, starts, precisions = means[kept], starts[kept], precisions[kept]
            log_weights, choice = log_weights[kept], Choice(*(part[kept] for part in choice))

    costs += np.linalg.slogdet(matrices + precisions)[1] / 2
    # The prior is even over the plane, not over the radius.
    weights = np.exp(costs.min() - costs) * np.maximum(np.abs(means[:, 0]), seen.noise[anchor])
    weights, best = weights / weights.sum(), int(weights.argmax())
    joint, pull = matrices[best] + precisions[best], pulls[best]
    through = joint[PLACE:, :PLACE] @ np.linalg.inv(joint[:PLACE, :PLACE])
    matrix = matrices[best, PLACE:, PLACE:] - through @ joint[:PLACE, PLACE:]
    vector = pull[PLACE:] - through @ (pull + back[best])[:PLACE] + matrix @ means[best, PLACE:]
    freed, pull = joint.copy(), pull + back[best]
    freed[_DRIFT, _DRIFT], pull[_DRIFT] = matrices[best, _DRIFT, _DRIFT] + 1, pulls[best, _DRIFT]
    misfit = share @ (residuals[best] ** 2 / (1 + residuals[best] ** 2 / _FREEDOM))
    return Fit(
        centre,
        weights,
        means,
        _with_doubt(np.linalg.inv(matrices + precisions), choice.doubt),
        residuals[best].reshape(-1, len(seen.time)),
        Information(matrix, vector, offset_prior.testimony(weights @ choice.is_large)),
        float(pull @ np.linalg.solve(freed, pull) / ((1 + 1 / _FREEDOM) * misfit + 1e-9)),
    )


def densities(fits: Sequence[Fit], spreads: Array, seen: Detections) -> Array:
    """(K, N) Of each detection under each fit with its spread (K,), up to a common factor."""
    best = [fit.weights.argmax() for fit in fits]
    means = np.array([fit.means[k] for fit, k in zip(fits, best, strict=True)])
    covariances = np.array([fit.covariances[k] for fit, k in zip(fits, best, strict=True)])
    centres = np.transpose([fit.centre for fit in fits])[:, :, None]
    residuals, slopes = _linearise(means, seen, centres)
    variances = spreads[:, None] ** 2 + (slopes * (covariances @ slopes)).sum(axis=1)
    each = (1 + residuals**2 / (_FREEDOM * variances)) ** (-(_FREEDOM + 1) / 2) / np.sqrt(variances)
    return each.reshape(len(fits), -1, len(seen.time)).prod(axis=1)


def _step(
    means: Array, matrices: Array, precisions: Array, pulls: Array, prior: OffsetPrior
) -> tuple[Array, Choice]:
    """One of Gauss-Newton, which also puts the offset's prior that it suggests in `precisions`."""
    columns = np.zeros((*means.shape, 2))
    columns[:, :, 0], columns[:, _OWN_OFFSET, 1] = pulls, 1.0
    steps, with_offset = np.linalg.solve(matrices + precisions, columns).transpose(2, 0, 1)
    offset, variance = (means + steps)[:, _OWN_OFFSET], with_offset[:, _OWN_OFFSET]
    choice = prior.choose(offset, variance, precisions[:, _OWN_OFFSET, _OWN_OFFSET])
    precisions[:, _OWN_OFFSET, _OWN_OFFSET] = choice.precision
    return means + steps + with_offset * ((choice.mean - offset) / variance)[:, None], choice


def _with_doubt(covariances: Array, of_offset: Array) -> Array:
    """With this much more variance (C,) in the offset, and in all that goes with it."""
    slopes = covariances[:, _OWN_OFFSET] / covariances[:, _OWN_OFFSET, _OWN_OFFSET, None]
    return covariances + of_offset[:, None, None] * slopes[:, :, None] * slopes[:, None]


def _anchor(seen: Detections) -> int:
    """The middle one of the last few distances, which a wild reading is not."""
    recent = seen.distance[-5:]
    return len(seen.distance) - len(recent) + int(np.argsort(recent)[len(recent) // 2])


def _prior(
    seen: Detections, anchor: int, heights: Heights | None, own_stds: tuple[float, float]
) -> tuple[Array, Array, Array]:
    """Each component's means and standard deviations (C, PLACE), and its log-weight."""
    distance, level = float(seen.distance[anchor]), float(seen.z[anchor])
    layers = [(level, _LEVEL_STD, heights.level_share if heights else 1.0)]
    if heights:
        low, high = map(float, heights.span(level, np.array(distance)))
        count = _LAYERS if high > low else 1
        step, share = (high - low) / count, (1 - heights.level_share) / count
        layers += [
            (low + (k + 0.5) * step, max(_OVERLAP * step, 1e-3), share) for k in range(count)
        ]
    if math.isfinite(seen.direction_noise[anchor]):
        angles, angle_std = seen.direction[anchor, None], 1.0
    else:
        angles, angle_std = np.arange(_SECTORS) * (TAU / _SECTORS), _OVERLAP * TAU / _SECTORS
    layer = np.array([row for row in layers if row[2]]).repeat(len(angles), axis=0)
    radii = np.sqrt(np.maximum(distance**2 - (layer[:, 0] - level) ** 2, seen.noise[anchor] ** 2))
    means, stds = np.zeros((2, len(layer), PLACE))
    means[:, :3] = np.column_stack([radii, np.resize(angles, len(layer)), layer[:, 0]])
    stds[:] = distance + 10 * seen.noise[anchor], angle_std, 0.0, *own_stds, own_stds[1]
    stds[:, 2] = layer[:, 1]
    return means, stds, np.log(layer[:, 2])


def _linearise(means: Array, seen: Detections, centre: Array) -> tuple[Array, Array]:
    """Residuals (C, R) and their slopes (C, unknowns, R): N ranges, then any N bearings."""
    radius, angle, height, own_offset, vx, vy = means[:, :PLACE].T[:, :, None]
    cos, sin = np.cos(angle), np.sin(angle)
    since = np.maximum(seen.time - seen.time[-1], -_LONGEST_DRIFT)
    x = radius * cos + vx * since + (centre[0] - seen.x)
    y = radius * sin + vy * since + (centre[1] - seen.y)
    z = height - seen.z
    flat = np.maximum(x * x + y * y, 1e-6)
    distance = np.sqrt(flat + z * z)
    along, across = x * cos + y * sin, y * cos - x * sin
    source = (seen.source == np.arange((means.shape[1] - PLACE) // ERRORS)[:, None]).astype(float)
    scale, offset, delay = (means[:, PLACE + k :: ERRORS] @ source for k in range(ERRORS))
    scale, closing = 1 + scale, (x * seen.vx + y * seen.vy) / distance
    predicted = scale * distance + offset + own_offset + delay * closing
    residuals = (seen.distance - predicted) / seen.noise
    slopes = np.empty((*means.shape, len(seen.time)))
    gain = scale / (distance * seen.noise)
    slopes[:, 0], slopes[:, 1], slopes[:, 2] = along * gain, radius * across * gain, z * gain
    slopes[:, 3], slopes[:, 4], slopes[:, 5] = 1 / seen.noise, x * gain * since, y * gain * since
    slopes[:, PLACE::ERRORS] = distance[:, None] * (source / seen.noise)
    slopes[:, PLACE + 1 :: ERRORS] = source / seen.noise
    slopes[:, PLACE + 2 :: ERRORS] = closing[:, None] * (source / seen.noise)
    if not np.isfinite(seen.direction_noise).any():
        return residuals, slopes
    turns = wrap_angle(seen.direction - np.arctan2(y, x)) / seen.direction_noise
    turning, gain = np.zeros_like(slopes), 1 / (flat * seen.direction_noise)
    turning[:, 0], turning[:, 1] = -across * gain, radius * along * gain
    turning[:, 4], turning[:, 5] = -y * gain * since, x * gain * since
    return np.hstack([residuals, turns]), np.concatenate([slopes, turning], axis=2)
