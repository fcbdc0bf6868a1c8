"""The lidar's path through the scene, as its own sweeps show it.

The memory is kept in this frame and not in the map's, so wheel slip does not smear it, a jump of
localisation does not move it, and a robot with no pose at all still has one.
"""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from ...models.geometry import Array, Pose
from .matching import Outline, Reference
from .plane import place, scaled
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
_POOR_FIT = 0.2
"""The share of a sweep that must fit nothing before other turn rates are searched."""
_SWERVE_COST = 4.0
"""Log-odds against the turn rate changing sharply in one sweep."""
_STANDING = 0.02
"""Metres or radians in one sweep."""
_BENT = 0.05
"""Radians. A sweep that was straightened this wrongly would hand its bend on to later ones."""


class _Motion(NamedTuple):
    cost: float
    pose: Pose
    velocity: Pose
    unmatched: float


class LidarOdometry:
    def __init__(self) -> None:
        self.pose = self._velocity = Pose(0.0, 0.0)
        self._last: tuple[float, Pose] | None = None
        self._has_pose, self._turn_rate = False, 0.0
        self.forget_outlines()

    def forget_outlines(self) -> None:
        """For when they turn out to have been straightened wrongly."""
        self._outlines: deque[Outline] = deque(maxlen=_OUTLINES)
        self._reference, self._outline_time = Reference(), -math.inf

    def follow(self, beams: Beams, time: float, reported: Pose, velocity: Pose) -> Beams:
        """Move `pose` to this sweep, and return the sweep straightened."""
        last, self._last = self._last, (time, reported)
        if last is None:
            self._turn_rate = velocity.yaw
            return beams.straightened(velocity)
        interval = time - last[0]
        move, coasted = reported.relative_to(last[1]), scaled(self._velocity, interval)
        # A pose that has never changed may be no pose.
        self._has_pose |= any(move)
        is_bent = self._has_pose and abs(move.yaw - self._turn_rate * interval) > _BENT
        if is_bent and self._outline_time == last[0]:
            self._outlines.pop()
            self._reference, self._outline_time = Reference(self._outlines), -math.inf
        surprise = max(map(abs, move.relative_to(coasted)))
        guesses = []
        if self._has_pose:
            guesses.append((move, velocity, odometry_error(move), (surprise / _JUMP) ** 2))
        if not self._has_pose or surprise > _COASTING_ERROR[0]:
            guesses.append((coasted, self._velocity, _COASTING_ERROR, _COASTING_COST))
        fits = [self._fit(beams, *guess) for guess in guesses]
        # With no pose, and under way, a poor fit is as likely to be a wrong step as a turn.
        knows_step = self._has_pose or max(map(abs, coasted)) < _STANDING
        if knows_step and min(fits).unmatched > _POOR_FIT and beams.delays.max() > 0:
            # A turn that began or ended after the stamp is in no pose yet.
            step, rate, stds, doubt = guesses[0]
            more = self._reference.missed_turn_rate(
                beams.straightened(rate), self.pose.compose(step)
            )
            rate = rate._replace(yaw=rate.yaw + more)
            fits.append(self._fit(beams, step, rate, stds, doubt + _SWERVE_COST))
        _, pose, velocity, _ = min(fits)
        if interval > 0:
            self._velocity = scaled(pose.relative_to(self.pose), 1 / interval)
        self.pose, self._turn_rate = pose, velocity.yaw
        return beams.straightened(velocity)

    def _fit(
        self, beams: Beams, step: Pose, rate: Pose, stds: tuple[float, float, float], doubt: float
    ) -> _Motion:
        fit = self._reference.match(beams.straightened(rate), self.pose.compose(step), stds)
        more = math.copysign(max(abs(fit.turn_rate) - _RATE_NOISE, 0.0), fit.turn_rate)
        return _Motion(
            fit.cost + doubt, fit.pose, rate._replace(yaw=rate.yaw + more), fit.unmatched
        )

    def remember(self, fixed: Array, time: float) -> None:
        """Offer the last sweep's returns on things that do not move, for later ones to match."""
        if time - self._outline_time < _OUTLINE_INTERVAL:
            return
        points, normals = Outline.through(fixed)
        turned = place(normals, Pose(0.0, 0.0, self.pose.yaw))
        self._outlines.append(Outline(place(points, self.pose), turned))
        self._reference, self._outline_time = Reference(self._outlines), time
