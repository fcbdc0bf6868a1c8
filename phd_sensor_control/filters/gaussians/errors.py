"""The errors of a sensor that do not average away, as states of each track.

Its scale and its offset stay as they are. Multipath, a pose that is off, and the part of a body
that echoes change slowly, so they fade. Taken for white noise, these errors would make a filter too
sure, and a target that stands would seem to move.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array
from ..interface import StillFit
from ..kalman import Gaussian
from ..look import Look
from ..outcome import Lasting
from .tracks import Gaussians

_FADING_TIME = 3.0  # s
_OF_ONE_UNIT = 0.5
"""Where several units range one target, this share of the fading error is each one's own."""
_STEADY = ("scale", "offset")
_MOST_SQUARE = 1.0
"""That one detection adds."""
_MOST_STATES = 32
"""With more, those that were used longest ago are given up."""


class _Error(NamedTuple):
    kind: str
    sensor: str
    robot: int
    unit: int = -1


class LookErrors(NamedTuple):
    """Those of one look, which add to its Z readings."""

    states: Array
    """(E,) Where they are in a state."""
    kinds: list[str]
    look: Look

    def slopes(self, ranges: Array) -> Array:
        """(N, Z, E) How the readings of targets at these ranges change with each."""
        look, (in_range, in_bearing) = self.look, self.look.adjustment.lasting
        sensor, distances = look.sensor, look.sensor.distance(ranges)
        slopes = np.zeros((len(ranges), 1 + (look.scan.bearings is not None), len(self.kinds)))
        own = _OF_ONE_UNIT if "shared" in self.kinds else 1.0
        for column, kind in enumerate(self.kinds):
            if kind == "bearing":
                slopes[:, 1:, column] = in_bearing * sensor.bearing_noise
            elif kind in ("range", "shared"):
                share = own if kind == "range" else math.sqrt(1 - own**2)
                slopes[:, 0, column] = share * in_range * look.stated_noise(distances)
            else:
                slopes[:, 0, column] = sensor.settings.range_scale * (
                    distances if kind == "scale" else 1
                )
        return slopes

    def found(self, gaussians: Gaussians, detected: Array) -> list[Lasting]:
        """What the Gaussians that were detected hold of the errors that fade."""
        squares = detected @ np.minimum(gaussians.means[:, self.states] ** 2, _MOST_SQUARE)
        expected = detected @ (1 - gaussians.covariances[:, self.states, self.states])
        columns = zip(self.kinds, squares.tolist(), expected.tolist(), strict=True)
        count = float(detected.sum())
        return [
            Lasting(kind == "bearing", count, *sums)
            for kind, *sums in columns
            if kind not in _STEADY
        ]

    def expected(self) -> Array:
        """(E,) The values that the look's view already allows for."""
        values = np.zeros(len(self.kinds))
        if calibration := self.look.adjustment.calibration:
            values[:2] = calibration.mean
        return values


class ErrorStates:
    def __init__(self, first: int) -> None:
        """They follow the `first` states."""
        self._first = first
        self._states: dict[_Error, int] = {}
        """The one that was used longest ago comes first."""
        self._prior = Gaussian(np.zeros(0), np.zeros((0, 0)))
        self._rates = np.zeros(0)

    def fading(self, dt: float) -> Array:
        """The share of each that is left this much later."""
        return np.exp(-dt * self._rates)

    def of(self, look: Look, gaussians: Gaussians) -> tuple[LookErrors, Gaussians]:
        """The look's errors, and the Gaussians with any that are new."""
        scan, found = look.scan, look.adjustment
        source = scan.sensor, scan.robot
        errors = [_Error(kind, *source) for kind in _STEADY if found.calibration]
        if found.lasting[0]:
            errors += [_Error("range", *source, scan.unit)]
            errors += [_Error("shared", *source)] * (len(look.sensor.mounts) > 1)
        if found.lasting[1] and scan.bearings is not None:
            errors += [_Error("bearing", *source, scan.unit)]
        for error in errors:
            self._states[error] = self._states.pop(error, len(self._states))
        if (count := len(self._states)) > len(self._rates):
            self._grow(count)
        states = np.array([self._states[error] for error in errors], dtype=np.intp)
        if found.calibration:
            self._prior.mean[states[:2]] = found.calibration.mean
            self._prior.covariance[states[:2, None], states[:2]] = found.calibration.covariance
        gaussians = self.appended(gaussians)
        if count > _MOST_STATES:
            return self.of(look, self._without_oldest(count - _MOST_STATES, gaussians))
        return LookErrors(self._first + states, [error.kind for error in errors], look), gaussians

    def appended(self, gaussians: Gaussians) -> Gaussians:
        """With the errors that they lack, as these are expected of any target."""
        weights, means, covariances, conditions = gaussians
        known, size = means.shape[1], self._first + len(self._rates)
        if known == size:
            return gaussians
        wider, spread = np.zeros((len(means), size)), np.zeros((len(means), size, size))
        wider[:, :known], spread[:, :known, :known] = means, covariances
        new = slice(known - self._first, None)
        wider[:, known:], spread[:, known:, known:] = (
            self._prior.mean[new],
            self._prior.covariance[new, new],
        )
        return Gaussians(weights, wider, spread, conditions)

    def calibrate(self, born: Gaussians, place: Array, still: StillFit) -> None:
        """In place: give Gaussians the scales and offsets that follow x, y and z in a fit."""
        fit, errors = (
            still.places,
            [_Error(kind, *source) for source in still.sources for kind in _STEADY],
        )
        known = [k for k, error in enumerate(errors) if error in self._states]
        ours = np.array([*place, *(self._first + self._states[errors[k]] for k in known)])
        theirs, count = (
            np.array([0, 1, 2, *(3 + k for k in known)]),
            len(born.weights) // len(fit.weights),
        )
        born.means[:, ours] = fit.means[:, theirs].repeat(count, axis=0)
        born.covariances[:, ours[:, None], ours] = fit.covariances[
            :, theirs[:, None], theirs
        ].repeat(count, axis=0)

    @property
    def fading_states(self) -> Array:
        return self._first + self._rates.nonzero()[0]

    def _grow(self, count: int) -> None:
        known, covariance = len(self._rates), np.eye(count)
        covariance[:known, :known] = self._prior.covariance
        self._prior = Gaussian(np.append(self._prior.mean, np.zeros(count - known)), covariance)
        self._rates = np.zeros(count)
        for error, state in self._states.items():
            self._rates[state] = (error.kind not in _STEADY) / _FADING_TIME

    def _without_oldest(self, count: int, gaussians: Gaussians) -> Gaussians:
        errors = list(self._states)[count:]
        kept = np.array([self._states[error] for error in errors])
        self._states, self._rates = {error: k for k, error in enumerate(errors)}, self._rates[kept]
        self._prior = Gaussian(self._prior.mean[kept], self._prior.covariance[kept[:, None], kept])
        return gaussians.marginal(np.append(np.arange(self._first), self._first + kept))
