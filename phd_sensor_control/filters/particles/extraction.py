"""From particles to estimates."""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ..interface import Lifespans, Peaks
from ..kalman import Gaussian
from ..random_sets.groups import first_of_each, sum_groups
from ..random_sets.likelihood import Likelihood
from .cloud import Cloud

_PROBES = 8
_KERNEL_SHARE = 0.2
"""Kernel width, as a share of the group's spread."""
_KERNEL_SAMPLE = 300
"""Particles of a group that are enough to judge its shape."""
_LIKE_A_BLOB = 0.85
"""Of a Gaussian's density at its mean. A group with less there may be hollow."""
_LOPSIDED = 4.0
"""Kurtosis of the distance from the mean: 2 to 3 for a Gaussian, more with a faint second peak."""
_DENSE_ENOUGH = 0.55
"""Of the densest probe's density, for the mean to be the estimate."""


def group_peaks(cloud: Cloud) -> Peaks:
    """One estimate for each group of a resampled cloud, where its intensity is high.

    That is the mean for a blob. The mean of a ring, or of a target and its mirror image, lies
    where no target is; there the densest of a few probes is taken. The covariance is the whole
    group's about that point, so an unresolved ring has an ellipse that covers the ring.
    """
    means, covariances = cloud.gaussians()
    existence = np.minimum(cloud.presence, 1.0)
    xx, xy, yy = covariances[:, 0, 0], covariances[:, 0, 1], covariances[:, 1, 1]
    variances = _KERNEL_SHARE**2 * (xx + yy + 1e-18)
    offsets = cloud.states[:2] - cloud.per_particle(means[:, :2].T)
    scaled = offsets.astype(np.float32)
    scaled *= cloud.per_particle(np.sqrt(0.5 / variances).astype(np.float32))
    squared = scaled[0] ** 2 + scaled[1] ** 2
    at_mean = sum_groups(np.exp(-squared), cloud.sizes)
    if_gaussian = cloud.sizes * variances / np.sqrt((xx + variances) * (yy + variances) - xy * xy)
    # The count of particles near the mean is about Poisson, so few of them prove little.
    is_hollow = at_mean < _LIKE_A_BLOB * if_gaussian - np.sqrt(if_gaussian)
    second, fourth = sum_groups(squared, cloud.sizes), sum_groups(squared * squared, cloud.sizes)
    starts = first_of_each(cloud.sizes)
    for group in np.flatnonzero(is_hollow | (cloud.sizes * fourth > _LOPSIDED * second**2)):
        start, size = starts[group], cloud.sizes[group]
        own = slice(start, start + size, max(size // _KERNEL_SAMPLE, 1))
        near = _near_densest(scaled[:, own])
        if at_mean[group] / size < _DENSE_ENOUGH * near.mean():
            shift = cloud.states[:, own] @ near / near.sum() - means[group]
            means[group] += shift
            covariances[group] += np.outer(shift, shift)
    return Peaks(
        Gaussian(means, covariances),
        existence,
        cloud.labels,
        Lifespans(*cloud.lifespans).max_spread,
    )


def _near_densest(points: Array) -> Array:
    """(N,) The kernel's weights about the densest of a few of the points (2, N)."""
    probes = points[:, ((np.arange(_PROBES) + 0.5) * (points.shape[1] / _PROBES)).astype(np.intp)]
    x, y = probes[:, :, None] - points[:, None, :]
    kernel = np.exp(-(x * x + y * y))
    return kernel[kernel.sum(axis=1).argmax()].astype(float)


def per_detection(
    prior: Cloud, likelihood: Likelihood, claimed: Array, threshold: float
) -> tuple[Gaussian, Array]:
    """The paper's method: the mean and covariance of the mass that each detection claims."""
    chosen = np.flatnonzero(claimed > threshold)
    weights = likelihood.table(chosen) * prior.weights
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ prior.states.T
    covariances = np.empty((len(chosen), *[len(prior.states)] * 2))
    for row, own in enumerate(weights):
        offsets = prior.states - means[row, :, None]
        covariances[row] = (offsets * own) @ offsets.T
    return Gaussian(means, covariances), claimed[chosen]
