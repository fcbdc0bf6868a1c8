"""What each filter's weights mean: how they are updated, sampled from and compared.

The filter calls `update` with a real scan, and the planner with imagined ones.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..models.geometry import Array
from . import cphd, divergences, lmb, phd
from .likelihood import Likelihood
from .update import Update, Weights


class RandomSet(Protocol):
    def survive(self, known: Weights, survival: float) -> Weights:
        """The weights after each target has stayed with this probability."""

    def update(self, prior: Weights, likelihood: Likelihood) -> Update:
        """Weigh the particles by a scan from each of C looks."""

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        """Indices of the particles that stand for one draw of the set of targets."""

    def divergence(self, before: Weights, after: Weights, alpha: float) -> Array:
        """(C,) The Rényi divergence of order `alpha`."""


class Poisson:
    update = staticmethod(phd.update)

    def survive(self, known: Weights, survival: float) -> Weights:
        # Its update is only sums of weights, with no differences or logarithms to lose digits.
        return Weights((known.particles * survival).astype(np.float32), known.sizes, known.counts)

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        return _independent_targets(known, rng.poisson(known.particles.sum()), rng)

    def divergence(self, before: Weights, after: Weights, alpha: float) -> Array:
        return divergences.poisson(before.particles, after.particles, alpha)


class IidCluster:
    update = staticmethod(cphd.update)
    divergence = staticmethod(divergences.iid_cluster)

    def survive(self, known: Weights, survival: float) -> Weights:
        counts = cphd.thin(known.counts, survival)
        return Weights(known.particles * survival, known.sizes, counts)

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        count = int(known.counts[0].cumsum().searchsorted(rng.random()))
        return _independent_targets(known, count, rng)


class MultiBernoulli:
    update = staticmethod(lmb.update)
    divergence = staticmethod(divergences.multi_bernoulli)

    def survive(self, known: Weights, survival: float) -> Weights:
        return Weights(known.particles * survival, known.sizes, known.counts)

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        existence = known.by_group(known.particles[0])
        draws = rng.random(len(existence))
        return _particles_at(known, (existence.cumsum() - existence + draws)[draws < existence])


RANDOM_SETS: dict[str, RandomSet] = {
    "phd": Poisson(),
    "cphd": IidCluster(),
    "lmb": MultiBernoulli(),
}


def _independent_targets(known: Weights, count: int, rng: np.random.Generator) -> Array:
    mass = known.particles.sum()
    return _particles_at(known, rng.uniform(0, mass, count if mass > 0 else 0))


def _particles_at(known: Weights, marks: Array) -> Array:
    weights = known.particles[0]
    return np.minimum(weights.cumsum().searchsorted(marks), len(weights) - 1)
