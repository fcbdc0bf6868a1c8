"""The Rényi divergence that the scans along each arc gather about moving targets.

Dozens of scans would leave one particle of a target with all its weight. So a Kalman covariance is
carried along each arc instead, for a few of the courses that each target may take. The divergence
between the Gaussians with and without those scans has a closed form, and so has its mean over all
the scans that may come.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...models.geometry import Array, compose, wrap_angle
from ..forecast_model import ForecastModel
from .futures import COURSES, Futures

_HYPOTHESES = 4
"""Courses of each target about which its readings are taken to be linear."""
_NUDGE = 0.02  # m over which the slope of a reading is taken


def gathered(
    looks: Array, futures: Futures, model: ForecastModel, alpha: float, precision: float
) -> tuple[Array, Array]:
    """For looks (C, L, 3): each target's divergence, and its chance of being in view.

    Both are (C, targets), as means over the looks. The beliefs are compared as if blurred by
    `precision`, so that to know a place better than that earns little.
    """
    count, targets = len(looks), len(futures.masses)
    transition = model.motion.discretise(futures.step)[0]
    chosen = np.arange(_HYPOTHESES) * (COURSES // _HYPOTHESES) + COURSES // (2 * _HYPOTHESES)
    states = futures.states[..., chosen].reshape(len(transition), -1)
    noise = model.noises(states, futures.step)[:, :, None]
    # Covariances are (D, D, arcs, hypotheses): with the scans along each arc, and with none.
    offsets = futures.states - futures.states.mean(axis=2, keepdims=True)
    spreads = np.einsum("akn,bkn->abk", offsets, offsets) / COURSES
    unseen = spreads.repeat(_HYPOTHESES, axis=2)[:, :, None]
    seen, blur = unseen.repeat(count, axis=2), precision**2 * np.eye(2)[..., None, None]
    totals = np.zeros((2, count, targets * _HYPOTHESES))
    for poses in looks.swapaxes(0, 1):
        before, states = states, transition @ states
        model.terrain.confine(before, states, model.motion)
        unseen, seen = (_predicted(spread, transition) + noise for spread in (unseen, seen))
        in_view = np.zeros(totals.shape[1:], dtype=bool)
        for slopes, scans in _readings(poses, states[:2], model):
            shared = seen[:, 0] * slopes[0] + seen[:, 1] * slopes[1]
            weight = scans * (futures.step / model.scan_period)
            gain = weight / (1 + weight * (shared[0] * slopes[0] + shared[1] * slopes[1]))
            seen -= shared[:, None] * (shared * gain)
            in_view |= scans > 0
        totals += [divergence(seen[:2, :2] + blur, unseen[:2, :2] + blur, alpha), in_view]
    divergences, in_views = totals.reshape(2, count, targets, -1).mean(axis=3) / looks.shape[1]
    return divergences, in_views


def divergence(after: Array, before: Array, alpha: float) -> Array:
    """Of a Gaussian posterior from its prior, as a mean over the scans that may come.

    Both are given by their covariances (2, 2, ...). The mean shifts by as much as they differ.
    """
    narrowing = np.log(_determinant(before) / _determinant(after)) / 2
    if alpha == 1:
        return narrowing
    mixed, shift = alpha * before + (1 - alpha) * after, before - after
    trace = mixed[0, 0] * shift[1, 1] + mixed[1, 1] * shift[0, 0] - 2 * mixed[0, 1] * shift[0, 1]
    of_mixed = np.log(_determinant(mixed) / _determinant(before)) / (1 - alpha)
    return narrowing + (of_mixed + alpha * trace / _determinant(mixed)) / 2


def _determinant(matrices: Array) -> Array:
    return np.asarray(matrices[0, 0] * matrices[1, 1] - matrices[0, 1] ** 2)


def _predicted(covariances: Array, transition: Array) -> Array:
    """F P F' for covariances (D, D, ...)."""
    half = np.tensordot(transition, covariances, 1)
    return np.tensordot(transition, half.swapaxes(0, 1), 1)


def _readings(poses: Array, places: Array, model: ForecastModel) -> Iterator[tuple[Array, Array]]:
    """For each value that a scan reads, its slopes (2, C, N) in units of its noise, and its pD."""
    nudged = np.hstack([places, *(places + _NUDGE * axis[:, None] for axis in np.eye(2))])
    shape, walls = (len(poses), 3, places.shape[1]), model.terrain.walls
    for sensor, mount in model.payload:
        origins = compose(poses, mount)
        view = sensor.view(origins, nudged, None)
        own = slice(places.shape[1])
        chance = view.detection[:, own] * sensor.kind.answer_chance(model.scan_period)
        if walls and not sensor.settings.sees_through_walls:
            # The map's own lines of sight are cast all round each pose, which suits many points.
            rows, columns = chance.nonzero()
            chance[rows, columns] *= np.isinf(
                walls.first_hits(origins[rows, :2].T, places[:, columns])
            )
        ranges = view.range.reshape(shape).swapaxes(0, 1)
        yield (ranges[1:] - ranges[0]) / (_NUDGE * view.range_std[:, own]), chance
        if view.bearing is not None:
            bearings = view.bearing.reshape(shape).swapaxes(0, 1)
            yield wrap_angle(bearings[1:] - bearings[0]) / (_NUDGE * view.bearing_std), chance
