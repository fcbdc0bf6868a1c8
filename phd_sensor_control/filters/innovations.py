"""Each group's predicted reading as a Gaussian, and how far each detection lies from it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import TAU, TINY, Array, wrap_angle
from ..models.scan import Scan
from ..models.sensor import View
from .cloud import Cloud
from .update import Pairs, sum_groups

_STRIDE = 10
"""Every tenth particle is enough for a mean and a variance."""


class Expected(NamedTuple):
    """(K,) each."""

    spread: Array
    """Of each group's position, as a standard deviation."""
    in_view: Array
    """The share of each group that the sensor can see."""
    detection: Array
    """Its mean pD."""
    range: Array
    range_noise: Array
    range_variance: Array
    """Of the prediction, without the noise."""
    bearing: Array | None = None
    bearing_variance: Array | None = None

    @classmethod
    def of(cls, cloud: Cloud, view: View, scan: Scan) -> Expected:
        detection, readings = view.detection[0, ::_STRIDE], view.range[0, ::_STRIDE].astype(float)
        x, y = cloud.states[0, ::_STRIDE] - scan.pose.x, cloud.states[1, ::_STRIDE] - scan.pose.y
        values = [detection > 0, detection, x, y, x * x + y * y]
        values += [view.range_std[0, ::_STRIDE], readings, readings * readings]
        if view.bearing is not None and scan.bearings is not None:
            bearings = view.bearing[0, ::_STRIDE].astype(float)
            values += [np.cos(bearings), np.sin(bearings)]
        table, sizes = np.array(values), cloud.sizes // _STRIDE
        table[5:] *= table[1]
        sums = sum_groups(table, sizes)
        noise, mean, square, *heading = sums[5:] / np.maximum(sums[1], TINY)
        in_view, detection, x, y, squared = sums[:5] / sizes
        spread = np.sqrt(np.maximum(squared - x * x - y * y, 0.0))
        variance = np.maximum(square - mean * mean, 0.0)
        found = cls(spread, in_view, detection, mean, np.maximum(noise, 1e-9), variance)
        if not heading:
            return found
        cos, sin = heading
        variance = -np.log(np.clip(cos * cos + sin * sin, 1e-9, 1.0))
        return found._replace(bearing=np.arctan2(sin, cos), bearing_variance=variance)


class Innovations(NamedTuple):
    """(P,) each: detection minus prediction, and the prediction's variance without the noise."""

    range: Array
    range_variance: Array
    range_noise: Array
    bearing: Array | None = None
    bearing_variance: Array | None = None

    @classmethod
    def of(cls, expected: Expected, scan: Scan, pairs: Pairs) -> Innovations:
        group, detection = pairs.group, pairs.detection
        errors = scan.ranges[detection] - expected.range[group]
        found = cls(errors, expected.range_variance[group], expected.range_noise[group])
        if scan.bearings is None or expected.bearing is None or expected.bearing_variance is None:
            return found
        turns = wrap_angle(scan.bearings[detection] - expected.bearing[group])
        return found._replace(bearing=turns, bearing_variance=expected.bearing_variance[group])


def normal(errors: Array, variance: Array) -> Array:
    return np.exp(errors**2 * (-0.5 / variance)) / np.sqrt(TAU * variance)
