"""Most targets read hardly any longer or shorter than others do, but uncalibrated tags differ much.

So a target's own offset has a spike-and-slab prior (Mitchell and Beauchamp, 1988). The two cases
are weighed by their evidence with all else free, so an offset that the geometry cannot show stays
small. Tags are calibrated all together or not at all, so each also bears witness for the others.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...models.geometry import Array

_LARGE_SHARES = np.array([0.01, 0.5])
"""Of targets, those with a large offset: if they were calibrated, and if not."""
_UNCALIBRATED = math.log(0.1 / 0.9)
"""The log-odds, at first, that they were not."""


class Choice(NamedTuple):
    """(C,) each: the Gaussian prior under which an offset has the mean of the two cases."""

    precision: Array
    offset: Array
    cost: Array
    """Minus the log-evidence that this prior leaves out, up to a constant."""
    is_large: Array
    """The probability of that case."""
    doubt: Array
    """What the distance between the two cases adds to the offset's variance."""


class OffsetPrior:
    def __init__(self, usual_std: float, large_std: float, uncalibrated: float) -> None:
        """`uncalibrated` is the sum of the other targets' `testimony`."""
        self.widest = max(large_std, usual_std)
        self._stds = np.array([[usual_std], [self.widest]])
        self._share = float(np.interp(expit(_UNCALIBRATED + uncalibrated), (0, 1), _LARGE_SHARES))

    def choose(self, offset: Array, variance: Array, precision: Array) -> Choice:
        """From each offset's posterior (C,) under a prior of this precision."""
        shown, pull = np.maximum(1 / variance - precision, 0.0), offset / variance
        cases, shares = 1 / (shown + self._stds**-2), [[1 - self._share], [self._share]]
        evidence = np.log(shares * np.sqrt(cases) / self._stds) + pull**2 * cases / 2
        total = np.logaddexp(*evidence)
        chances = np.exp(evidence - total)
        mixed = (chances * cases).sum(axis=0)
        cost = np.log(mixed) / 2 + pull**2 * mixed / 2 - total
        doubt = pull**2 * (chances * (cases - mixed) ** 2).sum(axis=0)
        return Choice(1 / mixed - shown, pull * mixed, cost, chances[1], doubt)

    def testimony(self, is_large: float) -> float:
        """What a target adds to the log-odds that none was calibrated."""
        large, usual = is_large / self._share, (1 - is_large) / (1 - self._share)
        if_calibrated, if_not = large * _LARGE_SHARES + usual * (1 - _LARGE_SHARES)
        return math.log(if_not / if_calibrated)
