"""Whose turn it is to answer, for a radio that gives no ids.

Most radios poll their tags in turn, and most tags that speak unasked do so by a clock. A track that
has just answered is then unlikely to answer next, so it cannot take two tags for one.

The rhythm is learned from the ranges alone, as a track of two tags would confirm its own. The
ranges of one tag differ more as the lag between them grows. So where ranges at some lag differ more
than those at a longer one, they are not of one tag: that lag is out of turn.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque

import numpy as np

from ...models.geometry import TINY, Array
from ...models.scan import Scan
from ..interface import Rows
from ..outcome import Outcome

_LAGS = np.geomspace(2e-3, 200.0, 130)
"""Seconds. The edges of the bins, which are fine enough to tell apart about ten turns."""
_LATEST = 12
"""The readings whose lags are judged. As many again are kept, to give longer lags to compare."""
_MEMORY = 500  # readings
_DOUBT = 1.0
"""The margin on the logarithm of one difference, which is about 1.5 of its standard deviation."""
_CLEAR = 0.3
"""A lag at which the differences' logarithm is larger by this much is out of turn."""
_OUT_OF_TURN = 0.05
"""The chance of an answer out of turn, against one in turn."""
_MOST_IN_TURN = 0.8
"""Of all lags. With more, the radio has one tag or no rhythm."""


class Turns:
    def __init__(self) -> None:
        """Each anchor or antenna has its own round, and all have the same rhythm."""
        self._readings = defaultdict[tuple[int, int], deque[tuple[float, float]]](
            lambda: deque(maxlen=2 * _LATEST)
        )
        self._answered_at: dict[tuple[int, int], dict[int, float]] = {}
        self._counts, self._differences = np.zeros((2, len(_LAGS) + 1))
        self._share_in_turn = 1.0

    def of_tracks(self, scan: Scan, noise: float) -> dict[int, float] | None:
        """By label, the factor on each track's chance to have made this scan's one reading.

        None while no rhythm shows. The reading is then learned from.
        """
        readings = self._readings[scan.robot, scan.unit]
        times, ranges = np.reshape(readings, (-1, 2)).T
        readings.append((scan.time, scan.ranges.item()))
        if not len(times):
            return None
        bins, chances = _LAGS.searchsorted(np.abs(scan.time - times)), self._chances()
        self._share_in_turn += (chances[bins[-_LATEST:]].mean() - self._share_in_turn) / _LATEST
        self._learn(bins, np.log(np.hypot(scan.ranges - ranges, math.sqrt(2) * noise)))
        if self._share_in_turn > _MOST_IN_TURN:
            return None
        return {
            label: chances[_LAGS.searchsorted(abs(scan.time - time))] / self._share_in_turn
            for label, time in self._answered_at.get((scan.robot, scan.unit), {}).items()
            if time >= times[-_LATEST:][0]
        }

    def note(self, step: Outcome, rows: Rows) -> None:
        """Which of the tracks, if they exist, made the reading. Those born of it did."""
        scan, tracks = step.look.scan, step.by_track
        made = dict(zip(tracks.labels.tolist(), tracks.detected.tolist(), strict=True))
        before = self._answered_at.get((scan.robot, scan.unit), {})
        self._answered_at[scan.robot, scan.unit] = {
            label: scan.time if made.get(label, 1) > existence / 2 else before.get(label, -math.inf)
            for label, existence in zip(rows.labels.tolist(), rows.existence.tolist(), strict=True)
        }

    def _learn(self, bins: Array, differences: Array) -> None:
        # About their mean, so that it does not matter how far apart the tags' ranges are just now.
        size, kept, differences = len(_LAGS) + 1, 1 - 1 / _MEMORY, differences - differences.mean()
        self._counts = kept * self._counts + np.bincount(bins, minlength=size)
        self._differences = kept * self._differences + np.bincount(bins, differences, size)

    def _chances(self) -> Array:
        """At each lag, that a tag answers again, against its chance when it is its turn."""
        counts = self._counts + TINY
        means, margins = self._differences / counts, _DOUBT / np.sqrt(counts)
        least_later = np.minimum.accumulate((means + margins)[::-1])[::-1]
        excesses = np.maximum(means - margins - least_later, 0.0)
        return np.maximum(1 - excesses / max(excesses.max() / 2, _CLEAR), _OUT_OF_TURN)
