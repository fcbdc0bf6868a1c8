"""Tells a reading that a driver has sent again from one that was measured again.

Many drivers repeat their last reading when nothing answers. A coarse sensor repeats itself too, and
rightly, for as long as nothing moves. So a repeat counts against a reading only where a change was
to be expected: the sensor has moved, or its readings are known to jitter. Each such repeat is as
likely as the earlier ones have been, and a run that is too unlikely is held.
"""

from __future__ import annotations

import math
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from ..models.geometry import TAU, Pose
from ..models.scan import Scan
from ..models.sensor import Sensor

_MOVE = 0.03  # m or rad, which changes what a working sensor reads
_UNLIKELY = 1e-3
_JITTERS = 0.2
"""A still sensor that repeats itself less often than this has noise well above its resolution."""
_LEAST_JITTERS = 3
"""Since the reading last jumped. Another target may be steadier than the last."""
_NEAR_REACH = 0.975
"""Of the reach. A value beyond this that comes again is a code for "nothing"."""
_MEMORY = 100  # readings
_WORTH_A_WORD = 25  # repeats
_MOST_PATHS = 20_000


@dataclass
class _Rate:
    """How often a fresh reading equals the last one."""

    repeats: float = 0.0
    changes: float = 0.0

    @property
    def chance(self) -> float:
        return (self.repeats + 0.5) / (self.repeats + self.changes + 1)

    def add(self, repeats: int, changes: int) -> None:
        kept = (1 - 1 / _MEMORY) ** (repeats + changes)
        self.repeats, self.changes = kept * self.repeats + repeats, kept * self.changes + changes


@dataclass
class _Run:
    """Of equal readings, over one path from an antenna to a tag or to whatever is untagged."""

    values: tuple[float, ...]
    pose: Pose
    step: float = 0.0
    """By which the reading changed to this value."""
    jitters: int = 0
    moving: int = 0
    still: int = 0
    chance: float = 1.0
    far_value: float = math.nan


class Repeats:
    def __init__(self, sensor: Sensor) -> None:
        self._sensor, self._runs = sensor, OrderedDict[tuple[int, str], _Run]()
        self._moving, self._still = _Rate(), _Rate()
        self.count, self._longest = 0, 0

    @property
    def finding(self) -> str:
        if self._longest < _WORTH_A_WORD:
            return ""
        return "it repeats its last reading, probably when nothing answers; those are left out"

    def fresh(self, scan: Scan, antenna: int = 0) -> Scan | None:
        """The scan without its held readings; None if they were all that it had."""
        if not len(scan.ranges):
            return scan
        values = scan.ranges.tolist()
        if scan.tags and all(scan.tags):
            readings = zip(scan.tags, values, strict=True)
            is_held = [self._is_held((antenna, tag), (value,), scan) for tag, value in readings]
        else:
            bearings = [] if scan.bearings is None else scan.bearings.tolist()
            is_held = [self._is_held((antenna, ""), (*values, *bearings), scan)] * len(values)
        self.count += sum(is_held)
        return None if all(is_held) else scan.select(~np.array(is_held)) if any(is_held) else scan

    def _is_held(self, path: tuple[int, str], values: tuple[float, ...], scan: Scan) -> bool:
        pose, value, reach = scan.pose, values[0], self._sensor.span[1]
        if (run := self._runs.get(path)) is None:
            self._runs[path] = run = _Run((math.nan,), pose)
            if len(self._runs) > _MOST_PATHS:
                self._runs.popitem(last=False)
        if len(values) == 1 and _NEAR_REACH * reach < value <= reach:
            is_code, run.far_value = value == run.far_value, value
            if is_code:
                return True
        turn = abs(math.remainder(pose.yaw - run.pose.yaw, TAU)) * self._sensor.has_direction
        has_moved = max(pose.distance_to(run.pose), turn) > _MOVE
        if values != run.values:
            step = value - run.values[0]
            is_small = abs(step) < 3 * self._sensor.least_noise
            # A target that moves changes the reading one way, and only noise takes it back.
            is_noise = is_small and step * run.step < 0
            if run.chance > _UNLIKELY:
                self._moving.add(run.moving, has_moved)
                self._still.add(run.still, is_noise and not has_moved)
            jitters = (run.jitters + is_noise) * is_small
            self._runs[path] = _Run(values, pose, step, jitters, far_value=run.far_value)
            return False
        if has_moved:
            run.moving, run.pose, run.chance = (
                run.moving + 1,
                pose,
                run.chance * self._moving.chance,
            )
        else:
            run.still += 1
            if self._still.chance < _JITTERS and run.jitters >= _LEAST_JITTERS:
                run.chance *= self._still.chance
        if run.chance > _UNLIKELY:
            return False
        self._longest = max(self._longest, run.moving + run.still)
        return True
