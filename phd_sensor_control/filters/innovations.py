"""Each group's predicted reading as a Gaussian, and how far each detection lies from it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.geometry import TAU, TINY, Array, wrap_angle
from ..models.scan import Scan
from ..models.sensor import View
from .cloud import Cloud
from .update import sum_groups

_STRIDE = 10
"""Every tenth particle is enough for a mean and a variance."""


@dataclass(frozen=True)
class Innovations:
    spread: Array
    """(K,) Of each group's position, as a standard deviation."""
    in_view: Array
    """(K,) The share of each group that the sensor can see."""
    detection: Array
    """(K,) Its mean pD."""
    reading: Array
    """(K,) The predicted range."""
    range_noise: Array
    """(K,)"""
    range_errors: Array
    """(K, M) Detection minus prediction."""
    range_variance: Array
    """(K,) Of the prediction, without the noise."""
    bearing_errors: Array | None = None
    bearing_variance: Array | None = None

    @classmethod
    def of(cls, cloud: Cloud, view: View, scan: Scan) -> Innovations:
        sizes = cloud.sizes // _STRIDE
        detection, readings = view.detection[0, ::_STRIDE], view.range[0, ::_STRIDE].astype(float)
        values = [detection > 0, detection, detection * view.range_std[0, ::_STRIDE]]
        values += [detection * readings, detection * readings**2]
        if view.bearing is not None and scan.bearings is not None:
            bearings = view.bearing[0, ::_STRIDE].astype(float)
            values += [detection * np.cos(bearings), detection * np.sin(bearings)]
        sums = sum_groups(np.array(values), sizes)
        noise, mean, square, *heading = sums[2:] / np.maximum(sums[1], TINY)
        errors = variance = None
        if heading and scan.bearings is not None:
            errors = wrap_angle(scan.bearings - np.arctan2(heading[1], heading[0])[:, None])
            variance = -np.log(np.clip(heading[0] ** 2 + heading[1] ** 2, 1e-9, 1.0))
        places = cloud.states[:2, ::_STRIDE] - [[scan.pose.x], [scan.pose.y]]
        centres = sum_groups(places, sizes) / sizes
        spread = (sum_groups(places**2, sizes) / sizes - centres**2).sum(axis=0)
        return cls(
            np.sqrt(np.maximum(spread, 0.0)),
            sums[0] / sizes,
            sums[1] / sizes,
            mean,
            np.maximum(noise, 1e-9),
            scan.ranges - mean[:, None],
            np.maximum(square - mean**2, 0.0),
            errors,
            variance,
        )


def normal(errors: Array, variance: Array) -> Array:
    return np.exp(errors**2 * (-0.5 / variance)) / np.sqrt(TAU * variance)
