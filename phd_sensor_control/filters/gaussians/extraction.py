"""From a track's Gaussians to one estimate."""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ..kalman import Gaussian
from ..random_sets.groups import first_of_each, owners_of, sum_groups
from .tracks import Gaussians

_REMOTE = 0.05
"""A 95% ellipse leaves this much of a track out, so its lightest Gaussians do not widen it."""
_KERNEL_SHARE = 0.2
"""Kernel width, as a share of the track's spread."""
_PROBES = 6
"""Of a track's heaviest Gaussians, which are tried as its estimate."""
_PREFERENCES = np.array([1.8, 1.3, *[1.0] * _PROBES])
"""For the mean, and for the last estimate, which would else hop about a ring at every scan."""


def track_peaks(gaussians: Gaussians, sizes: Array, before: Array | None) -> Gaussian:
    """One estimate for each track, where its density is high.

    That is the mean for a blob. The mean of a ring, or of a target and its mirror image, lies where
    no target is, so there the densest of a few places is taken. The covariance is the
    whole track's about that point, so an unresolved ring has an ellipse that covers the ring.
    `before` (K,) is where each was last reported, as x + iy. With none, the mean is always taken,
    which suits readings that are too vague to make a ring.
    """
    owners = owners_of(sizes)
    shares = gaussians.weights / np.bincount(owners, gaussians.weights)[owners]
    order = np.lexsort([shares, owners])
    shares[order] *= shares[order].cumsum() - owners > _REMOTE
    totals, means, covariances, _ = Gaussians(shares, *gaussians[1:]).pooled(owners)
    own, whole = (part[:, 0, 0] + part[:, 1, 1] for part in (gaussians.covariances, covariances))
    # A track is a blob if its Gaussians are wider than they are apart.
    if before is None or (2 * np.bincount(owners, shares * own) >= totals * whole).all():
        return Gaussian(means, covariances)
    widths = _KERNEL_SHARE**2 * whole[owners] + own / 2 + 1e-12
    places = gaussians.means[:, :2] @ [1, 1j]

    ranks = np.maximum(sizes - 1 - np.arange(_PROBES)[:, None], 0)
    probes = np.vstack(
        [means[:, :2] @ [1, 1j], before, places[order[first_of_each(sizes) + ranks]]]
    )
    kernels = np.exp(-0.5 * np.abs(probes[:, owners] - places) ** 2 / widths) * (shares / widths)
    densities = sum_groups(kernels, sizes)
    best = (densities * _PREFERENCES[:, None]).argmax(axis=0)
    if not best.any():
        return Gaussian(means, covariances)
    near = sum_groups(gaussians.means.T * kernels[best[owners], np.arange(len(owners))], sizes)
    shifts = ((near / densities[best, np.arange(len(sizes))]).T - means) * (best > 0)[:, None]
    return Gaussian(means + shifts, covariances + shifts[:, :, None] * shifts[:, None])
