"""The memory of the scene: a bounded set of earlier sweeps, thinned out with age.

Each one is asked about a place: had it a return there, did it see through, or could it not tell?
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln

from ...models.geometry import Array, Pose
from .sweep import SECTORS, Beams, sector

_SWEEPS = 24
_SHORTEST_INTERVAL = 0.09
"""Seconds between remembered sweeps."""
_OLDEST = 60.0
_RECENT = 0.25
"""Seconds. A return this young may be the same foot, and is no sign of furniture."""

_CELLS, _CELL = 512, 0.04
_DOUBLING = 5.0
"""Metres from the lidar at which cells are twice as long: its errors grow with distance too."""
_BLOT = np.array([_CELLS * i + j for i in range(-2, 3) for j in range(-2, 3) if abs(i * j) < 4])
"""A return marks the cells within two of its own."""
_MOVER, _FIXED = 1, 2
"""A cell with both, where someone leans on a wall, counts for neither."""
_BEYOND = 0.15
"""Metres that a beam must go on to have passed through a place, and as many again in 10 m."""
_SILENT_BEAM = 0.5
"""What a beam with no return counts, against one that came back: dark things swallow some."""
_ARMS_LENGTH, _SAME_RANGE = 1.0, 0.03
"""A return this near, which keeps its range to within this, is carried by the robot."""
_MISPLACED = 0.3
"""A sweep that sees through this share of today's walls is not where we think, and has no say."""
_ABREAST = 1.0
"""Metres of such wall that may be people, walking abreast."""

_FIXED_SHARE, _MOVER_SHARE = (1.2, 0.25), (0.15, 3.0)
"""Beta distributions of the share of looks that found a place filled, if furniture is there now,
and if a walker is. Glass and thin legs are hit only sometimes."""


class Looks(NamedTuple):
    """For each place, how many remembered sweeps found what."""

    fixed: Array
    free: Array
    """A beam went through and came back from further on."""
    silent: Array
    """A beam went that way and never came back."""
    walker: Array
    filled_for: Array
    """Seconds since the oldest return."""

    def novelty(self, filled: Array) -> Array:
        """The log-ratio of how likely a place is to have been `filled` so often, and empty as
        often as it was, if a walker is there now, and if furniture is."""
        empty = self.free + _SILENT_BEAM * self.silent
        # Most returns share their history with others, and the beta function is slow.
        histories, own = np.unique(filled + 1j * empty, return_inverse=True)
        mover, fixed = (
            betaln(a + histories.real, b + histories.imag) - betaln(a, b)
            for a, b in (_MOVER_SHARE, _FIXED_SHARE)
        )
        return np.asarray((mover - fixed)[own])


class SceneMemory:
    def __init__(self) -> None:
        self._times = np.full(_SWEEPS, -np.inf)
        self._origins = np.zeros((_SWEEPS, 1), dtype=complex)
        self._turns = np.ones((_SWEEPS, 1), dtype=np.complex64)
        self._depths = np.zeros((_SWEEPS, SECTORS), dtype=np.float32)
        self._marks = np.zeros((_SWEEPS, _CELLS**2), dtype=np.uint8)

    def recall(self, points: Array, wall_lengths: Array, pose: Pose, time: float) -> Looks:
        """The history of the places of these returns, which are in the frame of `pose`.

        `wall_lengths` has the metres of wall that each return stands for.
        """
        ages, rows, seen = self._views(points, pose, time)
        distances, now = np.abs(seen), np.abs(points).astype(np.float32)
        marks = self._marks.take(rows * _CELLS**2 + _cell(seen, distances))
        depths = self._depths.take(rows * SECTORS + sector(seen))
        fixed, through = marks == _FIXED, (marks == 0) & passes(depths, distances)
        free = through & (depths < np.inf)
        # From further away than now, a silent beam may just have been too weak.
        silent = (through & ~free) * (np.minimum(now / (distances + 1e-6), 1) ** 2) ** 2

        against, in_favour = free @ wall_lengths, fixed @ wall_lengths
        trusted = 1.0 * (against <= _MISPLACED * (against + in_favour) + _ABREAST)
        is_past = 1.0 * (ages > _RECENT)
        return Looks(
            is_past @ fixed,
            trusted @ free,
            trusted @ silent,
            is_past @ (marks == _MOVER),
            (ages[:, None].astype(np.float32) * (marks > 0)).max(axis=0, initial=0.0),
        )

    def carried(self, points: Array, pose: Pose, time: float) -> Array:
        """Which returns have kept their place beside the lidar as it moved: the robot's own."""
        near = np.flatnonzero(np.abs(points) < _ARMS_LENGTH)
        carried = np.zeros(len(points), dtype=bool)
        if near.size:
            _, rows, seen = self._views(points[near], pose, time)
            moved = np.abs(seen - points[near]) > _BEYOND
            kept = np.abs(self._depths[rows, sector(points[near])] - np.abs(points[near]))
            looks = np.count_nonzero(moved, axis=0)
            carried[near] = np.count_nonzero(moved & (kept < _SAME_RANGE), axis=0) > 0.6 * looks
        return carried

    def filled(self, points: Array, pose: Pose, time: float) -> Array:
        """The share of remembered sweeps that had a return at each place."""
        ages, rows, seen = self._views(points, pose, time)
        marks = self._marks.take(rows * _CELLS**2 + _cell(seen, np.abs(seen)))
        return np.asarray(np.count_nonzero(marks, axis=0) / max(len(ages), 1))

    def _views(self, points: Array, pose: Pose, time: float) -> tuple[Array, Array, Array]:
        """The sweeps' ages (K,), their slots (K, 1), and the points (K, N) in their frames."""
        slots = np.flatnonzero(self._times > time - _OLDEST)
        # Relative to the lidar, so that single precision is enough however far it has driven.
        turned = (points * np.exp(1j * pose.yaw)).astype(np.complex64)
        shifts = (complex(pose.x, pose.y) - self._origins[slots]).astype(np.complex64)
        return time - self._times[slots], slots[:, None], (turned + shifts) * self._turns[slots]

    def remember(self, beams: Beams, moving: Array, pose: Pose, time: float) -> None:
        """`moving` marks the returns on people, so that they never become part of the scene."""
        if time - self._times.max() < _SHORTEST_INTERVAL:
            return
        slot = self._least_needed(time)
        self._times[slot] = time
        self._origins[slot], self._turns[slot] = complex(pose.x, pose.y), np.exp(-1j * pose.yaw)
        self._depths[slot] = beams.panorama
        cells = _cell(beams.points, np.abs(beams.points))[:, None] + _BLOT
        self._marks[slot] = 0
        self._marks[slot, cells[moving]] = _MOVER
        self._marks[slot, cells[~moving]] |= _FIXED

    def _least_needed(self, time: float) -> int:
        """An empty or expired slot, or else the one whose neighbours are nearest for their age."""
        order = np.argsort(self._times)
        ages = time - self._times[order]
        if ages[0] >= _OLDEST:
            return int(order[0])
        return int(order[1 + np.argmin((ages[:-2] - ages[2:]) / (ages[1:-1] + 1.0))])


def passes(depths: Any, distances: Any) -> Any:
    """Whether beams of these depths went clearly through places at these distances."""
    return depths > distances * (1 + _BEYOND / 10) + _BEYOND


def _cell(points: Array, distances: Array) -> Array:
    squeezed = points * (np.log1p(distances / _DOUBLING) * (_DOUBLING / _CELL) / (distances + 1e-6))
    rows, columns = (
        np.minimum(np.maximum(axis + _CELLS / 2, 2), _CELLS - 3).astype(np.int32)
        for axis in (squeezed.real, squeezed.imag)
    )
    return np.asarray(rows * _CELLS + columns)
