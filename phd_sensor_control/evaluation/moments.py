"""What the pictures of a run are drawn from. It stays small however long the run is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..models.geometry import Array
from ..models.scan import Scan
from .scoring import Tracks

NO_TRACKS = Tracks.of([], 0.0)
"""Stands for a time at which the filter took no scan."""
_POINTS_PER_CLOUD = 2500
_RETURNS_PER_SCAN = 360

Places = Iterable[tuple[Hashable, Any]]
"""Who is where."""


@dataclass
class Moment:
    time: float
    scans: list[Scan] = field(default_factory=list)
    tracks: Tracks = NO_TRACKS
    cloud: Array | None = None
    true_ids: list[str] = field(default_factory=list)
    truth: Array = field(default_factory=lambda: np.empty((2, 0)))
    scores: dict[str, float] = field(default_factory=dict)

    def add_scan(self, scan: Scan) -> None:
        returns = scan.obstacles
        if returns is not None:
            returns = returns[:, :: returns.shape[1] // (_RETURNS_PER_SCAN + 1) + 1].copy()
        self.scans.append(replace(scan, obstacles=returns, horizon=None))

    def sensors(self) -> Places:
        return (((s.robot, s.sensor, s.unit), s.pose[:2]) for s in self.scans if not s.anchor)

    def targets(self) -> Places:
        return zip(self.true_ids, self.truth.T, strict=True)

    def located(self, within: float) -> Iterator[tuple[int, Array]]:
        """The tracks whose spread is this small. The mean of a ring is no place to draw."""
        tracks = self.tracks
        for track, at, spread in zip(
            tracks.ids, tracks.positions.T, tracks.covariances, strict=True
        ):
            if np.trace(spread) < within**2:
                yield track, at


class Thinned:
    """At most so many moments, evenly spaced through all that were added, and the latest."""

    def __init__(self, most: int) -> None:
        self._most, self._stride, self._added = most, 1, 0
        self._kept: list[Moment] = []
        self._latest: list[Moment] = []

    @property
    def keeps_next(self) -> bool:
        return self._added % self._stride == 0

    def add(self, moment: Moment) -> None:
        if self.keeps_next:
            self._kept.append(moment)
        if len(self._kept) >= self._most:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._latest = [] if self._kept[-1] is moment else [moment]
        self._added += 1

    def items(self) -> list[Moment]:
        return self._kept + self._latest


def trails(moments: Sequence[Moment], places: Callable[[Moment], Places]) -> list[Array]:
    """Rows of time, x and y for each thing that has a place."""
    rows = defaultdict(list)
    for moment in moments:
        for name, position in places(moment):
            rows[name].append((moment.time, *position))
    return [np.array(path) for path in rows.values()]


def sample_cloud(positions: Array, weights: Array) -> Array:
    """Equally weighted points (2, N) that show the intensity."""
    cumulative = np.cumsum(weights, dtype=float)
    if not len(cumulative) or cumulative[-1] <= 0:
        return np.empty((2, 0))
    # Less than one target's worth of intensity is drawn more thinly.
    count = int(_POINTS_PER_CLOUD * min(cumulative[-1], 1.0))
    marks = np.linspace(0, cumulative[-1], count + 2)[1:-1]
    return positions[:2, np.searchsorted(cumulative, marks)]
