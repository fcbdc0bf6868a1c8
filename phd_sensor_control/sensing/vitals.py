"""Whether a lidar or a sonar is alive.

A beam that is covered, masked or broken reads just as one does on open ground. So "no return" is
believed only from a direction that has had a return, and in which nothing has since vanished.
A driver that has hung goes on sending its last reading, which no sensor does while it moves.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.ndimage import minimum_filter1d

from ..models.geometry import TAU, Array, Pose
from ..models.occupancy import OccupancyMap
from .lidar.plane import place, seen_from
from .lidar.sweep import Beams

_SECTORS = 72
_WIDEST_GONE = 6  # sectors, or 30 degrees; nobody clears so much of the view between two sweeps
_MOVE = 0.05  # m or rad, which changes what a working sensor reads
# One or two may be jumps of localisation, under a simulated lidar that has no noise.
_SWEEP_MOVES = 3
# A wall beside the path gives a sonar the same centimetres for a while.
_ECHO_MOVES = 10


class _Repeats:
    """Counts the moves of a sensor over which its reading has stayed exactly the same."""

    def __init__(self) -> None:
        self._reading, self._pose, self.moves = b"", Pose(0.0, 0.0), 0

    def is_stale(self, reading: bytes, pose: Pose) -> bool:
        """Whether this reading was first made somewhere else. An empty one never was."""
        if not reading or reading != self._reading:
            self._reading, self._pose, self.moves = reading, pose, 0
            return False
        x, y, yaw = pose.relative_to(self._pose)
        if max(math.hypot(x, y), abs(yaw)) <= _MOVE:
            return False
        self._pose, self.moves = pose, self.moves + 1
        return True


class LidarVitals:
    def __init__(self, max_range: float) -> None:
        self._max_range, self._repeats = max_range, _Repeats()
        self._works = np.zeros(_SECTORS, dtype=bool)
        self._returns = np.zeros(0, dtype=complex)
        self._is_blank = False

    @property
    def is_unproven(self) -> bool:
        return not self._works.any()

    @property
    def fault(self) -> str:
        """Why the latest sweep is no evidence at all; empty if it is some."""
        if self._repeats.moves >= _SWEEP_MOVES:
            return "it repeats one sweep while the robot moves, so its driver has probably hung"
        if self._is_blank:
            return "its sweeps are blank, so it is probably covered or broken"
        return ""

    def believed(self, beams: Beams, pose: Pose, walls: OccupancyMap | None) -> Array | None:
        """The beams' depths as a `Coverage` holds them. None for a sweep that was sent twice."""
        has_returns = bool(len(beams.hits))
        is_stale = self._repeats.is_stale(beams.depths.tobytes() * has_returns, pose)
        if self._repeats.moves >= _SWEEP_MOVES:
            return np.zeros(len(beams.depths))
        if is_stale:
            return None
        sectors, is_silent = _sector(beams.bearings), beams.depths == np.inf
        if self._has_vanished(beams, sectors, pose) or (
            not has_returns and self._is_walled_in(beams, pose, walls)
        ):
            self._works[:], self._is_blank = False, True
        self._is_blank = (self._is_blank or not is_silent.any()) and not has_returns
        self._works[sectors[beams.hits]] = True
        self._returns = place(beams.points, pose)
        return np.where(is_silent & ~self._works[sectors], np.nan, beams.depths)

    def _has_vanished(self, beams: Beams, sectors: Array, pose: Pose) -> bool:
        """Whether a wide stretch of the last sweep's returns is in view, and gives none now."""
        is_gone = np.zeros(_SECTORS, dtype=bool)
        is_gone[sectors] = True
        widest = min(_WIDEST_GONE, int(is_gone.sum()))
        is_gone[sectors[beams.depths != np.inf]] = False
        if is_gone.sum() < widest:
            return False
        before = seen_from(self._returns, pose)
        # A wall at the limit of the lidar's reach comes and goes.
        expected = _sector(np.angle(before[np.abs(before) < 0.9 * beams.reach]))
        is_gone &= np.bincount(expected, minlength=_SECTORS) > 0
        return bool(minimum_filter1d(is_gone, widest, mode="wrap").any())

    def _is_walled_in(self, beams: Beams, pose: Pose, walls: OccupancyMap | None) -> bool:
        if walls is None:
            return False
        # Dark walls fade well before a lidar's stated reach.
        on_walls = walls.cast(pose, beams.bearings, min(beams.reach, self._max_range) / 2)
        # One wall, which may be glass, fills less than half a turn.
        return bool(np.isfinite(on_walls).sum() * beams.step > np.pi)


class SonarVitals:
    """A sonar often misses an echo, so that alone is no sign of a fault."""

    def __init__(self) -> None:
        self._repeats, self._works = _Repeats(), False

    @property
    def fault(self) -> str:
        if self._repeats.moves >= _ECHO_MOVES:
            return "it repeats one range while the robot moves, so its driver may have hung"
        return ""

    def believed(self, echo: float, pose: Pose) -> float:
        """The depth of the cone as a `Coverage` holds it."""
        is_heard = math.isfinite(echo)
        self._works |= is_heard
        self._repeats.is_stale(echo.hex().encode() * is_heard, pose)
        if self.fault:
            return 0.0
        return math.nan if echo == math.inf and not self._works else echo


def _sector(bearings: Array) -> Array:
    return np.floor(bearings * (_SECTORS / TAU)).astype(np.intp) % _SECTORS
