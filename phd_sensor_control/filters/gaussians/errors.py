"""The errors of a sensor that do not average away, as states of each track.

Its scale and its offset stay as they are, and so does the offset of each of its anchors or
antennas. Multipath, a pose that is off, and the part of a body that echoes change slowly, so they
fade. Taken for white noise, these errors would make a filter too sure, and a target that stands
would seem to move.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...models.geometry import Array
from ..interface import StillFit
from ..kalman import Gaussian
from ..look import Look
from ..outcome import Lasting
from . import unit_offsets
from .tracks import FIRST_PATH, LATEST_PATH, Gaussians

_LEAST_SCALE_STD = 0.01
"""Of anchors. Else their stated noise is taken to cover the error of scale at half their reach."""
_STEADY = ("scale", "offset")
_MOST_SQUARE = 2.0
"""That one detection adds to what is learned of the errors' size."""
_MOST_STATES = 42
"""Enough for twenty anchors. With more, those that were used longest ago are given up."""


class _Error(NamedTuple):
    kind: str
    sensor: str
    robot: int
    unit: int = -1
    fading_rate: float = 0.0


class LookErrors(NamedTuple):
    """Those of one look, which add to its Z readings."""

    states: Array
    """(E,) Where they are in a state."""
    kinds: list[str]
    look: Look
    path: slice = LATEST_PATH
    """The columns of a Gaussian's conditions that say how the path to this unit is blocked."""

    def slopes(self, ranges: Array) -> Array:
        """(N, Z, E) How the readings of targets at these ranges change with each."""
        look, (in_range, in_bearing) = self.look, self.look.learned.lasting
        sensor, stated = look.sensor, look.sensor.settings
        slopes = np.zeros((len(ranges), 1 + (look.scan.bearings is not None), len(self.kinds)))
        for column, kind in enumerate(self.kinds):
            if kind == "bearing":
                slopes[:, 1:, column] = in_bearing * sensor.bearing_noise
            elif kind == "range":
                slopes[:, 0, column] = in_range * look.stated_noise(sensor.distance(ranges))
            elif kind == "unit offset":
                slopes[:, 0, column] = sensor.least_noise
            elif kind == "scale":
                slopes[:, 0, column] = ranges - stated.range_offset
            else:
                slopes[:, 0, column] = stated.range_scale
        return slopes

    def fading(self, gaussians: Gaussians) -> Array:
        """(N,) What each Gaussian holds of the error in range that fades, near the sensor."""
        size = self.look.learned.lasting[0] * self.look.least_noise
        return size * gaussians.means[:, self.states] @ [kind == "range" for kind in self.kinds]

    def found(self, gaussians: Gaussians, detected: Array) -> Lasting | None:
        """What the Gaussians hold of the errors that fade, by how likely each was detected."""
        if "range" not in self.kinds and "bearing" not in self.kinds:
            return None
        states, of_kind = self.states, [(kind == "range", kind == "bearing") for kind in self.kinds]
        squares = np.minimum(gaussians.means.take(states, axis=1) ** 2, _MOST_SQUARE)
        expected = 1 - gaussians.covariances.diagonal(axis1=1, axis2=2).take(states, axis=1)
        return Lasting(float(detected.sum()), *(detected @ np.array([squares, expected]) @ of_kind))

    def calibration(self, gaussians: Gaussians) -> Array:
        """(2,) The errors of scale and offset that one track's Gaussians hold."""
        return np.average(gaussians.means[:, self.states[:2]], 0, gaussians.weights)

    def expected(self) -> Array:
        """(E,) The values that the look's view already allows for."""
        values = np.zeros(len(self.kinds))
        if calibration := self.look.learned.calibration:
            values[:2] = calibration.mean
        return values


class ErrorStates:
    def __init__(self, first: int, modes: int) -> None:
        """They follow the `first` states, in each of the `modes` Gaussians of a piece."""
        self._first, self._modes = first, modes
        self._states: dict[_Error, int] = {}
        """The one that was used longest ago comes first."""
        self._prior = Gaussian(np.zeros(0), np.zeros((0, 0)))
        self._rates, self._unit_offsets = np.zeros(0), np.zeros(0, dtype=np.intp)

    def fading(self, dt: float) -> Array:
        """The share of each that is left this much later."""
        return np.exp(-dt * self._rates)

    def of(self, look: Look, gaussians: Gaussians) -> tuple[LookErrors, Gaussians]:
        """The look's errors, and the Gaussians with any that are new."""
        scan, found = look.scan, look.learned
        source = scan.sensor, scan.robot
        errors = [_Error(kind, *source) for kind in _STEADY if found.calibration]
        own = _Error("range", *source, scan.unit, 1 / look.sensor.kind.fading_time)
        errors += [own] * bool(found.lasting[0] or look.hears_tags)
        has_offset = found.has_several_units and bool(scan.tags)
        errors += [_Error("unit offset", *source, scan.unit)] * has_offset
        if found.lasting[1] and scan.bearings is not None:
            errors += [own._replace(kind="bearing")]
        for error in errors:
            self._states[error] = self._states.pop(error, len(self._states))
        if (count := len(self._states)) > len(self._rates):
            self._grow(count)
        states = np.array([self._states[error] for error in errors], dtype=np.intp)
        if found.calibration:
            self._prior.mean[states[:2]] = found.calibration.mean
            self._prior.covariance[states[:2, None], states[:2]] = found.calibration.covariance
            if scan.anchor and look.sensor.is_calibrated:
                # A wider prior takes a tag's steady turning for an error of scale.
                std = max(2 * look.sensor.least_noise / look.sensor.reach, _LEAST_SCALE_STD)
                scale = states[0], states[0]
                self._prior.covariance[scale] = min(std**2, self._prior.covariance[scale])
        gaussians = self.appended(gaussians)
        if count > _MOST_STATES:
            return self.of(look, self._without_oldest(count - _MOST_STATES, gaussians))
        if has_offset and not look.sensor.is_calibrated:
            unit_offsets.uncalibrated(gaussians, self._unit_offsets)
        elif has_offset:
            gaussians = unit_offsets.forked(gaussians, self._unit_offsets, self._modes)
        of_look = LookErrors(self._first + states, [error.kind for error in errors], look)
        if own in errors:
            column = FIRST_PATH + 2 * self._states[own]
            of_look = of_look._replace(path=slice(column, column + 2))
        return of_look, gaussians

    def appended(self, gaussians: Gaussians) -> Gaussians:
        """With the errors that they lack, as these are expected of any target."""
        weights, means, covariances, conditions = gaussians
        known, size = means.shape[1], self._first + len(self._rates)
        if known == size:
            return gaussians
        wider, spread = np.zeros((len(means), size)), np.zeros((len(means), size, size))
        wider[:, :known], spread[:, :known, :known] = means, covariances
        new = slice(known - self._first, None)
        wider[:, known:] = self._prior.mean[new]
        spread[:, known:, known:] = self._prior.covariance[new, new]
        offsets = self._unit_offsets[self._unit_offsets >= known]
        spread[:, offsets, offsets] = unit_offsets.variances(gaussians)[:, None]
        paths = np.zeros((len(means), 2 * (size - known)))
        return Gaussians(weights, wider, spread, np.hstack([conditions, paths]))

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
        self._index()

    def _index(self) -> None:
        errors = sorted(self._states, key=self._states.__getitem__)
        self._rates = np.array([error.fading_rate for error in errors])
        self._unit_offsets = self._first + np.flatnonzero([e.kind == "unit offset" for e in errors])

    def _without_oldest(self, count: int, gaussians: Gaussians) -> Gaussians:
        errors = list(self._states)[count:]
        kept = np.array([self._states[error] for error in errors])
        self._states = {error: k for k, error in enumerate(errors)}
        self._prior = Gaussian(self._prior.mean[kept], self._prior.covariance[kept[:, None], kept])
        self._index()
        states = np.append(np.arange(self._first), self._first + kept)
        columns = np.append(np.arange(FIRST_PATH), FIRST_PATH + 2 * kept[:, None] + [0, 1])
        weights, means, covariances, conditions = gaussians
        covariances = covariances.take(states, axis=1).take(states, axis=2)
        return Gaussians(weights, means.take(states, axis=1), covariances, conditions[:, columns])
