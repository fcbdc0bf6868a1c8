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

from ..models.geometry import Array, Pose
from ..sensing.coverage import Coverage
from ..sensing.ordering import Rhythm

CELL = 0.05  # m
# So far may a cell's centre lie from a probe. It must not be inside a door's frame.
_OFF_CENTRE = 0.75 * CELL
_MIDDLE = 0.1  # m to each side; the two front cones of a ring may leave a gap this wide
_MISSED_SCANS = 3
_MOST_CELLS = 400  # across the grid, so 20 m


@dataclass(frozen=True)
class _Watch:
    """One unit's latest scan, and what it does for each step of the way straight ahead."""

    coverage: Coverage
    lifetime: float
    faces: Array
    sees: Array

    @property
    def has_returns(self) -> bool:
        return bool(self.coverage.depths.any() and self.coverage.obstacles.size)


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
        self._probes = self._front(np.linspace(-side, side, 1 + 2 * math.ceil(side / CELL)))
        self._middle = self._front(np.linspace(-1, 1, 5) * min(_MIDDLE, side))
        self.clear()

    def clear(self) -> None:
        self._watches: dict[tuple[str, int], _Watch] = {}
        self._rhythms: dict[object, Rhythm] = defaultdict(lambda: Rhythm(self._period))
        self._corner = np.zeros(2, dtype=np.int64)
        self._seen_clear = np.full((2 * self._half + 1,) * 2, -np.inf)

    def see(self, coverage: Coverage, robot: Pose) -> None:
        rhythm = self._rhythms[unit := (coverage.sensor, coverage.unit)]
        rhythm.tick(coverage.time)
        # A lidar that fails by degrees must not pass for a slow one, with the robot blind between.
        period = min(rhythm.period, max(self._period, self._timeout))
        lifetime = max(self._timeout, _MISSED_SCANS * period)
        depths, _ = replace(coverage, pose=coverage.mount).beams_at(self._middle)
        faces, sees = np.asarray(np.any([(depths > 0) | np.isnan(depths), depths > 0], axis=2))
        self._watches[unit] = _Watch(coverage, lifetime, faces, sees)
        self._remember(coverage, robot)

    def is_alive(self, now: float) -> bool:
        return bool(self._alive(now))

    def faced(self, now: float) -> float:
        """Metres straight ahead at which a beam points, though it may not have shown it works."""
        return self._first(~self._any([watch.faces for watch in self._working(now)]))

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
        cells = np.floor(self._probes_from(robot) / CELL)
        x, y = (cells + 0.5) * CELL
        is_under = np.hypot(x - robot.x, y - robot.y) < self._radius + CELL / 2
        cells -= self._corner[:, None, None]
        inside = ((cells >= 0) & (cells < len(self._seen_clear))).all(axis=0)
        times = self._seen_clear[tuple((cells * inside).astype(np.intp))]
        # After a clock has jumped back, the old looks are those of the future.
        unseen = (~inside | (np.abs(now - times) > self._memory)) & ~is_under
        unseen |= ~self._any([watch.sees for watch in self._working(now)])[:, None]
        right, left = np.logical_or.reduceat(unseen, [0, unseen.shape[1] // 2], axis=1).T
        return self._first(left), self._first(right)

    def _alive(self, now: float) -> list[_Watch]:
        watches = self._watches.values()
        return [w for w in watches if abs(now - w.coverage.time) <= w.lifetime]

    def _working(self, now: float) -> list[_Watch]:
        """A ring's driver hangs as a whole, and a sonar that it left at "no echo" shows no sign."""
        alive = self._alive(now)
        mute = {watch.coverage.sensor for watch in alive if not watch.coverage.depths.any()}
        mute -= {watch.coverage.sensor for watch in alive if watch.has_returns}
        return [watch for watch in alive if watch.coverage.sensor not in mute]

    def _any(self, masks: list[Array]) -> Array:
        return np.asarray(np.any([np.zeros(len(self._steps), dtype=bool), *masks], axis=0))

    def _first(self, is_barred: Array) -> float:
        return float(self._steps[is_barred].min(initial=math.inf)) - _OFF_CENTRE

    def _front(self, asides: Array) -> Array:
        """(2, steps, asides) Points of the robot's front edge as it drives straight on."""
        ahead = self._steps[:, None] + np.sqrt(self._radius**2 - asides**2)
        return np.array(np.broadcast_arrays(ahead, asides))

    def _probes_from(self, robot: Pose) -> Array:
        return robot.apply(self._probes.reshape(2, -1)).reshape(self._probes.shape)

    def _remember(self, coverage: Coverage, robot: Pose) -> None:
        corner = np.floor(np.array(robot[:2]) / CELL).astype(np.int64) - self._half
        if (corner != self._corner).any():
            moved, self._corner = self._corner - corner, corner
            self._seen_clear = _shifted(self._seen_clear, *moved.tolist())
        size = len(self._seen_clear)
        ends = np.array(coverage.bounds(size * CELL)) / CELL - corner + [[-1], [2]]
        (left, bottom), (right, top) = np.clip(ends, 0, size).astype(np.intp).tolist()
        x, y = (corner[:, None] + np.arange(size) + 0.5) * CELL
        depths, distances = coverage.beams_at((x[left:right, None], y[bottom:top]), CELL / 2)
        times = self._seen_clear[left:right, bottom:top]
        times[(depths > 0) & (distances < depths + CELL)] = coverage.time
        times[(depths < 0) & (distances < coverage.min_range)] = -np.inf


def _shifted(grid: Array, x: int, y: int) -> Array:
    """Moved by so many cells. Those that come in were never seen."""
    moved = np.roll(grid, (x, y), axis=(0, 1))
    for rows, by in ((moved, x), (moved.T, y)):
        rows[slice(by) if by >= 0 else slice(by, None)] = -np.inf
    return moved
