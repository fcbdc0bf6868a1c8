"""What still targets say of each sensor's scale, offset and delay.

Each target is fitted under what all the others say, as in expectation propagation. So what the
geometry cannot show stays at its prior, and that doubt is part of each target's covariance.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Array
from ...models.sensor import Sensor
from ..kalman import Gaussian
from .still_fit import ERRORS, Information


class Calibration:
    """A source is one sensor on one robot, as no two are built quite alike."""

    def __init__(self) -> None:
        self._sources: dict[tuple[str, int], int] = {}
        self._own_spreads: list[Array] = []
        self._said: dict[int, Information] = {}
        self._set(Information(np.zeros((0, 0)), np.zeros(0)))

    def index(self, name: str, robot: int, sensor: Sensor) -> int:
        """The source's place among the unknowns, which it is given when first asked for."""
        if (name, robot) not in self._sources:
            self._sources[name, robot] = len(self._sources)
            stds = sensor.calibration_stds
            self._own_spreads.append(np.diag([0.0, (stds[1] / 2) ** 2]))
            self._said = {label: _widened(said) for label, said in self._said.items()}
            posterior = _widened(self._posterior)
            posterior.matrix[-ERRORS:, -ERRORS:] = np.diag(np.power(stds, -2.0))
            self._set(posterior)
        return self._sources[name, robot]

    @property
    def sources(self) -> list[tuple[str, int]]:
        return list(self._sources)

    def of_a_target(self, name: str, robot: int) -> Gaussian | None:
        """The errors of scale and offset in a source's distances to any one target, if fitted."""
        if (source := self._sources.get((name, robot))) is None:
            return None
        own = slice(ERRORS * source, ERRORS * source + 2)
        return Gaussian(self._mean[own], self._covariance[own, own] + self._own_spreads[source])

    def without(self, label: int) -> Information:
        own = self._said.get(label)
        return self._posterior.plus(own, -1.0) if own else self._posterior

    def hear(self, label: int, said: Information | None) -> None:
        """Replace what this track says."""
        posterior = self.without(label)
        self._said.pop(label, None)
        if said:
            self._said[label], posterior = said, posterior.plus(said)
        self._set(posterior)

    def retire(self, label: int, is_trusted: bool) -> None:
        """A trusted track's word outlasts it."""
        if is_trusted:
            self._said.pop(label, None)
        elif label in self._said:
            self.hear(label, None)

    def _set(self, posterior: Information) -> None:
        self._posterior, self._covariance = posterior, np.linalg.inv(posterior.matrix)
        self._mean = self._covariance @ posterior.vector


def _widened(said: Information) -> Information:
    matrix, vector = np.pad(said.matrix, (0, ERRORS)), np.pad(said.vector, (0, ERRORS))
    return Information(matrix, vector, said.uncalibrated)
