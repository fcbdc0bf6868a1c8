"""The one rule on driving blind: a robot drives only into space that it has seen to be clear.

All of its width must have been seen lately, and the middle must be in the view of a sensor that is
alive now. So a ring of sonars may drive on what it saw between its cones a moment ago, and a lidar
that is covered, frozen, silent or facing away stops the robot at once.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ...models.geometry import Array, Pose
from ...sensing.coverage import Coverage
from ...sensing.ordering import Rhythm
from .supervisor import patience

CELL = 0.05  # m
# So far may a cell's centre lie from a probe. It must not be inside a door's frame.
_OFF_CENTRE = 0.75 * CELL
_MIDDLE = 0.1  # m to each side; the two front cones of a ring may leave a gap this wide
_MEETING = 0.35  # m ahead of the robot, by which views from its corners have reached the middle
_MOST_CELLS = 400  # across the grid, so 20 m


@dataclass(frozen=True)
class _Watch:
    """One unit's latest scan, and what it does for each step of the way straight ahead."""

    coverage: Coverage
    lifetime: float
    faces: Array
    sees: Array


class ClearSpace:
    def __init__(
        self, radius: float, length: float, reach: float, memory: float, rhythm: tuple[float, float]
    ) -> None:
        """Answers for the `length` metres ahead, from what was seen within `reach` metres.

        `memory` is how many seconds count as lately. `rhythm` is the sensors' stated period, and
        the least time for which a scan shows that its sensor is alive.
        """
        self._radius, self._memory, (self._period, self._timeout) = radius, memory, rhythm
        self._half = min(math.ceil(reach / CELL), _MOST_CELLS // 2)
        self._steps = np.arange(_OFF_CENTRE, min(length, self._half * CELL - radius - CELL), CELL)
        side = max(radius - _OFF_CENTRE, 0.0)
        across = np.linspace(-side, side, 1 + 2 * min(math.ceil(side / CELL), self._half))
        self._probes = _front(radius, self._steps, across)
        middle = np.linspace(-1, 1, 5) * min(_MIDDLE, side)
        either = self._steps, np.maximum(self._steps, _MEETING)
        self._middle = np.concatenate([_front(radius, steps, middle) for steps in either], axis=2)
        self.clear()

    def clear(self) -> None:
        self._watches: dict[tuple[str, int], _Watch] = {}
        self._rhythms: dict[object, Rhythm] = defaultdict(lambda: Rhythm(self._period))
        self._corner = np.zeros(2, dtype=np.int64)
        # When a beam last reached into each cell, and when a sonar's cone last held all of it.
        self._grids = np.full((2, 2 * self._half + 1, 2 * self._half + 1), -np.inf)

    def see(self, coverage: Coverage, robot: Pose) -> None:
        rhythm = self._rhythms[unit := (coverage.sensor, coverage.unit)]
        rhythm.tick(coverage.time)
        # A lidar that fails by degrees must not pass for a slow one, with the robot blind between.
        lifetime = patience(min(rhythm.period, max(self._period, self._timeout)), self._timeout)
        depths, _ = replace(coverage, pose=coverage.mount).beams_at(self._middle)
        faces, sees = np.asarray(np.any([(depths > 0) | np.isnan(depths), depths > 0], axis=2))
        self._watches[unit] = _Watch(coverage, lifetime, faces, sees)
        self._remember(coverage, robot)

    def is_alive(self, now: float) -> bool:
        return bool(self._alive(now))

    def faced(self, now: float) -> float:
        """Metres straight ahead at which a beam points, though it may not have shown it works."""
        return self._first(~self._any([watch.faces for watch in self._alive(now)]))

    def blind_zone(self, now: float) -> float:
        """Metres ahead of the robot's edge in which a sensor that looks there measures nothing."""
        ahead = (watch.coverage for watch in self._alive(now) if watch.faces.any())
        return min((c.mount.x + c.min_range - self._radius for c in ahead), default=0.0)

    def is_empty(self, points: Array, now: float) -> Array:
        """Whether a sonar has lately found that nothing at all is at each point (2, N)."""
        return self._is_recent(self._grids[1], np.floor(points / CELL), now)

    def unblocked(self, robot: Pose, now: float) -> float:
        """Metres ahead to where a sensor says that something is too near to measure."""
        blocked = np.zeros(len(self._steps), dtype=bool)
        for watch in self._alive(now):
            coverage = watch.coverage
            if (coverage.depths < 0).any():
                depths, distances = coverage.beams_at(self._probes_from(robot))
                blocked |= ((depths < 0) & (distances < coverage.min_range)).any(axis=1)
        return self._first(blocked)

    def seen(self, robot: Pose, now: float) -> tuple[float, float]:
        """Metres ahead that pass the rule, for the robot's left half and for its right."""
        cells, alive = np.floor(self._probes_from(robot) / CELL), self._alive(now)
        x, y = (cells + 0.5) * CELL
        body = max([self._radius, *(math.hypot(*watch.coverage.mount[:2]) for watch in alive)])
        is_under = np.hypot(x - robot.x, y - robot.y) < body + CELL / 2
        unseen = ~(is_under | self._is_recent(self._grids[0], cells, now))
        unseen |= ~self._any([watch.sees for watch in _trusted(alive)])[:, None]
        right, left = np.logical_or.reduceat(unseen, [0, unseen.shape[1] // 2], axis=1).T
        return self._first(left), self._first(right)

    def _is_recent(self, grid: Array, cells: Array, now: float) -> Array:
        cells = (cells.T - self._corner).T
        inside = ((cells >= 0) & (cells < len(grid))).all(axis=0)
        # After a clock has jumped back, the old looks are those of the future.
        age = np.abs(now - grid[tuple((cells * inside).astype(np.intp))])
        return np.asarray(inside & (age <= self._memory))

    def _alive(self, now: float) -> list[_Watch]:
        watches = self._watches.values()
        return [w for w in watches if abs(now - w.coverage.time) <= w.lifetime]

    def _any(self, masks: list[Array]) -> Array:
        return np.asarray(np.any([np.zeros(len(self._steps), dtype=bool), *masks], axis=0))

    def _first(self, is_barred: Array) -> float:
        return float(self._steps[is_barred].min(initial=math.inf)) - _OFF_CENTRE

    def _probes_from(self, robot: Pose) -> Array:
        return robot.apply(self._probes.reshape(2, -1)).reshape(self._probes.shape)

    def _remember(self, coverage: Coverage, robot: Pose) -> None:
        corner = np.floor(np.array(robot[:2]) / CELL).astype(np.int64) - self._half
        if (corner != self._corner).any():
            moved, self._corner = self._corner - corner, corner
            self._grids = _shifted(self._grids, *moved.tolist())
        size = self._grids.shape[1]
        ends = np.array(coverage.bounds(size * CELL)) / CELL - corner + [[-1], [2]]
        (left, bottom), (right, top) = np.clip(ends, 0, size).astype(np.intp).tolist()
        x, y = (corner[:, None] + np.arange(size) + 0.5) * CELL
        centres, time = (x[left:right, None], y[bottom:top]), coverage.time
        clear, empty = self._grids[:, left:right, bottom:top]
        depths, distances = coverage.beams_at(centres, CELL / 2)
        is_blind = distances < coverage.min_range
        is_silent = (depths == np.inf) & (not coverage.keeps_to_rep_117)
        clear[(depths > 0) & (distances < depths + CELL) & ~(is_blind & is_silent)] = time
        clear[(depths < 0) & is_blind] = -np.inf
        if coverage.is_cone:
            depths, _ = coverage.beams_at(centres, -_OFF_CENTRE)
            empty[(distances < depths - 2 * CELL) & ~is_blind] = time


def _trusted(watches: list[_Watch]) -> list[_Watch]:
    """A ring's driver hangs as a whole, and a sonar that it left at "no echo" shows no sign."""
    heard = [watch.coverage for watch in watches if watch.coverage.obstacles.size]
    held = {coverage.sensor for coverage in heard if np.isnan(coverage.depths).all()}
    held -= {coverage.sensor for coverage in heard if (coverage.depths > 0).any()}
    return [watch for watch in watches if watch.coverage.sensor not in held]


def _front(radius: float, steps: Array, asides: Array) -> Array:
    """(2, steps, asides) Points of a robot's front edge as it drives straight on."""
    return np.array(np.broadcast_arrays(steps[:, None] + np.sqrt(radius**2 - asides**2), asides))


def _shifted(grids: Array, x: int, y: int) -> Array:
    """Moved by so many cells. Those that come in were never seen."""
    moved = np.roll(grids, (x, y), axis=(1, 2))
    for axis, by in ((1, x), (2, y)):
        moved.swapaxes(0, axis)[slice(by) if by >= 0 else slice(by, None)] = -np.inf
    return moved
