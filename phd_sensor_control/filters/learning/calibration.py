"""What still targets say of each sensor's scale, offset and delay.

Each target is fitted under what all the others say, as in expectation propagation. So what the
geometry cannot show stays at its prior, and that doubt is part of each target's covariance.
"""

from __future__ import annotations

import numpy as np

from ...models.sensor import Sensor
from ..kalman import Gaussian
from .spike_and_slab import choose
from .still_fit import ERRORS, Information

_ON_TIME = 0.03
"""Of the delay that a sensor's stamps may have, what is left where its driver allows for it."""
_LATE_SHARE = 0.5
"""Of drivers, those that do not."""


class Calibration:
    """A source is one sensor on one robot, as no two are built quite alike."""

    def __init__(self) -> None:
        self._sources: dict[tuple[str, int], int] = {}
        self._stds = np.zeros((0, ERRORS))
        """Of each source's errors, at first."""
        self._said: dict[int, Information] = {}
        self._set(Information(np.zeros((0, 0)), np.zeros(0)))

    def index(self, name: str, robot: int, sensor: Sensor) -> int:
        """The source's place among the unknowns, which it is given when first asked for."""
        if (name, robot) not in self._sources:
            self._sources[name, robot] = len(self._sources)
            self._stds = np.vstack([self._stds, sensor.calibration_stds])
            self._said = {label: _widened(said) for label, said in self._said.items()}
            heard = _widened(self._heard)
            heard.matrix[-ERRORS:, -ERRORS:] = np.diag(self._stds[-1] ** -2)
            self._set(heard)
        return self._sources[name, robot]

    @property
    def sources(self) -> list[tuple[str, int]]:
        return list(self._sources)

    def of_a_target(self, name: str, robot: int) -> Gaussian | None:
        """The errors of scale and offset in a source's distances to any one target, if fitted."""
        if (source := self._sources.get((name, robot))) is None:
            return None
        own = slice(ERRORS * source, ERRORS * source + 2)
        covariance = self._covariance[own, own].copy()
        covariance[1, 1] += (self._stds[source, 1] / 2) ** 2
        return Gaussian(self._mean[own], covariance)

    def without(self, label: int) -> Information:
        own = self._said.get(label)
        return self._posterior.plus(own, -1.0) if own else self._posterior

    def hear(self, label: int, said: Information | None) -> None:
        """Replace what this track says."""
        before = self._said.pop(label, None)
        heard = self._heard.plus(before, -1.0) if before else self._heard
        if said:
            self._said[label], heard = said, heard.plus(said)
        self._set(heard)

    def retire(self, label: int, is_trusted: bool) -> None:
        """A trusted track's word outlasts it."""
        if is_trusted:
            self._said.pop(label, None)
        elif label in self._said:
            self.hear(label, None)

    def _set(self, heard: Information) -> None:
        """`heard` is the posterior if every driver's stamps were known to be late.

        On a path that turns one way, a delay looks much like a turn of all targets about its
        middle, so a small one that is fitted in vain moves them all. Each delay therefore gets the
        mean of the two cases, and keeps its doubt.
        """
        delays, stds = slice(2, None, ERRORS), self._stds[:, 2]
        self._heard, self._covariance = heard, np.linalg.inv(heard.matrix)
        vector, spread = heard.vector.copy(), self._covariance[delays, delays]
        mean, cases = (self._covariance @ vector)[delays], np.outer([_ON_TIME, 1.0], stds)
        choice = choose(cases, _LATE_SHARE, mean, spread.diagonal(), stds**-2)
        vector[delays] += np.linalg.solve(spread, choice.mean - mean)
        self._posterior, self._mean = heard._replace(vector=vector), self._covariance @ vector


def _widened(said: Information) -> Information:
    matrix, vector = np.pad(said.matrix, (0, ERRORS)), np.pad(said.vector, (0, ERRORS))
    return Information(matrix, vector, said.uncalibrated)
