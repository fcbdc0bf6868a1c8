"""Many moving targets before a sensor with bearings, and as many false detections as targets.

The sensor stands far off, so that its noise and clutter are the same all over the ground that it
sees. That is the model of a tracker that takes positions.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from phd_sensor_control.config import config_from_flat
from phd_sensor_control.models.geometry import Array, Pose
from phd_sensor_control.models.motion import build_motion
from phd_sensor_control.models.scan import Scan
from phd_sensor_control.models.sensor import RangeSensor
from phd_sensor_control.randomness import stream

DETECTION, POSITION_STD = 0.9, 2.0
MARGIN = 200.0  # m round the targets' starts, so that they stay in view


class Crowd:
    def __init__(self, count: int, seed: int, side: float = 1000.0) -> None:
        """The targets start in a square with this side."""
        self._seed, distance, half = seed, 10 * side, side / 2 + MARGIN
        self.pose, self.surface = Pose(-distance, 0.0), (2 * half) ** 2
        self.starts = stream(seed, "targets").uniform(-side / 2, side / 2, (2, count))
        sensor = {
            "bearings": True,
            "min_range": distance - half,
            "max_range": distance + half,
            "field_of_view": 2 * math.atan2(half, distance),
            "range_std": POSITION_STD,
            "bearing_std": POSITION_STD / distance,
            "detection_probability": DETECTION,
            "clutter": count,
        }
        settings = {f"sensors.main.{key}": value for key, value in sensor.items()}
        self.config = config_from_flat({"scan_period": 1.0, **settings})
        self.motion = build_motion(self.config.motion)

    def scans(self, count: int) -> Iterator[tuple[Scan, Array]]:
        """Each scan, with the true positions."""
        rng, sensor = stream(self._seed, "measurements"), RangeSensor(self.config.sensors["main"])
        states = np.vstack(
            [self.starts, rng.normal(0, self.motion.prior_std[0], self.starts.shape)]
        )
        transition, noise = self.motion.discretise(1.0)
        for second in range(count):
            view = sensor.view(np.array([self.pose]), states[:2], None)
            ranges, bearings, _ = sensor.sample(view, 1.0, rng)
            yield Scan(float(second), self.pose, ranges, bearings), states[:2]
            states = transition @ states + rng.multivariate_normal([0] * 4, noise, len(states.T)).T
