"""Whose turn it is to answer, for a radio that gives no ids.

Most radios poll their tags in turn, and most tags that speak unasked do so by a clock. A track that
has just answered is then unlikely to answer next, so it cannot take two tags for one.

The rhythm is learned from the ranges alone, as a track of two tags would confirm its own. The
ranges of one tag differ more as the lag between them grows. So where ranges at some lag differ more
than those at a longer one, they are not of one tag: that lag is out of turn.
"""

from __future__ import annotations

import math
from collections import deque

import numpy as np

from ...models.geometry import TINY, Array
from ...models.scan import Scan
from ..interface import Rows
from ..outcome import Outcome

_LAGS = np.geomspace(2e-3, 200.0, 130)
"""Seconds. The edges of the bins, which are fine enough to tell about ten turns apart."""
_LATEST = 12
"""The readings whose lags are judged. As many again are kept, to give longer lags to compare."""
_LAG_MEMORY, _MEMORY = 50, 500
"""Pairs at one lag, and readings. The round changes as tags come and go, and an old rhythm would
split tracks. A rare lag needs longer to show."""
_MARGIN = 1.5
"""Standard errors, on each of two lags that are compared."""
_CLEAR = 0.1
"""In the logarithm of a difference, the least excess at which a lag is wholly out of turn."""
_OUT_OF_TURN = 0.05
"""The chance of an answer out of turn, against one in turn."""
_MOST_REPEATS = 0.8
"""A radio on which a tag is this free to answer twice running has one tag, or no rhythm."""


class Turns:
    """Of one antenna."""

    def __init__(self) -> None:
        self._readings: deque[tuple[float, float]] = deque(maxlen=2 * _LATEST)
        self._answered_at: dict[int, float] = {}
        self._sums = np.zeros((3, len(_LAGS) + 1))
        """At each lag, the pairs, and the sums of their differences and of the squares of those."""
        self._usual = self._repeats = 1.0
        """The mean chance at the lags of the latest readings, and at that of the last one."""

    def hear(self, scan: Scan, noise: float) -> dict[int, float]:
        """Learn from a scan. By label, returns the factor on each track's chance to be in it.

        There are none while no rhythm shows.
        """
        chances = self._chances()
        for reading in scan.ranges[:_LATEST].tolist():
            if self._readings:
                self._learn(scan.time, reading, noise, chances)
            self._readings.append((scan.time, reading))
        if self._repeats > _MOST_REPEATS:
            return {}
        # A track that has been silent for longer may answer at any time.
        since, _ = self._readings[-min(_LATEST + 1, len(self._readings))]
        return {
            label: chances[_LAGS.searchsorted(abs(scan.time - time))] / self._usual
            for label, time in self._answered_at.items()
            if time >= since
        }

    def note(self, step: Outcome, rows: Rows) -> None:
        """Which of the tracks answered in this update, if they exist. Those born of it did."""
        tracks, now, before = step.by_track, step.look.scan.time, self._answered_at
        made = dict(zip(tracks.labels.tolist(), tracks.detected.tolist(), strict=True))
        self._answered_at = {
            label: now if made.get(label, 1.0) > existence / 2 else before.get(label, -math.inf)
            for label, existence in zip(rows.labels.tolist(), rows.existence.tolist(), strict=True)
        }

    def _learn(self, time: float, reading: float, noise: float, chances: Array) -> None:
        times, ranges = np.array(self._readings).T
        bins = _LAGS.searchsorted(np.abs(time - times))
        self._usual += (chances[bins[-_LATEST:]].mean() - self._usual) / _LATEST
        self._repeats += (chances[bins[-1]] - self._repeats) / _LATEST
        differences = np.log(np.hypot(reading - ranges, math.sqrt(2) * noise))
        # So that it does not matter how far apart the tags' ranges are just now.
        differences -= differences.mean()
        sums = np.array([np.bincount(bins, differences**k, len(chances)) for k in range(3)])
        self._sums = self._sums * np.exp(-sums[0] / _LAG_MEMORY - 1 / _MEMORY) + sums

    def _chances(self) -> Array:
        """At each lag, that a tag answers again, against its chance when it is its turn.

        A lag's mean lies between that of other tags, as an earlier lag shows it, and that of the
        same tag, as a later one does.
        """
        pairs, sums, squares = self._sums
        means = sums / (pairs + TINY)
        variance = (1 + squares.sum() - means @ sums) / (1 + np.maximum(pairs - 1, 0).sum())
        margins = _MARGIN * np.sqrt(variance / (pairs + TINY))
        lows, highs = means - margins, means + margins
        above_same = np.maximum(lows - np.minimum.accumulate(highs[::-1])[::-1], 0.0)
        below_others = np.maximum(np.maximum.accumulate(lows) - highs, 0.0)
        out_of_turn = above_same / np.maximum(above_same + below_others, _CLEAR)
        return np.maximum(1 - out_of_turn, _OUT_OF_TURN)
