"""The labelled multi-Bernoulli update, with association by loopy belief propagation.

Each group of particles is one track, which exists with the probability that its weights sum to.
Unlike in the PHD, a track makes at most one detection. Belief propagation (after Williams and
Lau) finds how likely each track is to have made each detection, at a cost for each pair
of a track and a detection within its gate.
"""

from __future__ import annotations

import numpy as np

from ..models.geometry import TINY, Array
from .likelihood import Likelihood
from .update import Association, Pairs, Update, Weights

_MAX_ITERATIONS = 30
_TOLERANCE = 1e-3
_LEAST_SILENCE = 1e-9
"""A sure track at pD = 1 must still be able to miss, or its odds are infinite."""


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights, pairs, shape = prior.particles, likelihood.pairs, likelihood.background.shape
    undetected = (1 - likelihood.detection) * weights
    # The chance of no detection from a track: it is not there, or it is missed.
    existence = prior.by_group(weights)
    silence = (np.maximum(1 - existence, _LEAST_SILENCE) + prior.by_group(undetected)).ravel()
    background = likelihood.background.take(pairs.detection)
    scale = 1 / (silence[pairs.group] * background)
    support = likelihood.support(weights)
    odds = support * scale

    free, unexplained = associate(odds, pairs)
    odds *= free
    total = 1 + pairs.by_group(odds)
    missed = undetected * (1 / (silence * total)).reshape(shape[0], -1).repeat(prior.sizes, axis=1)
    total = total[pairs.group]
    posterior = missed + likelihood.gain(np.minimum(free * scale / total, 1e30)) * weights
    support /= np.maximum(existence, TINY).take(pairs.group, mode="wrap")
    association = Association(odds / total, support, free / background)
    posterior = Weights(posterior, prior.sizes, prior.counts)
    return Update(posterior, unexplained.reshape(shape), association)


def associate(odds: Array, pairs: Pairs) -> tuple[Array, Array]:
    """Pass messages on the odds (P,) of a track making a detection against making none.

    Returns how free of other tracks' claims the detection of each pair is, and the probability
    that no track made each detection.
    """
    free = np.ones(len(odds))
    for _ in range(_MAX_ITERATIONS):
        offers = odds * free
        claims = odds / (1 + np.maximum(pairs.by_group(offers)[pairs.group] - offers, 0.0))
        claimed = pairs.by_detection(claims)
        previous, free = free, 1 / (1 + np.maximum(claimed[pairs.detection] - claims, 0.0))
        if not np.count_nonzero(np.abs(free - previous) > _TOLERANCE * free):
            break
    return free, 1 / (1 + claimed)
