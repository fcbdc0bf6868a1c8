"""Stamps from another clock, such as the time since a sensor started, put on ours."""

from __future__ import annotations

import math
from collections import deque

_WINDOW = 100  # messages; a sensor's clock drifts by milliseconds in that time
_LONGEST_DELAY = 2.0  # s; a message that seems later than this shows that its clock has stepped
_TICK = 1e-6  # s


class Restamper:
    """Messages are delayed unevenly, so the quickest of the latest ones gives the clocks' offset.

    A stamp that does not advance says nothing, and the time of arrival is taken as it is.
    """

    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=_WINDOW)
        self._stamp, self._time = math.inf, -math.inf

    def time(self, stamp: float, arrival: float) -> float:
        offsets, offset = self._offsets, arrival - stamp
        if stamp <= self._stamp or offset > min(offsets) + _LONGEST_DELAY:
            offsets.clear()
        offsets.append(offset)
        time = stamp + min(offsets)
        if arrival >= self._time:
            time = max(time, self._time + _TICK)
        self._stamp, self._time = stamp, time
        return time
