"""Whether a lidar or a sonar is alive.

A beam that is covered, masked or broken reads just as one does on open ground. So "no return" is
believed only from a direction that has had a return, and in which nothing has since vanished.
A driver that has hung goes on sending its last reading, which no sensor does while it moves.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ...models.geometry import TAU, Array, Pose
from ...models.occupancy import OccupancyMap
from ..lidar.plane import place, seen_from
from ..lidar.sweep import Beams

_SECTORS = 72
_WIDEST_GONE = 6  # sectors, or 30 degrees; nobody clears so much of the view between two sweeps
_MOVE = 0.05  # m or rad, which changes what a working sensor reads
# One or two may be jumps of localisation, under a simulated lidar that has no noise.
_SWEEP_MOVES = 3
# A wall beside the path gives a sonar the same centimetres for a while, but not once it turns.
_ECHO_MOVES, _ECHO_TURN = 10, 1.0  # and rad
_ECHOES_KEPT = 4  # A sonar misses about one echo in seven, and so hardly ever this many in a row.


class _Repeats:
    """Counts the moves of a sensor over which each of its beams has read exactly the same."""

    def __init__(self) -> None:
        self._depths, self._pose, self.moves = np.zeros(0), Pose(math.inf, 0.0), np.zeros(0)
        self.turned = 0.0
        """Radians, since any beam changed."""

    def is_stale(self, depths: Array, pose: Pose) -> bool:
        """Whether the whole reading was made somewhere else."""
        if len(depths) != len(self._depths):
            self._depths, self.moves = np.full(len(depths), np.nan), np.zeros(len(depths))
        is_same, self._depths = depths == self._depths, depths
        turn = abs(math.remainder(pose.yaw - self._pose.yaw, TAU))
        if has_moved := max(pose.distance_to(self._pose), turn) > _MOVE:
            self._pose = pose
        self.moves = (self.moves + has_moved) * is_same
        self.turned = (self.turned + turn * has_moved) * bool(is_same.all())
        return has_moved and bool(is_same.all())


class LidarVitals:
    def __init__(self, max_range: float) -> None:
        self._max_range, self._repeats = max_range, _Repeats()
        self._works = np.zeros(_SECTORS, dtype=bool)
        self._returns = np.zeros(0, dtype=complex)
        self._is_blank = self._has_hung = False

    @property
    def is_unproven(self) -> bool:
        return not self._works.any()

    @property
    def fault(self) -> str:
        """Why the latest sweep is no evidence at all; empty if it is some."""
        if self._has_hung:
            return "it repeats one sweep while the robot moves, so its driver has probably hung"
        if self._is_blank:
            return "its sweeps are blank, so it is probably covered or broken"
        return ""

    def believed(self, beams: Beams, pose: Pose, walls: OccupancyMap | None) -> Array | None:
        """The beams' depths as a `Coverage` holds them. None for a sweep that was sent twice."""
        has_returns = bool(len(beams.hits))
        is_stale = self._repeats.is_stale(beams.depths, pose) and has_returns
        self._has_hung = has_returns and self._repeats.moves.min() >= _SWEEP_MOVES
        if self._has_hung:
            return np.zeros(len(beams.depths))
        if is_stale:
            return None
        sectors, is_silent = _sector(beams.bearings), beams.is_silent
        if self._has_vanished(beams, sectors, pose) or (
            not has_returns and self._is_walled_in(beams, pose, walls)
        ):
            self._works[:], self._is_blank = False, True
        self._is_blank = (self._is_blank or not is_silent.any()) and not has_returns
        self._works[sectors[beams.hits]] = True
        self._returns = place(beams.points, pose)
        depths = np.where(is_silent, np.where(self._works[sectors], np.inf, np.nan), beams.depths)
        return np.where(self._hung_beams(beams), 0.0, depths)

    def _hung_beams(self, beams: Beams) -> Array:
        """A sweep may be merged from two lidars, of which one has hung."""
        is_hung = self._repeats.moves >= _SWEEP_MOVES
        if not is_hung[beams.hits].any():
            return np.zeros_like(is_hung)
        width = min(math.ceil(_WIDEST_GONE * TAU / _SECTORS / beams.step), len(is_hung))
        is_hit = np.isin(np.arange(len(is_hung)), beams.hits)
        return np.asarray(minimum_filter1d(is_hung, width) & maximum_filter1d(is_hit, width))

    def _has_vanished(self, beams: Beams, sectors: Array, pose: Pose) -> bool:
        """Whether a wide stretch of the last sweep's returns is in view, and gives none now."""
        is_gone = np.zeros(_SECTORS, dtype=bool)
        is_gone[sectors] = True
        widest = min(_WIDEST_GONE, int(is_gone.sum()))
        is_gone[sectors[~beams.is_silent]] = False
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
        self._echoes: deque[float] = deque(maxlen=_ECHOES_KEPT)

    @property
    def fault(self) -> str:
        if self._repeats.turned > _ECHO_TURN and self._echoes[-1] < math.inf:
            return "it repeats one range while the robot turns, so its driver has probably hung"
        return ""

    def believed(self, echo: float, pose: Pose) -> float:
        """The depth of the cone as a `Coverage` holds it."""
        self._echoes.append(echo)
        self._repeats.is_stale(np.array([echo]), pose)
        self._works |= echo < math.inf
        is_held = echo < math.inf and self._repeats.moves[0] >= _ECHO_MOVES
        return min(self._echoes) if self._works and not is_held else math.nan


def _sector(bearings: Array) -> Array:
    return np.floor(bearings * (_SECTORS / TAU)).astype(np.intp) % _SECTORS
