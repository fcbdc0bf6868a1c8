"""From particles to estimates."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from .cloud import Cloud
from .kalman import Gaussian
from .likelihood import Likelihood
from .update import Update, sum_groups

_PROBES = 8
_KERNEL_SHARE = 0.2
"""Kernel width, as a share of the group's spread."""
_KERNEL_SAMPLE = 300
"""Particles of a group that are enough to judge its shape."""
_DENSE_ENOUGH = 0.55


class Peaks(NamedTuple):
    gaussians: Gaussian
    """Stacked: (K, D) and (K, D, D)."""
    existence: Array
    labels: Array


def group_peaks(cloud: Cloud) -> Peaks:
    """One estimate for each group of a resampled cloud, where its intensity is high.

    That is the mean for a blob. The mean of a ring, or of a target and its mirror image, lies
    where no target is; there the densest of a few probes is taken. The covariance is the whole
    group's about that point, so an unresolved ring has an ellipse that covers the ring.
    """
    means, covariances = cloud.gaussians()
    existence = np.minimum(cloud.presence, 1.0)
    if not len(means):
        return Peaks(Gaussian(means, covariances), existence, cloud.labels)
    width = _KERNEL_SHARE * np.sqrt(covariances[:, 0, 0] + covariances[:, 1, 1] + 1e-18)
    stride = max(s for s in (1, 2, 5, 10, 50) if s == 1 or s * _KERNEL_SAMPLE <= cloud.sizes.min())
    states, sizes = cloud.states[:, ::stride], cloud.sizes // stride
    offsets = states[:2] - means[:, :2].T.repeat(sizes, axis=1)
    scaled = (offsets * (np.sqrt(0.5) / width).repeat(sizes)).astype(np.float32)
    fractions = (np.arange(_PROBES + 1)[:, None] + 0.5) / _PROBES
    probes = scaled[:, (sizes.cumsum() - sizes * (1 - fractions % 1)).astype(np.intp)]
    probes[:, -1] = 0.0  # The last probe is the mean.
    x, y = probes.repeat(sizes, axis=2) - scaled[:, None, :]
    kernel = np.exp(-(x * x + y * y))
    density = sum_groups(kernel, sizes)

    hollow = density[-1] < _DENSE_ENOUGH * density.max(axis=0)
    if hollow.any():
        best = density.argmax(axis=0).repeat(sizes)
        near = kernel[best, np.arange(len(best))].astype(float)
        peaks = (sum_groups(states * near, sizes) / sum_groups(near, sizes)).T
        shifts = (peaks - means) * hollow[:, None]
        means, covariances = means + shifts, covariances + shifts[:, :, None] * shifts[:, None, :]
    return Peaks(Gaussian(means, covariances), existence, cloud.labels)


def per_detection(
    prior: Cloud, likelihood: Likelihood, update: Update, threshold: float
) -> tuple[Gaussian, Array]:
    """The paper's method: the mean and covariance of the mass that each detection claims."""
    claimed = 1 - update.unexplained[0]
    chosen = np.flatnonzero(claimed > threshold)
    dimension = len(prior.states)
    means, covariances = (
        np.empty((len(chosen), dimension)),
        np.empty((len(chosen), *[dimension] * 2)),
    )
    for row, detection in enumerate(chosen.tolist()):
        only_this = np.eye(1, len(claimed), detection)
        weights = likelihood.gain(only_this)[0] * prior.weights
        weights /= weights.sum()
        means[row] = prior.states @ weights
        offsets = prior.states - means[row, :, None]
        covariances[row] = (offsets * weights) @ offsets.T
    return Gaussian(means, covariances), claimed[chosen]
