"""What a sensor should read of each hypothesis, and how far each detection is from that."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import TAU, Array, wrap_angle
from ..models.scan import Scan
from .random_sets.weights import Pairs


class Expected(NamedTuple):
    """(K,) each: what the sensor should read of each hypothesis."""

    spread: Array
    """Of its position, as a standard deviation."""
    in_view: Array
    """The share of it that the sensor can see."""
    detection: Array
    """Its mean pD."""
    range: Array
    range_noise: Array
    range_variance: Array
    """Of the prediction, without the noise."""
    bearing: Array | None = None
    bearing_variance: Array | None = None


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
        found = errors, expected.range_variance[group], expected.range_noise[group]
        if scan.bearings is None or expected.bearing is None or expected.bearing_variance is None:
            return cls(*found)
        turns = wrap_angle(scan.bearings[detection] - expected.bearing[group])
        return cls(*found, turns, expected.bearing_variance[group])


def normal(errors: Array, variance: Array) -> Array:
    return np.exp(errors**2 * (-0.5 / variance)) / np.sqrt(TAU * variance)
