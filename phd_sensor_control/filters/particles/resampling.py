"""Systematic resampling within each group, so that a faint new target keeps its particles."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...models.geometry import Array
from ...models.occupancy import OccupancyMap
from ...randomness import mirrored_normals
from ..random_sets.groups import sum_groups, systematic_indices
from .cloud import Cloud

_WIDEST_KERNEL = 0.7


def resample(
    cloud: Cloud,
    sizes: Array,
    rng: np.random.Generator,
    roughening: float = 0.0,
    thickness: float = 0.0,
    walls: OccupancyMap | None = None,
    in_view: Callable[[Array], Array] | None = None,
) -> Cloud:
    """Equal weights within each group, at the same mass, with repeated particles moved apart.

    `thickness` is the range noise: a ring is no thicker than this however wide it spreads.
    """
    if not len(sizes):
        return cloud
    ancestors = systematic_indices(cloud.shares, cloud.sizes, sizes, rng)
    states = cloud.states.take(ancestors, axis=1)
    if roughening:
        jitter = _jitter(cloud, roughening, thickness)
        noise = jitter.astype(np.float32).repeat(sizes, axis=1)
        noise *= mirrored_normals(rng, *states.shape)
        noise[:, 0] = 0.0
        noise[:, 1:] *= ancestors[1:] == ancestors[:-1]
        if walls:
            # No copy may land in or behind a wall, where it would hide from the sensor.
            noise[:2] *= noise[0] ** 2 + noise[1] ** 2 < walls.wall_distance(states) ** 2 / 4
        if in_view:
            # Nor may it slip out of a narrow view, which no later miss could then disprove.
            noise[:2] *= in_view(states[:2] + noise[:2]) >= in_view(states[:2])
        states += noise
    weights = (cloud.masses / sizes).repeat(sizes)
    return Cloud(
        states, weights, sizes, cloud.presence, cloud.lifespans, cloud.labels, cloud.conditions
    )


def _jitter(cloud: Cloud, roughening: float, thickness: float) -> Array:
    """(D, K) The gaps that copies must fill. They shrink to nothing as particles are added.

    The spread is taken without the weights, as a sharp update may leave a single survivor.
    """
    spread = np.sqrt(cloud.sample.variances(cloud.sample.offsets))
    # Positions lie as far apart as before the update. No sensor corrects the other states at
    # once, so their jitter adds up, and is kept for the updates that leave few survivors.
    spread[:2] = roughening * np.sqrt(spread[:2] * np.minimum(spread[:2], thickness) / cloud.sizes)
    survivors = 1 / sum_groups(cloud.shares**2, cloud.sizes)
    spread[2:] *= np.minimum(roughening**2 / survivors, _WIDEST_KERNEL)
    return spread
