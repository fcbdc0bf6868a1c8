"""The part of a belief that a plan is made for."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from ...filters.belief import Belief
from ...filters.particles.cloud import Sample
from ...filters.random_sets.groups import evenly_spaced, sum_groups, whole_tiles
from ...filters.random_sets.weights import Weights
from ...filters.undetected import cell_centres
from ...models.area import Area
from ...models.geometry import TINY, Array, Pose
from ..forecast_model import ForecastModel

_MOST_GROUPS = 60  # one route can help few more than this
_MOST_NEAR = 12  # targets that are thought of along each arc
_FAINT = 0.1  # a possible target that is less likely is mostly clutter
_SURVIVORS = 100  # particles that an imagined look should leave of a target
_NEGLIGIBLE = 1e-9  # chance of a count of targets
_SHARE_INSIDE = 0.2  # of a possible target, for it to be of a polygon's concern


def within(belief: Belief, region: Area) -> Belief:
    """Without the targets, known or not, that are outside a polygon."""
    if grid := belief.undetected:
        inside = region.contains(cell_centres(grid)).reshape(grid.mass.shape)
        belief = replace(belief, undetected=replace(grid, mass=grid.mass * inside))
    return only_groups(belief, reaches_into(belief, region))


def reaches_into(belief: Belief, region: Area) -> Array:
    """Which groups are of a polygon's concern."""
    share = sum_groups(region.contains(belief.states[:2]).astype(float), belief.group_sizes)
    return share > _SHARE_INSIDE * belief.group_sizes


def is_group_of(belief: Belief, track: int | None) -> Array:
    """Which group, if any, is that of the track with this id."""
    ids = [estimate.id for estimate in belief.estimates]
    return np.arange(len(belief.group_sizes)) == (ids.index(track) if track in ids else -1)


def nearest(belief: Belief, pose: Pose, followed: int | None) -> Belief:
    """The likely targets about a robot, and the one that it follows."""
    sizes = belief.group_sizes
    masses = sum_groups(belief.weights, sizes)
    distances = np.hypot(belief.states[0] - pose.x, belief.states[1] - pose.y)
    means = np.where(masses > _FAINT, sum_groups(distances, sizes) / sizes, np.inf)
    is_near = (means.argsort().argsort() < _MOST_NEAR) & (masses > _FAINT)
    return only_groups(belief, is_near | is_group_of(belief, followed))


def least_certain(belief: Belief, pose: Pose, reach: float) -> Belief:
    """No more possible targets than a plan can afford: the likely, near and poorly located ones."""
    sizes = belief.group_sizes
    if len(sizes) <= _MOST_GROUPS:
        return belief
    offsets = belief.states[:2] - np.array(pose[:2])[:, None]
    masses = sum_groups(belief.weights, sizes)
    means = sum_groups(offsets * belief.weights, sizes) / np.maximum(masses, TINY)
    spreads = sum_groups(np.hypot(*(offsets - means.repeat(sizes, axis=1))) * belief.weights, sizes)
    ranks = (-spreads / (reach + np.hypot(*means))).argsort().argsort()
    return only_groups(belief, ranks < _MOST_GROUPS)


def coarsened(belief: Belief, model: ForecastModel, horizon: float) -> Belief:
    """With no more particles for each target than it takes to judge a look within this time.

    A ring needs all of its own, but a blob that is little wider than the noise needs few.
    """
    sizes, sensors = belief.group_sizes, [sensor for sensor, _ in model.payload]
    if model.is_as_published or sizes.max(initial=0) <= 2 * _SURVIVORS:
        return belief
    sample = Sample.of(belief.states, sizes)
    transition, wander = model.motion.discretise(horizon)
    variances = sample.variances(transition[:2] @ sample.offsets).max(axis=0) + wander[0, 0]
    noise = min(sensor.least_noise for sensor in sensors)
    crowding = 1 + variances / noise**2
    # A look leaves the particles within its noise: a slice of a blob, or with a bearing a spot.
    needed = crowding if any(sensor.measures_bearings for sensor in sensors) else np.sqrt(crowding)
    wanted = whole_tiles(np.minimum(_SURVIVORS * needed, sizes), 2 * len(belief.weights))
    states, weights, sizes = evenly_spaced(belief.states, belief.weights, sizes, wanted)
    return replace(belief, states=states, weights=weights, group_sizes=sizes)


def only_groups(belief: Belief, kept: Array) -> Belief:
    if kept.all():
        return belief
    particles, sizes = kept.repeat(belief.group_sizes), belief.group_sizes[kept]
    weights = belief.weights[particles]
    # Leaving targets out thins their count, just as deaths do.
    share = min(weights.sum() / max(belief.weights.sum(), TINY), 1.0)
    known = Weights(weights[None], sizes, belief.count_distribution[None])
    counts = belief.random_set.survive(known, share).counts[0]
    # A look costs as much for each count that is left possible.
    most = np.flatnonzero(counts > _NEGLIGIBLE).max(initial=-1)
    return replace(
        belief,
        states=belief.states[:, particles],
        weights=weights,
        group_sizes=sizes,
        count_distribution=counts[: most + 1],
        estimates=tuple(compress(belief.estimates, kept)),
    )
