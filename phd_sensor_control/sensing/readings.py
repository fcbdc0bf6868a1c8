"""What a driver's raw ranges mean, after REP 117.

`+inf` says that the sensor looked and saw nothing; some drivers say so with 0.0, or with the
maximum or more. `-inf`, like anything below the minimum, says that something is too near to
measure. NaN says nothing. None is ever a target.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import Array, Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Horizon, Scan
from ..models.sensor import Sensor

_FAR_BEYOND = 5  # times the reading at full reach
_CONE_RAYS = 15
_NO_SIGNAL = 127


def classify(ranges: Array, nearest: float, furthest: float) -> tuple[Array, Array]:
    """Which readings are returns, and which say that there was none."""
    clear = (ranges == 0) | (ranges >= furthest)
    return ~clear & (ranges > 0) & (ranges >= nearest), clear


def too_near(ranges: Array, nearest: float) -> Array:
    """Which readings say that something is too near to measure."""
    return np.asarray((ranges == -np.inf) | ((ranges > 0) & (ranges < nearest)))


def is_far_beyond(readings: Array, sensor: Sensor) -> Array:
    """Which readings are in another unit than metres, or are a code for "nothing"."""
    return (sensor.distance(readings / _FAR_BEYOND) > sensor.reach) & sensor.is_calibrated


def keep_returns(
    scan: Scan, sensor: Sensor, nearest: float = 0.0, furthest: float = np.inf
) -> Scan | None:
    """The scan with only its real returns, or None where it is no evidence either way."""
    returns, clear = classify(scan.ranges, nearest, furthest)
    if sensor.span[0] < 0 and not sensor.reads_distance:
        # A signal's strength has no limits in metres. Bluetooth says "nothing" with 127.
        clear = (scan.ranges == 0) | (scan.ranges == _NO_SIGNAL) | np.isinf(scan.ranges)
        returns = np.isfinite(scan.ranges) & ~clear
    if scan.bearings is not None:
        returns &= np.isfinite(scan.bearings)
    if scan.ranges.size and not (returns | clear).any():
        return None
    return scan.select(returns)


def read_echo(
    scan: Scan,
    sensor: Sensor,
    cone: float,
    limit: float,
    walls: OccupancyMap | None,
    wall_margin: float,
    body: tuple[Pose, float],
) -> Scan | None:
    """A sonar's scan: it sees only as far as its first echo, and a mapped wall's is no target.

    `body` is the sonar's mount and the robot's radius. An echo may come from anywhere across the
    cone, so the whole arc is an obstacle.
    """
    rays = cone * ((np.arange(_CONE_RAYS) + 0.5) / _CONE_RAYS - 0.5)
    scan = scan.select(np.argsort(scan.ranges)[:1])
    echo = sensor.distance(scan.ranges)
    mount, radius = body
    obstacles = np.empty((2, 0))
    if echo.size and echo[0] <= sensor.reach:
        is_off_body = np.hypot(*_arc(mount, rays, echo[0])) > radius
        if not is_off_body.any():
            return None
        obstacles = _arc(scan.pose, rays[is_off_body], echo[0])
    reach = min(sensor.reach, limit)
    if walls is not None:
        edge_to_edge = np.linspace(-cone / 2, cone / 2, _CONE_RAYS)
        wall = float(walls.cast(scan.pose, edge_to_edge, reach + wall_margin).min())
        reach = min(reach, wall - wall_margin)
    scan = scan.select(echo <= reach)
    if scan.ranges.size:
        # The target that made the echo may itself lie a little beyond it.
        reach = float(echo[0] + 3 * (scan.range_std or sensor.noise(echo)[0]))
    return replace(scan, horizon=Horizon(-cone / 2, cone, np.array([reach])), obstacles=obstacles)


def _arc(centre: Pose, bearings: Array, distance: float) -> Array:
    angles = centre.yaw + bearings
    return np.array([centre.x + distance * np.cos(angles), centre.y + distance * np.sin(angles)])
