"""The PHD filter's update (24) and reward (25), from Ristic, Vo and Clark (2011).

The PHD filter carries only the intensity, whose integral over a region is the expected number of
targets there. Each detection adds one unit of mass, shared between the particles that could have
caused it and the background of clutter and births.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from .likelihood import Likelihood
from .weights import Update, Weights, affinity, information


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights = prior.particles
    # L(z) = kappa(z) + b(z) + sum_i pD_i g(z|x_i) w_i
    normaliser = likelihood.background + likelihood.total_support(weights)
    # w'_i = (1 - pD_i) w_i + sum_z pD_i g(z|x_i) w_i / L(z)
    factors = likelihood.gain(1 / normaliser.take(likelihood.pairs.detection))
    factors += 1 - likelihood.detection
    posterior = factors * weights
    return Update(Weights(posterior, prior.sizes, prior.counts), likelihood.background / normaliser)


def divergence(before: Array, after: Array, alpha: float) -> Array:
    """Equation (25), for intensities given as weights on the same points."""
    if alpha == 0.5:
        change = np.sqrt(after, dtype=np.float32) - np.sqrt(before, dtype=np.float32)
        return np.einsum("cn,cn->c", change, change).astype(float)
    before, after = before.astype(float, copy=False), after.astype(float, copy=False)
    if alpha == 1:
        return (information(before, after) - after + before).sum(axis=1)
    return (before + (alpha * after - affinity(before, after, alpha)) / (1 - alpha)).sum(axis=1)


class Poisson:
    update = staticmethod(update)

    def survive(self, known: Weights, survival: float) -> Weights:
        # Its update is only sums of weights, with no differences or logarithms to lose digits.
        return Weights((known.particles * survival).astype(np.float32), known.sizes, known.counts)

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        return known.independent_targets(rng.poisson(known.particles.sum()), rng)

    def divergence(self, before: Weights, after: Weights, alpha: float) -> Array:
        return divergence(before.particles, after.particles, alpha)
