"""When each beam was measured. Drivers differ and messages do not say, so it is learned.

While the robot turns, only the right timing makes a sweep fit an earlier one, and the map.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.geometry import Pose
from ...models.occupancy import OccupancyMap
from .matching import Outline, Reference, thinned
from .plane import as_rows, move_between, place, scaled
from .sweep import Beams

PoseAt = Callable[[float], Pose | None]

_TIMINGS = ((0, 1), (1, 0), (-1, 0), (0, -1), (0, 0))
"""When a message's first and last beam were measured, in sweeps after its stamp: as LaserScan
defines it, reversed, the same two stamped at the end, and all at once."""
_TRIAL_INTERVAL = 0.5
"""Seconds between compared sweeps, for the robot to have turned."""
_TELLING_TURN = 0.03
"""Radians within one sweep. With less, all timings fit alike."""
_HEAD_START = 10.0
"""Log-likelihood by which another timing must beat the one that the message claims."""
_SETTLED = 200.0
"""A lead in log-likelihood that ends the trials."""
_MAP_ERROR = 0.15
"""Metres between a wall on the map and a well-localised robot's view of it."""


class _Trial(NamedTuple):
    time: float
    pose: Pose
    beams: list[Beams]
    """Under each timing."""
    turn: float


class SweepTiming:
    def __init__(self, claims_a_duration: bool) -> None:
        self._costs = np.full(len(_TIMINGS), _HEAD_START)
        self._costs[0 if claims_a_duration else -1] = 0.0
        self._last: _Trial | None = None

    def span(self, duration: float) -> tuple[float, float]:
        """Seconds from the stamp to the message's first and last beam."""
        first, last = _TIMINGS[int(self._costs.argmin())]
        return first * duration, last * duration

    def learn(
        self,
        beams: Beams,
        duration: float,
        time: float,
        pose: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> bool:
        """Try each timing on this sweep, if that is due. Returns whether the best one changed."""
        best, second = np.argsort(self._costs)[:2]
        last = self._last
        if self._costs[second] - self._costs[best] > _SETTLED or (
            last and time - last.time < _TRIAL_INTERVAL
        ):
            return False
        spans = [(first * duration, end * duration) for first, end in _TIMINGS]
        velocities = [velocity_during(span, time, pose, pose_at) for span in spans]
        tried = [beams.straightened(v, *span) for v, span in zip(velocities, spans, strict=True)]
        turn = duration * max(abs(velocity.yaw) for velocity in velocities)
        self._last = _Trial(time, pose, tried, turn)
        if walls is not None and turn > _TELLING_TURN:
            for index, candidate in enumerate(tried):
                gaps = walls.wall_distance(as_rows(place(candidate.points, pose)))
                misfit = np.minimum(gaps / _MAP_ERROR, 2.0) ** 2 / 2
                # Neighbouring returns share their error: a sweep counts as thirty.
                self._costs[index] += 30 * misfit.sum() / max(len(misfit), 1)
        if last and max(turn, last.turn) > _TELLING_TURN:
            move = move_between(last.pose, pose)
            for index, (before, now) in enumerate(zip(last.beams, tried, strict=True)):
                reference = Reference([Outline.through(before.points)])
                points = thinned(now.points)
                fit = reference.match(points, move, *odometry_error(move))
                self._costs[index] += fit.cost * min(1.0, 100 / max(len(points), 1))
        return bool(self._costs.argmin() != best)


def velocity_during(span: tuple[float, float], time: float, pose: Pose, pose_at: PoseAt) -> Pose:
    """The lidar's, in its own frame; from just before the stamp if later poses are not known."""
    far_end = sum(span)
    for delay in (far_end, -abs(far_end)):
        if delay and (other := pose_at(time + delay)) is not None:
            return scaled(move_between(pose, other), 1 / delay)
    return Pose(0.0, 0.0)


def odometry_error(move: Pose) -> tuple[float, float]:
    """Deviations of position and yaw after a move: wheels slip by a tenth, and stamps jitter."""
    return 0.015 + 0.1 * abs(complex(move.x, move.y)), 0.02 + 0.1 * abs(move.yaw)
