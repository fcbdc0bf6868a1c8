"""The errors of an estimate that no filter holds.

Stated noise that learning has not found is taken to last, so it is never averaged away.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...models.geometry import Array, identity
from ..interface import Filter, Peaks
from ..look import Look
from .sensor_belief import rest_of_stated

_OF_CROSSED_RANGES = math.sqrt(2 / 4)
"""The share of an error in each range that is left in a place, where four ranges cross."""


def doubt(own: Filter, peaks: Peaks, look: Look, fitted: Mapping[int, float]) -> Array:
    """(K, 2, 2) To add to each place's covariance.

    `fitted` gives, by label, the offset that each fitted target may have of its own.
    """
    sensor, learned = look.sensor, look.learned
    offsets = peaks.gaussians.mean[:, :2] - look.scan.pose[:2]
    distances = np.hypot(*offsets.T)
    is_held = own.holds_errors and not learned.allows_spells
    in_range = rest_of_stated(learned.noise_factor, learned.lasting[0] * is_held)
    in_range *= sensor.reads_distance * (_OF_CROSSED_RANGES if look.scan.bearings is None else 1)
    of_calibration = np.zeros(len(distances))
    if (errors := learned.calibration) and not own.holds_errors:
        of_calibration = (errors.covariance[0, 0] * distances**2 + errors.covariance[1, 1]) / 2
    for row, label in enumerate(peaks.labels.tolist() if fitted else ()):
        if label in fitted:
            of_calibration[row] = fitted[label] ** 2
    variances = (in_range * sensor.noise(distances, look.scan)) ** 2 + of_calibration
    doubts = np.multiply.outer(variances + peaks.path_doubt + sensor.kind.extent**2, identity(2))
    if look.scan.bearings is not None:
        in_bearing = rest_of_stated(learned.bearing_factor, learned.lasting[1] * is_held)
        across = offsets[:, ::-1] * [-1, 1] * (in_bearing * sensor.bearing_noise)
        doubts += across[:, :, None] * across[:, None]
    return doubts
