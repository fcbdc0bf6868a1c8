"""Where a robot believes that it is: its true pose, with drift, jumps and a slow error."""

from __future__ import annotations

import cmath
import math

import numpy as np

from ..models.geometry import Pose
from ..settings.world import LocalisationSettings

_ERROR_LASTS = 30.0  # s; about as long as a robot keeps the same walls in view


class Localisation:
    """The error turns the world about its origin and then shifts it. Points are x + iy."""

    def __init__(
        self, settings: LocalisationSettings, start: Pose, rng: np.random.Generator
    ) -> None:
        self._settings, self._rng = settings, rng
        self._pose, self._time = start, 0.0
        self._turn, self._shift = 0.0, 0j
        self._slow = settings.pose_std * self._draw()
        self._jumps = np.reshape(settings.jumps, (-1, 4)).tolist()

    def advance(self, time: float, pose: Pose) -> None:
        """The robot has truly come to this pose."""
        settings = self._settings
        if settings.drift or settings.yaw_drift:
            turned = abs(math.remainder(pose.yaw - self._pose.yaw, math.tau))
            driven = self._pose.distance_to(pose)
            turn = settings.yaw_drift * math.sqrt(driven + turned) * self._rng.normal()
            self._slip(pose, settings.drift * math.sqrt(driven) * self._draw(), turn)
        if settings.pose_std:
            kept = math.exp((self._time - time) / _ERROR_LASTS)
            fresh = settings.pose_std * math.sqrt(1 - kept**2) * self._draw()
            self._slow = kept * self._slow + fresh
        for when, x, y, yaw in self._jumps:
            if self._time < when <= time:
                self._slip(pose, complex(x, y), yaw)
        self._pose, self._time = pose, time

    def believed(self, pose: Pose) -> Pose:
        place = complex(pose.x, pose.y) * cmath.exp(1j * self._turn) + self._shift + self._slow
        return Pose(place.real, place.imag, pose.yaw + self._turn)

    def actual(self, believed: Pose) -> Pose:
        place = complex(believed.x, believed.y) - self._shift - self._slow
        place *= cmath.exp(-1j * self._turn)
        return Pose(place.real, place.imag, believed.yaw - self._turn)

    def _slip(self, pose: Pose, shift: complex, turn: float) -> None:
        """Add an error that turns about the robot, not about the origin."""
        lever = complex(pose.x, pose.y) * cmath.exp(1j * self._turn)
        self._shift += shift + lever * (1 - cmath.exp(1j * turn))
        self._turn += turn

    def _draw(self) -> complex:
        return complex(*self._rng.standard_normal(2))
