"""The labelled multi-Bernoulli update, with association by loopy belief propagation.

Each group of particles is one track, which exists with the probability that its weights sum to.
Unlike in the PHD, a track makes at most one detection. Belief propagation (after Williams and
Lau) finds how likely each track is to have made each detection, in O(tracks x detections).
"""

from __future__ import annotations

import numpy as np

from ..models.geometry import Array
from .likelihood import Likelihood
from .update import Update, Weights

_MAX_ITERATIONS = 30
_TOLERANCE = 1e-3
_LEAST_SILENCE = 1e-9
"""A sure track at pD = 1 must still be able to miss, or its odds are infinite."""


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights = prior.particles
    undetected = (1 - likelihood.detection) * weights
    # The chance of no detection from a track: it is not there, or it is missed.
    absent = np.maximum(1 - prior.by_group(weights), _LEAST_SILENCE)
    silence = absent + prior.by_group(undetected)
    scale = 1 / (silence[:, :, None] * likelihood.background[:, None, :])
    odds = likelihood.support_by_group(weights) * scale

    free, unexplained = associate(odds)
    total = 1 + (odds * free).sum(axis=2)
    missed = undetected * np.repeat(1 / (silence * total), prior.sizes, axis=1)
    coefficients = np.minimum(free * scale / total[:, :, None], 1e30)
    posterior = missed + likelihood.gain(coefficients) * weights
    return Update(Weights(posterior, prior.sizes, prior.counts), unexplained)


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
