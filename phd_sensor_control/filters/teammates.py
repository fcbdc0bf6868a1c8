"""A team-mate at its known pose is no target."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..models.geometry import Array, wrap_angle
from .belief import Estimate
from .look import Look

_GATE = 3.5**2  # squared standard deviations
_ANY_MATCH = 1e3  # more than any cost within the gate
_OUTLINE = np.array([[0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])


def without_teammates(look: Look, estimates: Sequence[Estimate]) -> Look:
    """The look without the one detection that each team-mate in view explains best.

    Known targets compete for the detections, since without bearings many places share a range.
    """
    scan, mates = look.scan, look.scan.teammates
    if mates is None or not len(scan.ranges) or look.sensor.kind.needs_transponder:
        return look
    # An echo comes from anywhere on the body: these are the moments of a disc.
    fits = _fits(look, mates[:, :2], (mates[:, 2, None, None] / 2) ** 2 * np.eye(2))
    if not fits.any():
        return look
    rivals = [
        e for e in estimates if (np.hypot(*(mates[:, :2] - e.position).T) > mates[:, 2]).all()
    ]
    if rivals:
        places, covariances = zip(
            *((e.position, e.covariance[:2, :2]) for e in rivals), strict=True
        )
        fits = np.vstack([fits, _fits(look, np.array(places), np.array(covariances))])
    rows, columns = linear_sum_assignment(fits, maximize=True)
    kept = np.ones(len(scan.ranges), dtype=bool)
    kept[columns[(rows < len(mates)) & (fits[rows, columns] > 0)]] = False
    return look.select(kept)


def _fits(look: Look, places: Array, covariances: Array) -> Array:
    """(K, M) Twice the log-likelihood of each detection, plus a constant; 0 outside the gate."""
    scan, view = look.scan, look.view(places.T)
    offsets = places - scan.pose[:2]
    squared = np.maximum((offsets**2).sum(axis=1), 1e-12)
    total = covariances[:, 0, 0] + covariances[:, 1, 1]
    along = np.einsum("ki,kij,kj->k", offsets, covariances, offsets) / squared
    variance = (along + scan.position_std**2 + view.range_std[0] ** 2)[:, None]
    misfit = (scan.ranges - view.range[0, :, None]) ** 2 / variance
    if scan.bearings is not None and view.bearing is not None:
        across = (total - along + scan.position_std**2) / squared
        turn_variance = (across + scan.yaw_std**2 + view.bearing_std**2)[:, None]
        misfit += wrap_angle(scan.bearings - view.bearing[0, :, None]) ** 2 / turn_variance
        variance = variance * turn_variance
    # Any part of it may be in view. The scan's horizon is left out, as the body itself makes one.
    outline = places.T[:, :, None] + _OUTLINE[:, None] * np.sqrt(2 * total)[:, None]
    seen = look.sensor.view(np.array([scan.pose]), outline.reshape(2, -1), look.terrain.walls)
    allowed = (misfit < _GATE) & seen.detection.reshape(len(places), -1).any(1, keepdims=True)
    if scan.tags:
        allowed &= [not tag for tag in scan.tags]
    return np.where(allowed, _ANY_MATCH - misfit - np.log(variance), 0.0)
