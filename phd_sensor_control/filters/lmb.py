"""The labelled multi-Bernoulli update, with association by loopy belief propagation.

Each group of particles is one track, which exists with the probability that its weights sum to.
Unlike in the PHD, a track makes at most one detection. Belief propagation (after Williams and
Lau) finds how likely each track is to have made each detection, in O(tracks x detections).
"""

from __future__ import annotations

import numpy as np

from ..models.geometry import TINY, Array
from .likelihood import Likelihood
from .update import Association, Update, Weights

_MAX_ITERATIONS = 30
_TOLERANCE = 1e-3
_LEAST_SILENCE = 1e-9
"""A sure track at pD = 1 must still be able to miss, or its odds are infinite."""


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights = prior.particles
    undetected = (1 - likelihood.detection) * weights
    # The chance of no detection from a track: it is not there, or it is missed.
    existence = prior.by_group(weights)
    silence = np.maximum(1 - existence, _LEAST_SILENCE) + prior.by_group(undetected)
    scale = 1 / (silence[:, :, None] * likelihood.background[:, None, :])
    support = likelihood.support_by_group(weights)
    odds = support * scale

    free, unexplained = associate(odds)
    odds *= free
    total = 1 + odds.sum(axis=2, keepdims=True)
    missed = undetected * np.repeat(1 / (silence * total[:, :, 0]), prior.sizes, axis=1)
    posterior = missed + likelihood.gain(np.minimum(free * scale / total, 1e30)) * weights
    association = Association(
        odds / total,
        support / np.maximum(existence, TINY)[:, :, None],
        free / likelihood.background[:, None, :],
    )
    return Update(Weights(posterior, prior.sizes, prior.counts), unexplained, association)


def associate(odds: Array) -> tuple[Array, Array]:
    """Pass messages on odds (C, K, M) of track k making detection m against making none.

    Returns how free of other tracks' claims each detection is for each track (C, K, M), and the
    probability that no track made each detection (C, M).
    """
    free = np.ones_like(odds)
    claims = odds
    for _ in range(_MAX_ITERATIONS):
        claims = odds / (1 + _sum_of_others(odds * free, axis=2))
        previous, free = free, 1 / (1 + _sum_of_others(claims, axis=1))
        if (np.abs(free - previous) <= _TOLERANCE * free).all():
            break
    return free, 1 / (1 + claims.sum(axis=1))


def _sum_of_others(values: Array, axis: int) -> Array:
    return np.maximum(values.sum(axis=axis, keepdims=True) - values, 0.0)
