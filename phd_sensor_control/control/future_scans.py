"""The scans that a planner imagines, one for each of C candidate poses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from ..models.sensor import Sensor, View


class FutureScans(NamedTuple):
    ranges: Array
    """(C, M); NaN where a candidate does not get that detection."""
    bearings: Array | None
    doubt: Array
    """(C, M) The chance that an imagined detection would not in fact be made."""


def ideal_scans(view: View, estimates: int) -> FutureScans:
    """Equation (26): the noise-free reading of each estimate in view, and no clutter.

    The estimates are the first points of `view`.
    """
    detection = view.detection[:, :estimates]
    ranges = np.where(detection > 0, view.range[:, :estimates], np.nan)
    bearings = None if view.bearing is None else view.bearing[:, :estimates]
    return FutureScans(ranges, bearings, 1 - detection)


def sampled_scans(
    chosen: Array, view: View, sensor: Sensor, rng: np.random.Generator
) -> FutureScans:
    """One draw for equation (19): the chosen particles as targets, with misses and clutter."""
    false_ranges, false_bearings = sensor.clutter(rng)
    range_noise, bearing_noise = rng.standard_normal((2, len(chosen)))
    detected = rng.random(len(chosen)) < view.detection[:, chosen]
    looks = len(view.range)

    ranges = view.range[:, chosen] + view.range_std[:, chosen] * range_noise
    ranges = np.hstack([np.where(detected, ranges, np.nan), np.tile(false_ranges, (looks, 1))])
    bearings = None
    if view.bearing is not None:
        bearings = view.bearing[:, chosen] + view.bearing_std * bearing_noise
        bearings = np.hstack([bearings, np.tile(false_bearings, (looks, 1))])
    return FutureScans(ranges, bearings, np.zeros(ranges.shape))
