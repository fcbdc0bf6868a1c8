"""The lidar's path through the scene, as its own sweeps show it.

The memory is kept in this frame and not in the map's, so wheel slip does not smear it, a jump of
localisation does not move it, and a robot with no pose at all still has one.
"""

from __future__ import annotations

import math
from collections import deque

from ...models.geometry import Array, Pose
from .matching import Outline, Reference
from .plane import move_between, place, scaled
from .sweep import Beams
from .timing import odometry_error

_OUTLINES = 4
_OUTLINE_INTERVAL = 0.35
"""Seconds between the sweeps that are matched against."""
_COASTING_ERROR = (0.06, 0.06, 0.2)
"""Metres, radians and rad/s that a robot strays from a constant velocity in one sweep."""
_COASTING_COST = 4.0
"""Log-odds against the reported pose being wrong."""
_RATE_NOISE = 0.05
"""rad/s taken off a fitted turn rate, so that no sweep hands its own bend on for ever."""
_JUMP = 0.3
"""Metres or radians off a constant velocity, in one sweep, that no robot can drive."""


class LidarOdometry:
    def __init__(self) -> None:
        self.pose = self._velocity = Pose(0.0, 0.0)
        self._last: tuple[float, Pose] | None = None
        self._has_pose = False
        self.forget_outlines()

    def forget_outlines(self) -> None:
        """For when they turn out to have been straightened wrongly."""
        self._outlines: deque[Outline] = deque(maxlen=_OUTLINES)
        self._reference, self._outline_time = Reference(), -math.inf

    def follow(self, beams: Beams, time: float, reported: Pose, velocity: Pose) -> Beams:
        """Move `pose` to this sweep, and return the sweep straightened."""
        last, self._last = self._last, (time, reported)
        if last is None:
            return beams.straightened(velocity)
        interval = time - last[0]
        move, coasted = move_between(last[1], reported), scaled(self._velocity, interval)
        # A pose that has never changed may be no pose.
        self._has_pose |= any(move)
        surprise = max(map(abs, move_between(coasted, move)))
        guesses = []
        if self._has_pose:
            guesses.append((move, velocity, odometry_error(move), (surprise / _JUMP) ** 2))
        if not self._has_pose or surprise > _COASTING_ERROR[0]:
            guesses.append((coasted, self._velocity, _COASTING_ERROR, _COASTING_COST))
        fits = []
        for step, rate, stds, doubt in guesses:
            fit = self._reference.match(beams.straightened(rate), self.pose.compose(step), stds)
            more = math.copysign(max(abs(fit.turn_rate) - _RATE_NOISE, 0.0), fit.turn_rate)
            fits.append((fit.cost + doubt, fit.pose, rate._replace(yaw=rate.yaw + more)))
        _, pose, velocity = min(fits)
        if interval > 0:
            self._velocity = scaled(move_between(self.pose, pose), 1 / interval)
        self.pose = pose
        return beams.straightened(velocity)

    def remember(self, fixed: Array, time: float) -> None:
        """Offer the last sweep's returns on things that do not move, for later ones to match."""
        if time - self._outline_time < _OUTLINE_INTERVAL:
            return
        points, normals = Outline.through(fixed)
        turned = place(normals, Pose(0.0, 0.0, self.pose.yaw))
        self._outlines.append(Outline(place(points, self.pose), turned))
        self._reference, self._outline_time = Reference(self._outlines), time
