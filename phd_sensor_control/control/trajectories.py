"""One possible future for each particle, the same whenever and however often it is asked for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from ..models.geometry import Array
from .forecast_model import ForecastModel

_GROWTH = 1.4  # each knot lies this many times further ahead than the last


class Trajectories:
    """States are drawn at knots in time, each from the one before, and are linear in between."""

    def __init__(self, states: Array, step: Callable[[Array, float], Array], model: ForecastModel):
        self._step, self._model = step, model
        self._times, self._states = [0.0], [states]

    def at(self, delay: float) -> Array:
        times, states, model = self._times, self._states, self._model
        while times[-1] < delay - 1e-9:
            time = model.scan_period * _GROWTH ** (len(times) - 1)
            moved = self._step(states[-1], time - times[-1])
            if model.terrain.walls:
                model.terrain.confine(states[-1], moved, model.motion)
            times.append(time)
            states.append(moved)
        knot = bisect_left(times, delay - 1e-9)
        if knot == 0 or times[knot] - delay < 1e-9:
            return states[knot]
        share = (delay - times[knot - 1]) / (times[knot] - times[knot - 1])
        return states[knot - 1] + share * (states[knot] - states[knot - 1])


def nearest_knots(delays: Array, scan_period: float) -> Array:
    """Looks that share a knot are evaluated together."""
    steps = np.log(np.maximum(delays / scan_period, 1.0)) / np.log(_GROWTH)
    return scan_period * _GROWTH ** np.rint(steps)
