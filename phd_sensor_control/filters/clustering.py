"""Keeps the groups of a PHD's particles at one target each, without changing the intensity.

A group starts as the ring of one detection, which may pass through several targets or share a
target with other rings. So after each update particles move to a group that clearly fits them
better, groups that are one target merge, and a group that is two targets splits.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..models.geometry import Array
from .cloud import Cloud, Conditions
from .kalman import Gaussian, invertible, squared_distance
from .update import sum_groups

_CONFIRMED = 0.5
_SETTLED = 0.9
_ONE_TARGET = 1.1
_TWO_TARGETS = 1.5
_LEAST_TO_MERGE = 0.15
_SAME_TARGET = 3.0
"""Bhattacharyya distance; the two halves of a Gaussian are 0.9 apart, and of a ring 2.1."""
_TWO_PEAKS = 0.88
"""Share of the variance between a group's halves; 0.64 for a Gaussian, 0.81 for a ring."""
_LOYALTY = 1.0
"""A particle changes group for a log-density this much higher."""
_LOCATED = 3.0
"""A group that spreads less than this many times the range noise."""
_RESOLVED = 4.0
"""Times the range noise; a radio cannot resolve unlabelled tags that are nearer together."""
_BLOCK_VALUES = 100_000


def regroup(cloud: Cloud, new_labels: Callable[[int], Array]) -> Cloud:
    """The same particles and weights, in groups that match the intensity's peaks."""
    if not (cloud.presence > _LEAST_TO_MERGE).any():
        return cloud
    gaussians = cloud.gaussians()
    own = cloud.per_particle(np.arange(len(cloud.sizes)))
    groups = _merged(cloud, gaussians, _TWO_TARGETS)[_best_groups(cloud, gaussians, own)]
    if not np.array_equal(groups, own):
        cloud = _gathered(cloud, groups)
    crowded = np.maximum(cloud.presence, cloud.masses) > _TWO_TARGETS
    if not crowded.any():
        return cloud
    cloud = _split(cloud, crowded)
    # A child comes after its parent, whose label it has copied.
    labels = cloud.labels.copy()
    children = np.setdiff1d(np.arange(len(labels)), np.unique(labels, return_index=True)[1])
    labels[children] = new_labels(len(children))
    return replace(cloud, labels=labels)


def pooled(cloud: Cloud) -> Cloud:
    """For labelled tracks: the doubtful ones that stand for one target become one.

    They compete for its detections, so their existences sum to one and none is ever reported.
    """
    is_doubtful = cloud.presence < _SETTLED
    if not (is_doubtful.any() and (cloud.presence > _LEAST_TO_MERGE).any()):
        return cloud
    gaussians = cloud.gaussians()
    own = cloud.per_particle(np.arange(len(cloud.sizes)))
    groups = np.where(
        cloud.per_particle(cloud.presence < _CONFIRMED), _best_groups(cloud, gaussians, own), own
    )
    groups = _merged(cloud, gaussians, _ONE_TARGET)[groups]
    if np.array_equal(groups, own):
        return cloud
    cloud = _gathered(cloud, groups)
    surplus = np.maximum(cloud.presence, 1.0)
    return replace(
        cloud,
        weights=cloud.weights / cloud.per_particle(surplus),
        presence=cloud.presence / surplus,
    )


def without_twins(cloud: Cloud, noise: float) -> Cloud:
    """Drops the younger of two well-located groups in one place.

    A radio gives one range at a time, so to it they are one tag that answers twice as often.
    """
    likely = np.flatnonzero(cloud.presence > _LEAST_TO_MERGE)
    if len(likely) < 2:
        return cloud
    means, covariances = (part[likely] for part in cloud.gaussians())
    spreads = covariances[:, 0, 0] + covariances[:, 1, 1]
    apart = ((means[:, None, :2] - means[:, :2]) ** 2).sum(axis=2)
    located, ages = (
        spreads < (_LOCATED * noise) ** 2,
        Conditions(*cloud.conditions).detections[likely],
    )
    twins = (
        (apart < spreads + spreads[:, None] + (_RESOLVED * noise) ** 2) & located & located[:, None]
    )
    kept = np.ones(len(cloud.sizes), dtype=bool)
    kept[likely] = ~(twins & (ages > ages[:, None])).any(axis=1)
    return cloud.select(kept)


def _best_groups(cloud: Cloud, gaussians: Gaussian, own: Array) -> Array:
    """For each particle, its own group or a confirmed one that is clearly denser there."""
    confirmed = np.flatnonzero(cloud.presence > _CONFIRMED)
    if not len(confirmed) or len(cloud.sizes) == 1:
        return own
    size = min(len(cloud.states), 4)
    centre = gaussians.mean[confirmed, :size].mean(axis=0)
    means = gaussians.mean[:, :size] - centre
    covariances = invertible(gaussians.covariance[:, :size, :size])
    precisions = np.linalg.inv(covariances)

    # Minus twice the log-density is linear in (x x', x, 1): one matrix product serves all groups.
    rows, columns = np.array([(i, j) for i in range(size) for j in range(i, size)]).T
    pulls = (precisions @ means[:, :, None])[:, :, 0]
    quadratic = precisions[:, rows, columns] * np.where(rows == columns, 1, 2)
    constant = (pulls * means).sum(axis=1) + np.linalg.slogdet(covariances)[1]
    coefficients = np.column_stack([quadratic, -2 * pulls, constant])

    best = own.copy()
    step = max(_BLOCK_VALUES // max(len(confirmed), 16), 256)
    for start in range(0, len(own), step):
        part = slice(start, start + step)
        states = cloud.states[:size, part] - centre[:, None]
        features = np.concatenate([states[rows] * states[columns], states, states[:1] * 0 + 1])
        misfit = coefficients[confirmed] @ features
        own_misfit = np.einsum("nf,fn->n", coefficients.take(own[part], axis=0), features)
        moving = np.flatnonzero(misfit.min(axis=0) < own_misfit - 2 * _LOYALTY)
        best[start + moving] = confirmed[misfit[:, moving].argmin(axis=0)]
    return best


def _merged(cloud: Cloud, gaussians: Gaussian, most: float) -> Array:
    """For each group, the group that it becomes part of, with at `most` this presence in all."""
    presence, into = cloud.presence, np.arange(len(cloud.sizes))
    partial = np.maximum(presence, cloud.masses) > _LEAST_TO_MERGE
    pairs = partial & partial[:, None] & (presence + presence[:, None] < most)
    first, second = np.nonzero(pairs & (into > into[:, None]))
    if not len(first):
        return into
    covariances = invertible(gaussians.covariance[:, :2, :2])
    pooled = (covariances[first] + covariances[second]) / 2
    offsets = gaussians.mean[first, :2] - gaussians.mean[second, :2]
    log_sizes = np.linalg.slogdet(covariances)[1]
    distances = (
        squared_distance(offsets, pooled) / 8
        + np.linalg.slogdet(pooled)[1] / 2
        - (log_sizes[first] + log_sizes[second]) / 4
    )
    taken: set[int] = set()
    for pair in np.argsort(distances)[: np.count_nonzero(distances < _SAME_TARGET)]:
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
        cloud.floor[parents],
        cloud.labels[parents],
        cloud.conditions[:, parents],
    )
