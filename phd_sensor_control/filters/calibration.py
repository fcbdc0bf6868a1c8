"""What still targets say of each sensor's scale, offset and delay.

Each target is fitted under what all the others say, as in expectation propagation. So what the
geometry cannot show stays at its prior, and that doubt is part of each target's covariance.
"""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from ..models.geometry import Array
from ..models.sensor import Sensor
from .still_fit import ERRORS, Information

_RADIO_ERRORS = (0.03, 0.1, 0.05)
"""Prior standard deviations of a radio's scale, offset (m), and the delay of its stamps (s)."""
_OTHER_SCALE_ERROR = 0.02


class Calibration:
    """A source is one sensor on one robot, as no two are built quite alike."""

    def __init__(self) -> None:
        self._sources: dict[tuple[str, int], int] = {}
        self._settled = Information(np.zeros((0, 0)), np.zeros(0))
        self._said: dict[Hashable, Information] = {}
        self._combine()

    def index(self, name: str, robot: int, sensor: Sensor) -> int:
        """The source's place among the unknowns, which it is given when first asked for."""
        if (name, robot) not in self._sources:
            self._sources[name, robot] = len(self._sources)
            stds = (
                _RADIO_ERRORS
                if sensor.is_radio
                else (_OTHER_SCALE_ERROR, sensor.least_noise / 2, 1e-6)
            )
            self._said = {track: _widened(said) for track, said in self._said.items()}
            self._settled = _widened(self._settled)
            self._settled.matrix[-ERRORS:, -ERRORS:] = np.diag(np.power(stds, -2.0))
            self._combine()
        return self._sources[name, robot]

    def errors(self, source: int) -> tuple[Array, Array]:
        """The means and variances of a source's errors of scale and offset."""
        return self._mean[ERRORS * source :][:2], self._variance[ERRORS * source :][:2]

    def without(self, track: Hashable) -> Information:
        own, (matrix, vector) = self._said.get(track), self._posterior
        return Information(matrix - own.matrix, vector - own.vector) if own else self._posterior

    def hear(self, track: Hashable, said: Information | None) -> None:
        """Replace what this track says."""
        self._said.pop(track, None)
        if said:
            self._said[track] = said
        self._combine()

    def retire(self, track: Hashable, is_trusted: bool) -> None:
        """A trusted track's word outlasts it."""
        if said := self._said.pop(track, None):
            self._settled = _total([self._settled, said]) if is_trusted else self._settled
            self._combine()

    def _combine(self) -> None:
        self._posterior = _total([self._settled, *self._said.values()])
        covariance = np.linalg.inv(self._posterior.matrix)
        self._mean, self._variance = covariance @ self._posterior.vector, np.diag(covariance)


def _total(parts: list[Information]) -> Information:
    return Information(*(np.sum(part, axis=0) for part in zip(*parts, strict=True)))


def _widened(said: Information) -> Information:
    return Information(np.pad(said.matrix, (0, ERRORS)), np.pad(said.vector, (0, ERRORS)))
