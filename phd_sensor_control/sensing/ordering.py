"""Time: the order of one robot's scans, how often they come, and whose clock is wrong."""

from __future__ import annotations

import bisect
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple

MAX_LATE = 2.0
"""Seconds by which a scan may be older than the newest that the tracker has taken."""
_MAX_AHEAD = 0.1  # s by which a team-mate's stamp may lead our clock
_MAX_BEHIND = 1.5  # s; within MAX_LATE, with room for the wait for a pose


class Instant(NamedTuple):
    ros: float
    wall: float

    def since(self, earlier: Instant) -> float:
        """Seconds passed on both clocks, so neither a pause nor a fast replay ends a wait."""
        return min(self.ros - earlier.ros, self.wall - earlier.wall)


@dataclass(frozen=True, order=True)
class Queued:
    time: float
    source: int
    message: Any = field(compare=False)
    arrived: Instant = field(compare=False)


class ScanQueue:
    """One robot's scans, by stamp and then by source, with a bound on how long any waits."""

    def __init__(self, sources: Iterable[int], reorder_window: float) -> None:
        self._reorder_window = reorder_window
        self._scans: list[Queued] = []
        self._latest = dict.fromkeys(sources, -math.inf)

    def __len__(self) -> int:
        return len(self._scans)

    @property
    def oldest(self) -> Queued:
        return self._scans[0]

    def push(self, scan: Queued) -> None:
        bisect.insort(self._scans, scan)
        self._latest[scan.source] = scan.time

    def pop(self) -> Queued:
        return self._scans.pop(0)

    def is_due(self, now: Instant) -> bool:
        """Whether no scan earlier than the oldest is still to be expected."""
        oldest = self.oldest
        others = (time for source, time in self._latest.items() if source != oldest.source)
        return (
            all(time >= oldest.time for time in others)
            or now.since(oldest.arrived) >= self._reorder_window
        )


class Rhythm:
    """The usual time between stamps, as measured, or as configured if that is longer."""

    def __init__(self, configured: float) -> None:
        self._configured, self._last = configured, math.inf
        self._intervals: deque[float] = deque(maxlen=9)

    def tick(self, stamp: float) -> None:
        if stamp > self._last:
            self._intervals.append(stamp - self._last)
        self._last = stamp

    @property
    def period(self) -> float:
        # One interval alone may be an outage.
        measured = median_low(self._intervals) if len(self._intervals) > 1 else 0.0
        return max(self._configured, measured)


class TeamClocks:
    """Compares each robot's stamps with our own clock, and with the other robots' stamps."""

    def __init__(self, robots: int) -> None:
        self._robots = robots
        self._leads: dict[int, float] = {}

    def hear(self, robot: int, lead: float) -> None:
        """`lead` is a stamp less our clock."""
        self._leads[robot] = lead

    def fault(self, robot: int, lead: float) -> str:
        """What is wrong with a robot whose stamp leads our clock by this much, if anything is."""
        if self._robots == 1 or _is_in_step(lead):
            return ""
        others = [value for other, value in self._leads.items() if other != robot]
        if not any(map(_is_in_step, others)):
            # Ours may be the odd clock, as when a bag is played without /clock.
            agreeing = 1 + sum(abs(value - lead) <= _MAX_BEHIND for value in others)
            if 2 * agreeing > self._robots or (lead < 0 and agreeing > len(others)):
                return ""
        if lead > 0:
            return f"robot{robot + 1}'s clock is ahead; its stamps lead by {lead:.1f} s or more"
        return f"robot{robot + 1}'s clock is behind, or its link slow; its stamps lag {-lead:.1f} s"


def _is_in_step(lead: float) -> bool:
    return -_MAX_BEHIND <= lead <= _MAX_AHEAD
