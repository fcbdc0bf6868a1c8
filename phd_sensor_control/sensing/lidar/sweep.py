"""One LaserScan: as its driver wrote it, and as beams that mean the same for every driver."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ...models.geometry import TAU, Array, Pose
from ...models.scan import ScanError
from ..readings import classify, too_near
from .plane import place

MAX_BEAMS = 20_000
SECTORS = 1024
_FINEST_STEP = 1e-5
"""Radians. Survey-grade scanners have steps ten times as large."""
_FURTHEST = 1e5
"""Metres. A longer range stands for "no return", and would swamp the sums of scan matching."""
_LARGEST_CODE = 0.02
"""Metres. No lidar measures less, and some send their error codes as such ranges."""
_ADJACENT = 3.5
"""Steps. Returns are neighbours if no more than two beams came back empty between them."""
_WIDEST_GAP = 8
"""Steps. Straightening moves near returns a few steps apart; a wider gap was not looked at."""
_SLIT, _BEHIND = 0.08, 0.5
"""Metres: across five returns, and by which one or two in their middle lie behind the rest."""


@dataclass(frozen=True)
class Sweep:
    """The fields of a LaserScan. A negative increment sweeps clockwise."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Array
    time_increment: float = 0.0
    scan_time: float = 0.0

    def check(self) -> None:
        """Raise a ScanError that names what no lidar could have measured."""
        count, step = np.size(self.ranges), abs(self.angle_increment)
        if not 0 < count <= MAX_BEAMS:
            raise ScanError(f"it has {count} beams; 1 to {MAX_BEAMS} are allowed")
        if not _FINEST_STEP <= step < math.inf:
            raise ScanError(f"its angle_increment of {self.angle_increment:g} rad is not usable")
        # Drivers overlap the ends of a turn by a few beams, never by half a turn.
        if not (abs(self.angle_min) <= 2 * TAU and step * (count - 1) <= 1.5 * TAU and step <= TAU):
            raise ScanError(
                f"its beams start at angle_min {self.angle_min:g} and span {step * count:g} rad; "
                "angles must be in radians, not degrees"
            )
        if not self.range_min < self.range_max:
            raise ScanError(
                f"its range_min ({self.range_min:g}) is not below range_max ({self.range_max:g})"
            )


@dataclass(frozen=True)
class Beams:
    """A sweep's beams, anticlockwise, in the lidar's frame at one instant."""

    bearings: Array
    depths: Array
    """Infinite where nothing came back, and 0 where the beam says nothing."""
    delays: Array
    """When each beam was measured: its place in the message from 0 to 1, until it is `timed`."""
    step: float
    reach: float
    is_too_near: Array
    """Which of the beams that say nothing have met something nearer than `range_min`."""
    is_silent: Array
    """Which beams may have had no return. Drivers say so with NaN and with error codes, too."""

    @classmethod
    def read(cls, sweep: Sweep, mount: Pose, body_radius: float) -> Beams:
        """Beams that end on the robot itself say nothing."""
        sweep.check()
        ranges, step = np.asarray(sweep.ranges, dtype=float), abs(sweep.angle_increment)
        # Some drivers repeat the first beam at the end of a full turn.
        ranges = ranges[: round(TAU / step)]
        reach = min(sweep.range_max, _FURTHEST)
        returns, clear = classify(ranges, sweep.range_min, reach)
        if not (ranges >= reach).any():
            # A driver that does not mark "no return" as REP 117 asks marks it with NaN.
            clear |= np.isnan(ranges)
        indices = np.arange(ranges.size)
        bearings = sweep.angle_min + sweep.angle_increment * indices
        ends = np.where(~clear & (ranges > 0), ranges, 0.0) * np.exp(1j * bearings)
        is_off_body = np.abs(place(ends, mount)) > body_radius
        depths = np.where(returns & is_off_body, ranges, 0.0)
        depths[clear] = np.inf
        is_silent = clear | np.isnan(ranges) | ((ranges > 0) & (ranges < _LARGEST_CODE))
        is_too_near = too_near(ranges, sweep.range_min) & (is_off_body | (ranges < 0)) & ~is_silent
        order = slice(None, None, 1 if sweep.angle_increment > 0 else -1)
        phases = indices / ranges.size
        return cls(
            bearings[order],
            depths[order],
            phases[order],
            step,
            reach,
            is_too_near[order],
            is_silent[order],
        )

    @property
    def share_of_turn(self) -> float:
        return len(self.depths) * self.step / TAU

    @cached_property
    def hits(self) -> Array:
        """The indices of the beams that came back."""
        return np.flatnonzero((self.depths > 0) & (self.depths < np.inf))

    @cached_property
    def points(self) -> Array:
        """Where those beams ended."""
        return self.depths[self.hits] * np.exp(1j * self.bearings[self.hits])

    @cached_property
    def jumps(self) -> Array:
        """How much further each return is from the one before than the beams' spacing explains."""
        return np.asarray(
            np.abs(self.points - before(self.points)) - np.abs(self.points) * self.step
        )

    @property
    def unanswered(self) -> Array:
        """Metres across the beams without a return that lie between each and the one before."""
        skipped = (self.hits - before(self.hits) - 1) % len(self.depths)
        return np.asarray(skipped * self.step * self.depths[self.hits])

    @cached_property
    def steps_back(self) -> Array:
        """How much deeper each return is than the one before; 0 if they are not neighbours."""
        bearings, depths = self.bearings[self.hits], self.depths[self.hits]
        touches = (bearings - before(bearings) + self.step) % TAU <= (_ADJACENT + 1) * self.step
        return np.asarray((depths - before(depths)) * touches)

    def timed(self, first: float, last: float) -> Beams:
        """With the message's ends measured so many seconds after its stamp."""
        return replace(self, delays=first + (last - first) * self.delays)

    def straightened(self, velocity: Pose) -> Beams:
        """As seen from where the lidar was at the stamp."""
        delays = self.delays
        if not (any(velocity) and delays.any()):
            return self
        bearings, depths = self.bearings + velocity.yaw * delays, self.depths.copy()
        shifts = (complex(velocity.x, velocity.y) * delays * np.exp(-1j * bearings))[self.hits]
        along_beam = depths[self.hits] + shifts
        depths[self.hits] = np.abs(along_beam)
        bearings[self.hits] += np.angle(along_beam)
        return replace(self, bearings=bearings, depths=depths)

    def closed(self) -> Beams:
        """With the slits in near things filled. A scan that is merged from two lidars has what one
        saw behind a leg in between the other's returns on it."""
        depths, own = self.depths.copy(), self.depths[self.hits]
        near = maximum_filter1d(minimum_filter1d(own, 3), 3)
        turn = np.roll(self.bearings[self.hits], -2) - np.roll(self.bearings[self.hits], 2)
        is_slit = (own > near + _BEHIND) & (turn > 0) & (turn * near < _SLIT)
        depths[self.hits[is_slit]] = near[is_slit]
        return replace(self, depths=depths) if is_slit.any() else self

    @cached_property
    def panorama(self) -> Array:
        """The least depth on either side of each of `SECTORS` bearings; 0 where no beam pointed."""
        nearest = minimum_filter1d(self.depths, 1 + int(TAU / SECTORS / self.step))
        turned = (self.bearings + np.pi) % TAU
        order = np.argsort(turned, kind="stable")
        after = np.searchsorted(turned[order], (np.arange(SECTORS) + 0.5) * (TAU / SECTORS))
        left, right = order[after % len(order)], order[after - 1]
        looked = (turned[left] - turned[right] - 1e-9) % TAU < _WIDEST_GAP * self.step
        return np.where(looked, np.minimum(nearest[left], nearest[right]), 0.0)


def before(values: Array) -> Array:
    """The value of the return before each. The last comes before the first."""
    return np.concatenate([values[-1:], values[:-1]])


def sector(points: Any) -> Any:
    """Where in a panorama these points lie."""
    return ((np.arctan2(points.imag, points.real) + np.pi) * (SECTORS / TAU)).astype(
        np.int32
    ) % SECTORS
