"""The multi-Bernoulli update, with association by belief propagation (Williams and Lau, 2014).

Each track exists with the probability that its weights sum to. Unlike in the PHD, a track makes at
most one detection. Belief propagation finds how likely each track is to have made each detection,
at a cost for each pair of a track and a detection within its gate.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import TINY, Array
from .likelihood import Likelihood
from .weights import Pairs, Update, Weights, affinity, information

_MAX_ITERATIONS = 30
_TOLERANCE = 1e-3
LEAST_SILENCE = 1e-9
"""A sure track at pD = 1 must still be able to miss, or its odds are infinite."""


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights, pairs, shape = prior.particles, likelihood.pairs, likelihood.background.shape
    undetected = (1 - likelihood.detection) * weights
    # The chance of no detection from a track: it is not there, or it is missed.
    existence = prior.by_group(weights)
    silence = (np.maximum(1 - existence, LEAST_SILENCE) + prior.by_group(undetected)).ravel()
    background = likelihood.background.take(pairs.detection)
    scale = 1 / (silence[pairs.group] * background)
    odds = likelihood.support(weights) * scale

    free, unexplained = associate(odds, pairs)
    total = 1 + pairs.by_group(odds * free)
    missed = undetected * (1 / (silence * total)).reshape(shape[0], -1).repeat(prior.sizes, axis=1)
    total = total[pairs.group]
    posterior = missed + likelihood.gain(np.minimum(free * scale / total, 1e30)) * weights
    return Update(Weights(posterior, prior.sizes, prior.counts), unexplained.reshape(shape))


def divergence(before: Weights, after: Weights, alpha: float) -> Array:
    """For labelled tracks that are independent, the sum of each track's divergence."""
    absent_before = np.maximum(1 - before.by_group(before.particles), 1e-12)
    absent_after = np.maximum(1 - after.by_group(after.particles), 0.0)
    if alpha == 1:
        present = information(before.particles, after.particles).sum(axis=1)
        return present + information(absent_before, absent_after).sum(axis=1)
    overlap = before.by_group(affinity(before.particles, after.particles, alpha))
    overlap = overlap + affinity(absent_before, absent_after, alpha)
    return np.log(np.maximum(overlap, TINY)).sum(axis=1) / (alpha - 1)


class MultiBernoulli:
    update = staticmethod(update)
    divergence = staticmethod(divergence)

    def survive(self, known: Weights, survival: float) -> Weights:
        return Weights(known.particles * survival, known.sizes, known.counts)

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        existence = known.by_group(known.particles[0])
        draws = rng.random(len(existence))
        return known.particles_at((existence.cumsum() - existence + draws)[draws < existence])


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
