"""Signs that a recording's numbers are in another unit than metres, seconds and radians."""

from __future__ import annotations

import numpy as np

from ..models.geometry import TAU, Array
from ..models.sensor import Sensor
from ..sensing.readings import is_far_beyond
from .table import Table

_LATEST_TIME = 1e11  # s; the year 5138, or 1973 in milliseconds
_SLOW_INTERVAL = 10.0  # s between rows, and times `scan_period`; no sensor is as slow
_ENOUGH_ROWS = 10  # for their usual interval to mean something
_FASTEST_TURN = 10.0  # rad/s that a robot keeps up
_SAME_TARGET = 0.02  # share of a range by which a target's next one differs at most


def check_clock_times(table: Table) -> None:
    cause = "is too large for seconds; is it in milliseconds or nanoseconds?"
    table.refuse(np.abs(table.numbers("time")) > _LATEST_TIME, "time", cause)


def check_intervals(table: Table, pose_times: Array, scan_period: float) -> list[str]:
    """Refuse the detections' times if they cannot be seconds. Returns notes on lesser doubts."""
    times = table.numbers("time")
    of_scans, of_poses = _usual_interval(np.unique(times)), _usual_interval(pose_times)
    if of_scans >= 1 and max(of_scans, of_poses) >= _SLOW_INTERVAL * max(scan_period, 1.0):
        raise table.error(
            0,
            f"scans come every {of_scans:g} s, and scan_period is {scan_period:g} s; time must be "
            "in seconds, not milliseconds or nanoseconds. If it is, set scan_period",
        )
    if not of_scans or scan_period >= 1 or (times % 1).any() or "scan" in table:
        return []
    cause = f"every time is a whole second, though scan_period is {scan_period:g} s"
    # Rounding joins scans, so that each target has several ranges at one time.
    ranges = table.numbers("range", optional=True)
    order = np.lexsort([ranges, times])
    is_near = np.diff(ranges[order]) <= _SAME_TARGET * ranges[order][1:]
    if np.mean(is_near & (np.diff(ranges[order]) > 0) & (np.diff(times[order]) == 0)) > 0.4:
        raise table.error(0, f"{cause}; give the fractions too, or set scan_period to 1")
    if not (pose_times % 1).any():
        return []
    return [f"In {table.path.name}, {cause}. If the times were rounded, the tracks are wrong."]


def check_yaw(table: Table, rows: Array, times: Array, poses: Array) -> None:
    """Radians may count whole turns, so a large yaw alone shows nothing."""
    yaw = poses[:, 2]
    turns, is_large = np.abs(np.diff(yaw)), np.abs(yaw) > TAU + 0.01
    if (leaps := turns > TAU + 0.01).any():
        cause = "yaw leaps by over a full turn; it must be in rad, not degrees"
        raise table.error(rows[leaps.argmax() + 1], cause)
    if not is_large.any() or len(yaw) < 2:
        return
    dx, dy = np.diff(poses[:, :2], axis=0).T
    lengths, course = np.hypot(dx, dy), np.arctan2(dy, dx)
    # A robot mostly drives along its x axis, forwards or backwards.
    as_given, as_degrees = (lengths @ np.cos(2 * (course - a[1:])) for a in (yaw, np.radians(yaw)))
    fits_degrees = as_degrees > max(as_given + 0.1 * lengths.sum(), 0.7 * lengths.sum())
    if fits_degrees or np.mean(turns / np.diff(times) > _FASTEST_TURN) > 0.1:
        cause = "yaw does not fit how the robot moves; it must be in rad, not degrees"
        raise table.error(rows[is_large.argmax()], cause)


def check_ranges(table: Table, own: Array, name: str, sensor: Sensor) -> None:
    """`own` marks the rows of this sensor."""
    ranges = table.numbers("range", optional=True)
    is_far = own & is_far_beyond(ranges, sensor)
    if len(np.unique(ranges[is_far])) > 2 and is_far.sum() > 0.9 * np.sum(own & (ranges > 0)):
        cause = f"is far beyond sensors.{name}.max_range, as nearly all are; use m, not millimetres"
        table.refuse(is_far, "range", cause)


def _usual_interval(times: Array) -> float:
    return float(np.median(np.diff(times))) if len(times) >= _ENOUGH_ROWS else 0.0
