"""What weighted particles mean under each filter: how they are updated, drawn from and compared.

The particle filter calls `update` with a real scan, and the planner with imagined ones. The Rényi
divergence of order alpha between two multi-target densities is
ln(integral f1^alpha f0^(1 - alpha)) / (alpha - 1), and each kind of set gives it a closed form.
Order 1 is the limit, the Kullback-Leibler divergence.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ...models.geometry import Array
from .cphd import IidCluster
from .likelihood import Likelihood
from .lmb import MultiBernoulli
from .phd import Poisson
from .weights import Update, Weights


class RandomSet(Protocol):
    def survive(self, known: Weights, survival: float) -> Weights:
        """The weights after each target has stayed with this probability."""

    def update(self, prior: Weights, likelihood: Likelihood) -> Update:
        """Weigh the particles by a scan from each of C looks."""

    def sample(self, known: Weights, rng: np.random.Generator) -> Array:
        """Indices of the particles that stand for one draw of the set of targets."""

    def divergence(self, before: Weights, after: Weights, alpha: float) -> Array:
        """(C,) The Rényi divergence of order `alpha`."""


RANDOM_SETS: dict[str, RandomSet] = {
    "phd": Poisson(),
    "cphd": IidCluster(),
    "lmb": MultiBernoulli(),
}
