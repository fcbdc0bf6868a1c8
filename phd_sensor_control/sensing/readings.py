"""What a driver's raw ranges mean, after REP 117.

`+inf` says that the sensor looked and saw nothing; some drivers say so with 0.0, or with the
maximum or more. NaN, `-inf` and anything below the minimum say nothing. None is ever a target.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..models.geometry import Array
from ..models.occupancy import OccupancyMap
from ..models.scan import Horizon, Scan
from ..settings.sensing import SensorSettings

_CONE_RAYS = 15


def classify(ranges: Array, nearest: float, furthest: float) -> tuple[Array, Array]:
    """Which readings are returns, and which say that there was none."""
    clear = (ranges == 0) | (ranges >= furthest)
    return ~clear & (ranges > 0) & (ranges >= nearest), clear


def keep_returns(scan: Scan, nearest: float = 0.0, furthest: float = np.inf) -> Scan | None:
    """The scan with only its real returns, or None where it is no evidence either way."""
    returns, clear = classify(scan.ranges, nearest, furthest)
    if scan.bearings is not None:
        returns &= np.isfinite(scan.bearings)
    if scan.ranges.size and not (returns | clear).any():
        return None
    bearings = None if scan.bearings is None else scan.bearings[returns]
    return replace(scan, ranges=scan.ranges[returns], bearings=bearings)


def read_echo(
    scan: Scan,
    sensor: SensorSettings,
    cone: float,
    reach: float,
    walls: OccupancyMap | None,
    wall_margin: float,
) -> Scan:
    """A sonar's scan: it sees only as far as its first echo, and a mapped wall's is no target."""
    if walls is not None and not sensor.sees_through_walls:
        rays = np.linspace(-cone / 2, cone / 2, _CONE_RAYS)
        wall = float(walls.cast(scan.pose, rays, reach + wall_margin).min())
        reach = min(reach, wall - wall_margin)
    distances = (scan.ranges - sensor.range_offset) / sensor.range_scale
    kept = np.argsort(distances)[:1]
    kept = kept[distances[kept] <= reach]
    if kept.size:
        echo = float(distances[kept[0]])
        noise = scan.range_std or sensor.range_std + sensor.range_std_growth * echo**2
        # The target that made the echo may itself lie a little beyond it.
        reach = echo + 3 * noise
    return replace(
        scan,
        ranges=scan.ranges[kept],
        bearings=None if scan.bearings is None else scan.bearings[kept],
        horizon=Horizon(-cone / 2, cone, np.array([reach])),
    )
