"""When each beam was measured. Drivers differ and messages do not say, so it is learned.

While the robot turns, only the right timing makes a sweep fit an earlier one, and the map.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array, Pose
from ...models.occupancy import OccupancyMap
from .matching import Outline, Reference
from .plane import as_rows, place, scaled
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
_RETURNS_OF_A_SWEEP = 30
"""How many independent ones it is worth against the map, as neighbours share their error."""
_PATCH, _LEAST_PATCHES = 0.5, 10
"""A sweep with returns in fewer squares of this many metres may show nothing but walkers."""
_KNOWN_TURN_RATE = 0.01
"""rad/s of error. A fit that could choose the rate would mend a wrong timing."""


class Taken(NamedTuple):
    beams: Beams
    duration: float
    time: float
    pose: Pose


class _Trial(NamedTuple):
    sweep: Taken
    straight: list[Beams]
    """Under each timing."""
    turn: float


class SweepTiming:
    def __init__(self, claims_a_duration: bool) -> None:
        self._costs = np.full(len(_TIMINGS), _HEAD_START)
        self._costs[0 if claims_a_duration else -1] = 0.0
        self._waiting: Taken | None = None
        self._last: _Trial | None = None

    def span(self, duration: float) -> tuple[float, float]:
        """Seconds from the stamp to the message's first and last beam."""
        first, last = _TIMINGS[int(self._costs.argmin())]
        return first * duration, last * duration

    def learn(self, sweep: Taken, pose_at: PoseAt, walls: OccupancyMap | None) -> bool:
        """Returns whether the best timing has changed."""
        best, second = np.argsort(self._costs)[:2]
        if self._costs[second] - self._costs[best] > _SETTLED:
            return False
        # A sweep is tried when the next one comes, once the poses after its stamp are known.
        waiting, self._waiting = self._waiting, sweep
        if waiting and not (
            self._last and abs(waiting.time - self._last.sweep.time) < _TRIAL_INTERVAL
        ):
            self._try(waiting, sweep.time - waiting.time, pose_at, walls)
        return bool(self._costs.argmin() != best)

    def _try(self, sweep: Taken, known: float, pose_at: PoseAt, walls: OccupancyMap | None) -> None:
        beams, duration, time, pose = sweep
        if len(np.unique(np.round(beams.points / _PATCH))) < _LEAST_PATCHES:
            self._last = None
            return
        straight, turn = [], 0.0
        for first, last in _TIMINGS:
            velocity = velocity_during(min((first + last) * duration, known), time, pose, pose_at)
            straight.append(beams.timed(first * duration, last * duration).straightened(velocity))
            turn = max(turn, abs(velocity.yaw) * duration)
        before, self._last = self._last, _Trial(sweep, straight, turn)
        if walls is not None and turn > _TELLING_TURN:
            self._costs += [misfit(place(tried.points, pose), walls) for tried in straight]
        if before and max(turn, before.turn) > _TELLING_TURN:
            move = pose.relative_to(before.sweep.pose)
            stds = (*odometry_error(move)[:2], _KNOWN_TURN_RATE)
            self._costs += [
                Reference([Outline.through(earlier.points)]).match(later, move, stds).cost
                for earlier, later in zip(before.straight, straight, strict=True)
            ]


def misfit(points: Array, walls: OccupancyMap) -> float:
    """The negative log-likelihood of one sweep's returns, given the map."""
    errors = np.minimum(walls.wall_distance(as_rows(points)) / _MAP_ERROR, 2.0)
    return _RETURNS_OF_A_SWEEP * float(errors @ errors) / 2 / max(len(errors), 1)


def velocity_during(far_end: float, time: float, pose: Pose, pose_at: PoseAt) -> Pose:
    """The lidar's, in its own frame, between the stamp and so many seconds after it.

    Where later poses are not known yet, it is the velocity just before the stamp.
    """
    for delay in (far_end, -abs(far_end)):
        if delay and (other := pose_at(time + delay)) is not None:
            return scaled(other.relative_to(pose), 1 / delay)
    return Pose(0.0, 0.0)


def odometry_error(move: Pose) -> tuple[float, float, float]:
    """Deviations of position, yaw and turn rate. Wheels slip by a tenth, and stamps jitter."""
    return 0.015 + 0.1 * abs(complex(move.x, move.y)), 0.02 + 0.1 * abs(move.yaw), 0.3
