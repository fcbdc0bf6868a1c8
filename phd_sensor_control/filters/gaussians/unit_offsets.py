"""Whether a radio's anchors or antennas have been calibrated, or each has an offset of its own.

Offsets that are free soak up whatever else the model misses, and pull a well-calibrated tag off its
place. Offsets that are held are confidently wrong where the anchors are not calibrated. So each
piece of a tag's track is carried under both beliefs, and the readings decide.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import TINY, Array
from .tracks import OFFSET_STD, Gaussians

_STDS = np.array([0.1, 1.0])
"""Of an offset, in units of the stated noise: if calibrated, and if not."""
_OF_A_RECEIVER = 0.7
_PRIOR = np.array([0.8, 0.2])
_HANDICAP = 0.985
"""On each reading under free offsets, which fit any real data a little better."""
_LEAST_SHARE = 1e-20
"""Of either belief, so that a few hundred readings can bring it back."""


def variances(gaussians: Gaussians) -> Array:
    """(N,) Of a new unit's offset. It is 0 in a Gaussian that has not been forked yet."""
    return gaussians.conditions[:, OFFSET_STD] ** 2


def are_free(gaussians: Gaussians) -> Array:
    return gaussians.conditions[:, OFFSET_STD] > _STDS[1] / 2


def forked(gaussians: Gaussians, offsets: Array, modes: int) -> Gaussians:
    """One track's Gaussians, with each new piece under both beliefs about these states."""
    is_new = gaussians.conditions[:, OFFSET_STD] == 0
    if not is_new.any():
        return gaussians
    is_new = is_new[::modes].repeat(modes)
    old, new = np.flatnonzero(~is_new), np.flatnonzero(is_new)
    shares = _totals(gaussians.take(old)) if len(old) else _PRIOR
    both = gaussians.take(np.concatenate([old, new, new]))
    weights, _, covariances, conditions = (part[len(old) :] for part in both)
    weights *= (shares / shares.sum()).repeat(len(new))
    conditions[:, OFFSET_STD] = _STDS.repeat(len(new))
    covariances[:, offsets, offsets] = conditions[:, OFFSET_STD, None] ** 2
    return both


def uncalibrated(gaussians: Gaussians, offsets: Array) -> None:
    """In place, for receivers of signal strength, which are never calibrated."""
    new = np.flatnonzero(gaussians.conditions[:, OFFSET_STD] == 0)
    gaussians.conditions[new, OFFSET_STD] = _OF_A_RECEIVER
    gaussians.covariances[new[:, None], offsets, offsets] = _OF_A_RECEIVER**2


def weighed(gaussians: Gaussians) -> Gaussians:
    """One track's Gaussians after a reading, with the two beliefs weighed against each other."""
    held, free = _totals(gaussians).tolist()
    shares = np.maximum(
        np.array([held, _HANDICAP * free]) / (held + _HANDICAP * free), _LEAST_SHARE
    )
    factors = shares * [(held + free) / held, (held + free) / free]
    return gaussians._replace(weights=gaussians.weights * factors.take(are_free(gaussians)))


def _totals(gaussians: Gaussians) -> Array:
    return np.bincount(are_free(gaussians), gaussians.weights, 2) + TINY
