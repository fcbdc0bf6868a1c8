"""Rewards: what a look is worth, from the weights before and after it."""

from __future__ import annotations

from dataclasses import dataclass

from ..filters.divergences import poisson
from ..models.geometry import Array
from .forecast import WhatIf


@dataclass(frozen=True)
class Renyi:
    alpha: float = 0.5
    search_weight: float = 1.0

    def __call__(self, what_if: WhatIf) -> Array:
        before, after = what_if.before, what_if.after
        known = what_if.random_set.divergence(before.known, after.known, self.alpha)
        # Undetected targets are a Poisson set apart from the known ones, so the divergences add.
        return known + self.search_weight * poisson(before.undetected, after.undetected, self.alpha)


def pent(what_if: WhatIf) -> Array:
    """The posterior expected number of targets, Mahler's reward and the paper's baseline."""
    return what_if.after.known.particles.sum(axis=1) - what_if.doubtful
