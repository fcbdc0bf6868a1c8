"""A spinning 2-D lidar, with the flaws of a real one and the habits of its driver."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..models.geometry import TAU, Array, Pose, wrap_angle
from ..settings.world import LidarSettings
from .shapes import Shapes

_EDGE = 0.2  # m between neighbouring returns, above which a beam may straddle both
_MOMENTS = 4
"""Moving things are placed this many times in a sweep, which is right to a centimetre or two."""


class _Driver(NamedTuple):
    no_return: float = math.inf
    stamps_the_end: bool = False
    reverses: bool = False


_DRIVERS = {
    "standard": _Driver(),
    "instant": _Driver(),
    "sllidar": _Driver(reverses=True),
    "ldlidar": _Driver(math.nan, stamps_the_end=True),
    "urg": _Driver(math.nan),
    "zeros": _Driver(0.0),
}


@dataclass(frozen=True)
class LaserMessage:
    """The fields of a sensor_msgs/LaserScan, with the stamp in seconds."""

    stamp: float
    angle_min: float
    angle_max: float
    angle_increment: float
    time_increment: float
    scan_time: float
    range_min: float
    range_max: float
    ranges: Array


class SimulatedLidar:
    def __init__(
        self,
        settings: LidarSettings,
        period: float,
        field_of_view: float = TAU,
        limits: tuple[float, float] = (0.1, 8.0),
    ) -> None:
        self._settings, self._period, self._limits = settings, period, limits
        self._driver = _DRIVERS[settings.lidar_driver]
        beams = settings.beams or 360
        self._step = min(field_of_view, TAU) / beams
        self._bearings = self._step * (np.arange(beams) - beams // 2)
        is_instant = settings.lidar_driver == "instant"
        self.duration = 0.0 if is_instant else period * min(field_of_view / TAU, 1.0)
        """Seconds that one sweep takes."""
        # When each beam is taken, as a share of the sweep.
        self._shares = (np.arange(beams) / beams)[:: -1 if self._driver.reverses else 1]

    def sweep(
        self,
        end: float,
        poses: tuple[Pose, Pose],
        solids: Shapes,
        moving: Callable[[float], Shapes],
        rng: np.random.Generator,
    ) -> LaserMessage:
        """The sweep that ends at `end`, in which the lidar went from one pose to the other.

        `moving` gives legs and the like at a time during the sweep.
        """
        settings, (nearest, furthest) = self._settings, self._limits
        first, last = np.array(poses)[:, :, None]
        origins = first[:2] + (last[:2] - first[:2]) * self._shares
        angles = first[2] + wrap_angle(last[2] - first[2]) * self._shares + self._bearings
        reach = furthest + poses[0].distance_to(poses[1])
        ranges = solids.near(poses[0].x, poses[0].y, reach).cast(origins, angles)
        for part in np.array_split(np.arange(len(angles)), min(_MOMENTS, len(angles))):
            shapes = moving(end - self.duration * (1 - float(self._shares[part].mean())))
            ranges[part] = np.minimum(ranges[part], shapes.cast(origins[:, part], angles[part]))

        # A beam that straddles an edge reads somewhere between the two surfaces.
        with np.errstate(invalid="ignore"):
            step = np.diff(ranges, append=ranges[-1])
        stray = np.isfinite(step) & (np.abs(step) > _EDGE)
        stray &= rng.random(len(ranges)) < settings.stray_returns
        ranges[stray] += rng.random(stray.sum()) * step[stray]
        ranges += rng.normal(0, settings.beam_std, len(ranges))
        is_lost = (ranges > furthest) | (rng.random(len(ranges)) < settings.dropouts)
        ranges[ranges < nearest] = -math.inf
        ranges[is_lost] = self._driver.no_return
        return LaserMessage(
            stamp=round(end if self._driver.stamps_the_end else end - self.duration, 9),
            angle_min=float(self._bearings[0]),
            angle_max=float(self._bearings[-1]),
            angle_increment=self._step,
            time_increment=self.duration / len(ranges),
            scan_time=self._period,
            range_min=nearest,
            range_max=furthest,
            ranges=ranges.astype(np.float32),
        )
