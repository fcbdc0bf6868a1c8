"""Puts scans from several topics in time order, with a bound on how long any of them waits."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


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
    """Ordered by stamp, then by source. `peers[i]` are the sources that source i waits for."""

    def __init__(self, peers: Sequence[Sequence[int]], reorder_window: float) -> None:
        self._peers = peers
        self._reorder_window = reorder_window
        self._scans: list[Queued] = []
        self._latest = [-math.inf] * len(peers)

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
        peers = (peer for peer in self._peers[oldest.source] if peer != oldest.source)
        return (
            all(self._latest[peer] >= oldest.time for peer in peers)
            or now.since(oldest.arrived) >= self._reorder_window
        )

    def clear(self) -> None:
        self._scans.clear()
        self._latest = [-math.inf] * len(self._peers)
