"""Keeps the groups of a PHD's particles at one target each, without changing the intensity.

A group starts as the ring of one detection, which may pass through several targets or share a
target with other rings. So after each update particles move to a group that clearly fits them
better, groups that are one target merge, and a group that is two targets splits.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...models.geometry import Array
from ..interface import LEAST_TO_MERGE, SAME_TARGET
from ..kalman import Gaussian, bhattacharyya, invertible
from ..random_sets.groups import sum_groups
from .cloud import Cloud, Sample

_CONFIRMED = 0.5
_TWO_TARGETS = 1.5
_TWO_PEAKS = 0.88
"""Share of the variance between a group's halves; 0.64 for a Gaussian, 0.81 for a ring."""
_LOYALTY = 1.0
"""A particle changes group for a log-density this much higher."""
_BOX = 3.5
"""Standard deviations each way. Groups that are further apart have nothing to exchange."""
_BLOCK = 2000  # particles, whose features then stay in the cache


def regroup(cloud: Cloud, new_labels: Callable[[int], Array]) -> Cloud:
    """The same particles and weights, in groups that match the intensity's peaks."""
    cloud = _exchanged(cloud)
    crowded = np.maximum(cloud.presence, cloud.masses) > _TWO_TARGETS
    if not crowded.any():
        return cloud
    cloud = _split(cloud, crowded)
    # A child comes after its parent, whose label it has copied.
    labels = cloud.labels.copy()
    children = np.setdiff1d(np.arange(len(labels)), np.unique(labels, return_index=True)[1])
    labels[children] = new_labels(len(children))
    return replace(cloud, labels=labels)


def _exchanged(cloud: Cloud) -> Cloud:
    """Groups lose particles to better ones, and halves of a target merge."""
    is_partial = np.maximum(cloud.presence, cloud.masses) > LEAST_TO_MERGE
    if len(cloud.sizes) < 2 or not is_partial.any():
        return cloud
    presence = cloud.presence
    first, second = _neighbours(cloud.sample, np.flatnonzero(is_partial))
    giving = presence[second] > _CONFIRMED
    merging = (
        is_partial[first] & (first > second) & (presence[first] + presence[second] < _TWO_TARGETS)
    )
    if not (giving | merging).any():
        return cloud
    gaussians, own = cloud.gaussians(), cloud.per_particle(np.arange(len(cloud.sizes)))
    groups = _best_groups(cloud, gaussians, own, first[giving], second[giving])
    groups = _merged(cloud, gaussians, first[merging], second[merging])[groups]
    return cloud if np.array_equal(groups, own) else _gathered(cloud, groups)


def _neighbours(sample: Sample, among: Array) -> tuple[Array, Array]:
    """Each pair of a group and another, one of `among`, whose boxes overlap."""
    (x, y), (width, height) = sample.means[:2], _BOX * np.sqrt(sample.variances(sample.offsets[:2]))
    first, second = np.nonzero(
        ((x - width)[:, None] <= (x + width)[among]) & ((x + width)[:, None] >= (x - width)[among])
    )
    second = among[second]
    kept = (np.abs(y[first] - y[second]) <= height[first] + height[second]) & (first != second)
    return first[kept], second[kept]


def _best_groups(
    cloud: Cloud, gaussians: Gaussian, own: Array, givers: Array, takers: Array
) -> Array:
    """For each particle, its own group, or one paired with it that is clearly denser there.

    The pairs of `givers` and `takers` are in the order of the givers.
    """
    if not len(givers):
        return own
    size = min(len(cloud.states), 4)
    centre = gaussians.mean[takers[0], :size]
    involved, places = np.unique([givers, takers], return_inverse=True)
    misfits = _misfit_coefficients(gaussians, involved, centre)
    givers, takers = places.reshape(2, -1)
    place_of = np.full(len(cloud.sizes), -1)
    place_of[involved[givers]] = givers
    particles, best = np.flatnonzero(place_of[own] >= 0), own.copy()
    for start in range(0, len(particles), _BLOCK):
        part = particles[start : start + _BLOCK]
        homes = place_of[own[part]]
        rivals = np.unique(takers[slice(*givers.searchsorted([homes[0], homes[-1] + 1]))])
        states = np.ones((size + 1, len(part)))
        states[:size] = cloud.states[:size].take(part, axis=1) - centre[:, None]
        features = (states[:, None] * states).reshape(-1, len(part))
        misfit = misfits[rivals] @ features
        own_misfit = np.einsum("nf,fn->n", misfits.take(homes, axis=0), features)
        moving = np.flatnonzero(misfit.min(axis=0) < own_misfit - 2 * _LOYALTY)
        best[part[moving]] = involved[rivals[misfit[:, moving].argmin(axis=0)]]
    return best


def _misfit_coefficients(gaussians: Gaussian, groups: Array, centre: Array) -> Array:
    """Minus twice a log-density is a quadratic form in (x - centre, 1); these are its entries."""
    size = len(centre)
    covariances = invertible(gaussians.covariance[groups, :size, :size])
    shifts = np.zeros((len(groups), size, size + 1))
    shifts[:, :, :size], shifts[:, :, size] = np.eye(size), centre - gaussians.mean[groups, :size]
    forms = shifts.transpose(0, 2, 1) @ np.linalg.solve(covariances, shifts)
    forms[:, size, size] += np.linalg.slogdet(covariances)[1]
    return forms.reshape(len(groups), -1)


def _merged(cloud: Cloud, gaussians: Gaussian, first: Array, second: Array) -> Array:
    """For each group, the group that it becomes part of, if one of these pairs is one target."""
    presence, into = cloud.presence, np.arange(len(cloud.sizes))
    if not len(first):
        return into
    distances = bhattacharyya(gaussians, first, second)
    taken: set[int] = set()
    for pair in np.argsort(distances)[: np.count_nonzero(distances < SAME_TARGET)]:
        if taken.isdisjoint((first[pair], second[pair])):
            taken.update((first[pair], second[pair]))
            # The older label goes on, unless it is the newer group that has been reported.
            older, newer = sorted((first[pair], second[pair]), key=cloud.labels.__getitem__)
            takes_over = presence[older] < _CONFIRMED < presence[newer]
            into[[older, newer]] = newer if takes_over else older
    return into


def _split(cloud: Cloud, crowded: Array) -> Cloud:
    """Halve across its long axis each crowded group that is two targets or has two peaks."""
    suspects = cloud.select(crowded)
    means, covariances = suspects.gaussians()
    variances, axes = np.linalg.eigh(covariances[:, :2, :2])
    offsets = suspects.states[:2] - suspects.per_particle(means[:, :2].T)
    along = (offsets * suspects.per_particle(axes[:, :, 1].T)).sum(axis=0)
    shares_ahead = suspects.shares * (along > 0)
    share = sum_groups(shares_ahead, suspects.sizes)
    moment = sum_groups(shares_ahead * along, suspects.sizes)
    two_peaks = moment**2 > _TWO_PEAKS * variances[:, 1] * share * (1 - share)
    lesser_mass = np.minimum(share, 1 - share) * suspects.masses
    parting = (suspects.presence > _TWO_TARGETS) | (two_peaks & (lesser_mass > _CONFIRMED))
    if not parting.any():
        return cloud
    leaving = suspects.per_particle(parting) & (along > 0)
    groups = cloud.per_particle(np.arange(len(cloud.sizes)))
    groups[np.flatnonzero(cloud.per_particle(crowded))[leaving]] += len(cloud.sizes)
    return _gathered(cloud, groups)


def _gathered(cloud: Cloud, groups: Array) -> Cloud:
    """Sort particles into new groups, with their presence. Group K + k is a child of group k."""
    presence = np.bincount(groups, cloud.shares * cloud.per_particle(cloud.presence))
    sizes = np.bincount(groups)
    kept = np.flatnonzero(sizes)
    order = np.argsort(groups, kind="stable")
    parents = kept % len(cloud.sizes)
    return Cloud(
        cloud.states.take(order, axis=1),
        cloud.weights[order],
        sizes[kept],
        presence[kept],
        cloud.lifespans[:, parents],
        cloud.labels[parents],
        cloud.conditions[:, parents],
    )
