"""Rewards: what a look is worth, from the weights before and after it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..filters.random_sets import phd
from ..models.geometry import Array
from .forecast import Reward, WhatIf


@dataclass(frozen=True)
class Renyi:
    alpha: float = 0.5
    search_weight: float = 1.0

    def __call__(self, what_if: WhatIf) -> Array:
        # Undetected targets are a Poisson set apart from the known ones, so the divergences add.
        return self.tracking(what_if) + self.search(what_if)

    def tracking(self, what_if: WhatIf) -> Array:
        return what_if.random_set.divergence(what_if.before.known, what_if.after.known, self.alpha)

    def search(self, what_if: WhatIf) -> Array:
        before, after = what_if.before.undetected, what_if.after.undetected
        return self.search_weight * phd.divergence(before, after, self.alpha)


def pent(what_if: WhatIf) -> Array:
    """The posterior expected number of targets, Mahler's reward and the paper's baseline."""
    return what_if.after.known.particles.sum(axis=1) - what_if.doubtful


class Terms:
    """A reward as the named terms that add up to it, with a row of scores for each."""

    def __init__(self, reward: Reward) -> None:
        self._terms: dict[str, Reward] = {"reward": reward}
        if type(reward) is Renyi:
            self._terms = {"search": reward.search, "tracking": reward.tracking}

    def __call__(self, what_if: WhatIf) -> Array:
        return np.array([term(what_if) for term in self._terms.values()], dtype=float)

    def named(self, rows: Array) -> dict[str, Array]:
        return dict(zip(self._terms, rows, strict=True))
