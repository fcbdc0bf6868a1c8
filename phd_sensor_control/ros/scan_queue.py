"""Puts scans from several topics in time order, with a bound on how long any of them waits."""

from __future__ import annotations

from typing import NamedTuple


class Instant(NamedTuple):
    ros: float
    wall: float

    def since(self, earlier: Instant) -> float:
        """Seconds passed on both clocks, so neither a pause nor a fast replay ends a wait."""
        return min(self.ros - earlier.ros, self.wall - earlier.wall)
