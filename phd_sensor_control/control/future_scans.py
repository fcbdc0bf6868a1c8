"""The scans that a planner imagines, one for each of C candidate poses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..models.geometry import Array
from ..models.sensor import Sensor, View

_NEGLIGIBLE_DOUBT = 0.15  # a detection likelier than 85% is taken as sure, which halves the work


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


def likely_scans(scans: list[FutureScans]) -> list[tuple[Array, list[FutureScans]]]:
    """The sensors' ideal scans with and without their doubtful detections, and the chance of each.

    Rewards add over targets that are apart, so these two cases give the expectation over every
    pattern of hits and misses, if the doubtful detections are equally likely.
    """
    doubts = np.concatenate([scan.doubt for scan in scans], axis=1)
    doubtful = (doubts > _NEGLIGIBLE_DOUBT) & (doubts < 1)
    hits = [scan._replace(doubt=np.zeros(scan.doubt.shape)) for scan in scans]
    if not doubtful.any():
        return [(np.ones(len(doubts)), hits)]
    chance = (doubts * doubtful).sum(axis=1) / np.maximum(doubtful.sum(axis=1), 1)
    misses = [
        hit._replace(ranges=np.where(scan.doubt > _NEGLIGIBLE_DOUBT, np.nan, scan.ranges))
        for scan, hit in zip(scans, hits, strict=True)
    ]
    return [(1 - chance, hits), (chance, misses)]


def behind_nearest(view: View, estimates: int) -> tuple[Array, Array]:
    """For a sonar: which estimates (C, M) are not its echo, and the reading (C, 1) that it sees to.

    The estimates are the first points of `view`.
    """
    ranges = np.where(view.detection[:, :estimates] > 0, view.range[:, :estimates], np.inf)
    echo = ranges.min(axis=1, keepdims=True, initial=np.inf)
    depth = 3 * view.range_std[:, :estimates].max(axis=1, keepdims=True, initial=0.0)
    return ranges > echo, echo + depth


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
    if sensor.kind.is_masked_by_nearest:
        ranges[ranges > np.fmin.reduce(ranges, axis=1, keepdims=True, initial=np.inf)] = np.nan
    bearings = None
    if view.bearing is not None:
        bearings = view.bearing[:, chosen] + view.bearing_std * bearing_noise
        bearings = np.hstack([bearings, np.tile(false_bearings, (looks, 1))])
    return FutureScans(ranges, bearings, np.zeros(ranges.shape))
