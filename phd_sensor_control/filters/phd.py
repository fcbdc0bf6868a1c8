"""The PHD update, the paper's equation (24).

The PHD filter carries only the intensity, whose integral over a region is the expected number of
targets there. Each detection adds one unit of mass, shared between the particles that could have
caused it and the background of clutter and births.
"""

from __future__ import annotations

from .likelihood import Likelihood
from .update import Update, Weights


def update(prior: Weights, likelihood: Likelihood) -> Update:
    weights = prior.particles
    # L(z) = kappa(z) + b(z) + sum_i pD_i g(z|x_i) w_i
    normaliser = likelihood.background + likelihood.total_support(weights)
    # w'_i = (1 - pD_i) w_i + sum_z pD_i g(z|x_i) w_i / L(z)
    factors = likelihood.gain(1 / normaliser.take(likelihood.pairs.detection))
    factors += 1 - likelihood.detection
    posterior = factors * weights
    return Update(Weights(posterior, prior.sizes, prior.counts), likelihood.background / normaliser)
