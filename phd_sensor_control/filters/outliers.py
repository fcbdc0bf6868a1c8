"""Readings that the usual noise does not explain: wide ones, wild ones, and blocked paths.

An outlier explains a detection, so that no target is born of it, but moves no particle.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from .cloud import Cloud, Conditions
from .innovations import Innovations, normal
from .look import Look
from .update import Pairs

_BLOCKED_SHARE = 0.02
"""Of a radio's readings, those with which a blocked spell begins."""
_MEAN_EXCESS = 1.0  # m, beyond five times the noise
_WIDE_SHARE = 0.02
"""Of all readings, those with `_WIDE` times the usual noise."""
_WIDE = 4.0


def widening(look: Look) -> float:
    """Times the usual noise, how far off an outlier can be."""
    return math.inf if look.sensor.is_radio or look.scan.tags else _WIDE


class Outliers(NamedTuple):
    """(P,) each: the share of readings with the usual noise, and the densities of the others."""

    usual_share: Array
    long: Array
    wide: Array

    @classmethod
    def of(
        cls,
        cloud: Cloud,
        pairs: Pairs,
        found: Innovations,
        look: Look,
        bearing_noise: float,
        wild_share: float,
    ) -> Outliers:
        """`wild_share` of a target's readings say nothing of where it is."""
        now = Conditions(*cloud.conditions.take(pairs.group, axis=1))
        errors, spread, noise = found.range, found.range_variance, found.range_noise
        wide = _WIDE_SHARE * normal(errors, spread + (_WIDE * noise) ** 2)
        long = onset = np.zeros(len(wide))
        if found.bearing is not None and found.bearing_variance is not None:
            wide *= normal(found.bearing, found.bearing_variance + (_WIDE * bearing_noise) ** 2)
        elif look.sensor.is_radio or look.scan.tags:
            onset = _BLOCKED_SHARE * now.established(haste=3)
            mean = _MEAN_EXCESS + 5 * noise
            long = onset * np.exp(-np.abs(errors) / mean) / mean
            # The last excess was itself measured with noise, and it changes as things move.
            variance = spread + 2 * noise**2 + (now.excess / 10) ** 2
            long = (long + now.blocked * normal(errors - now.excess, variance)) * (errors > 0)
        usual_share = (1 - _WIDE_SHARE - onset) * (1 - now.blocked)
        return cls(usual_share, long, wide + wild_share / look.volume)
