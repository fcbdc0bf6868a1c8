"""One class for each kind of sensor: what follows from how it works, whatever it measures.

A sensor's settings choose its kind, so a user's own `RangeSensor` has one too.
"""

from __future__ import annotations

import math

import numpy as np

from ..settings.declaration import Floats
from ..settings.sensing import SensorSettings
from .geometry import Array
from .heights import Heights
from .scan import Scan


class Scanner:
    """Reports every target that it detects, in each scan, as the paper's sensor does."""

    most_returns = math.inf
    is_planar = False
    """Whether it sees a target only where that crosses its own plane."""
    is_masked_by_nearest = False
    """Whether the nearest thing in view hides all others."""
    needs_transponder = False
    """Whether only tags answer it, so that it sees no obstacle, person or robot without one."""
    survival = 0.99
    """The chance that a target which it has found is still there a second later."""
    max_spread = math.inf
    """Metres. A target that it has found, and that is less well located, is not reported."""
    fading_time = 3.0
    """Seconds for which an error that is not white lasts."""
    burst = 0.0
    """Seconds for which it may give false readings that agree with each other."""
    extent = 0.0
    """Metres from the part of a target that it ranges to the target's centre."""
    least_misses = 0.0
    """The chance of a miss that is allowed for, whatever the settings say."""
    least_delay = 0.0
    """Metres of noise below which a target's own offset does not shrink with the stated noise."""

    def __init__(self, settings: SensorSettings) -> None:
        self._settings = settings

    def hears_tags(self, scan: Scan) -> bool:
        """Whether its targets in this scan are tags, with names or without."""
        return self.needs_transponder or bool(scan.tags)

    def heights(self, stated: Floats, scan: Scan) -> Heights | None:
        """Of new targets. None where they are all in the sensor's own plane."""
        if self.is_planar:
            return None
        return Heights.expected(stated, scan.height, self.hears_tags(scan), bool(scan.anchor))

    def answer_chance(self, interval: float) -> float:
        """Scales pD in a scan that covers this many seconds."""
        return 1.0

    def returned(self, nearest_first: Array, rng: np.random.Generator) -> Array:
        """Which of these detections one message holds."""
        return nearest_first

    def calibration_stds(self, noise: float) -> tuple[float, float, float]:
        """How far off its scale, its offset (m) and its stamps (s) may be."""
        return 0.02, noise / 2, 1e-6


class Lidar(Scanner):
    """Sees people's legs. They vanish behind things, and are then soon anywhere."""

    is_planar = True
    survival, max_spread = 0.5, 0.7
    # One leg hides the other for as long as a person stands, and is 0.1 m from their centre.
    extent = 0.1 / math.sqrt(2)


class Radar(Scanner):
    """Gives the places of moving bodies, as a camera's detector does too. They come and go."""

    is_planar = True
    survival, max_spread, burst = 0.9, 1.5, 0.4


class Sonar(Scanner):
    """Hears the nearest echo in its cone. A target that slips between two cones is soon lost."""

    most_returns, is_planar, is_masked_by_nearest = 1, True, True
    survival, max_spread, extent = 0.95, 1.0, 0.15

    def returned(self, nearest_first: Array, rng: np.random.Generator) -> Array:
        return nearest_first[:1]


class Radio(Scanner):
    """Polls one tag at a time. Tags stay for long, and may be silent for minutes."""

    most_returns, needs_transponder = 1, True
    survival, fading_time, burst = 0.999, 1.0, 0.3
    # Any tag may go to sleep, and each has an antenna with a delay of its own.
    least_misses, least_delay = 0.1, 0.15

    def answer_chance(self, interval: float) -> float:
        return -math.expm1(-interval / self._settings.revisit_time)

    def returned(self, nearest_first: Array, rng: np.random.Generator) -> Array:
        return rng.permutation(nearest_first)[:1]

    def calibration_stds(self, noise: float) -> tuple[float, float, float]:
        return 0.03, max(0.1, noise / 2), 0.07


def kind_of(settings: SensorSettings) -> Scanner:
    gives_places = settings.reads_points or settings.target_size
    of_all = Lidar if settings.input == "laser" else Radar if gives_places else Scanner
    return {"all": of_all, "nearest": Sonar, "one": Radio}[settings.returns](settings)
