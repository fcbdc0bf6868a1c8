"""The prior of an error that is mostly tiny, but sometimes large (Mitchell and Beauchamp, 1988).

A tag's own offset is such an error, and so is the delay of a radio's stamps. The two cases are
weighed by their evidence with all else free, so an error that the geometry cannot show stays small.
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
    """(C,) each: the Gaussian prior under which an error has the mean of the two cases."""

    precision: Array
    mean: Array
    cost: Array
    """Minus the log-evidence that this prior leaves out, up to a constant."""
    is_large: Array
    """The probability of that case."""
    doubt: Array
    """What the distance between the two cases adds to the error's variance."""


def choose(stds: Array, share: float, mean: Array, variance: Array, precision: Array) -> Choice:
    """From each error's posterior (C,) under a prior of this precision.

    `stds` (2, C or 1) are of a usual error and of a large one, and `share` of all are large.
    """
    shown, pull = np.maximum(1 / variance - precision, 0.0), mean / variance
    cases, shares = 1 / (shown + stds**-2), [[1 - share], [share]]
    evidence = np.log(shares * np.sqrt(cases) / stds) + pull**2 * cases / 2
    total = np.logaddexp(*evidence)
    chances = np.exp(evidence - total)
    mixed = (chances * cases).sum(axis=0)
    cost = np.log(mixed) / 2 + pull**2 * mixed / 2 - total
    doubt = pull**2 * (chances * (cases - mixed) ** 2).sum(axis=0)
    return Choice(1 / mixed - shown, pull * mixed, cost, chances[1], doubt)


class OffsetPrior:
    """Tags are calibrated all together or not at all, so each bears witness for the others."""

    def __init__(self, usual_std: float, large_std: float, uncalibrated: float) -> None:
        """`uncalibrated` is the sum of the other targets' `testimony`."""
        self.widest = max(large_std, usual_std)
        self._stds = np.array([[usual_std], [self.widest]])
        self._share = float(np.interp(expit(_UNCALIBRATED + uncalibrated), (0, 1), _LARGE_SHARES))

    def choose(self, offset: Array, variance: Array, precision: Array) -> Choice:
        return choose(self._stds, self._share, offset, variance, precision)

    def testimony(self, is_large: float) -> float:
        """What a target adds to the log-odds that none was calibrated."""
        large, usual = is_large / self._share, (1 - is_large) / (1 - self._share)
        if_calibrated, if_not = large * _LARGE_SHARES + usual * (1 - _LARGE_SHARES)
        return math.log(if_not / if_calibrated)
