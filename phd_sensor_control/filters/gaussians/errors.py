"""The errors of a sensor that do not average away, as states of each track.

Its scale and its offset stay as they are, and so does the offset of each of its anchors or
antennas. Multipath, a pose that is off, and the part of a body that echoes change slowly, so they
fade. Taken for white noise, these errors would make a filter too sure, and a target that stands
would seem to move.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...models.geometry import Array
from ..interface import StillFit
from ..kalman import Gaussian
from ..look import Look
from ..outcome import Lasting, Outcome
from ..random_sets.groups import sum_groups
from . import unit_offsets
from .modes import SWERVE_TIME
from .tracks import FIRST_PATH, LATEST_PATH, Gaussians, Tracks

_LEAST_SCALE_STD = 0.01
"""Of anchors. Else their stated noise is taken to cover the error of scale at half their reach."""
_STEADY = ("scale", "offset")
_MOST_SQUARE = 2.0
"""That one detection adds to what is learned of the errors' size."""
_LATE = 0.1
"""Seconds. Over a shorter lag, a target keeps its course."""
_MOST_STATES = 44
"""Enough for twenty anchors and a swerve. With more, those used longest ago are given up."""


class _Error(NamedTuple):
    kind: str
    sensor: str
    robot: int
    unit: int = -1
    fading_rate: float = 0.0


_SWERVE = tuple(_Error("swerve", "", 0, axis, 1 / SWERVE_TIME) for axis in range(2))


class LookErrors(NamedTuple):
    """Those of one look, which add to its Z readings."""

    states: Array
    """(E,) Where they are in a state."""
    kinds: list[str]
    look: Look
    path: slice = LATEST_PATH
    """The columns of a Gaussian's conditions that say how the path to this unit is blocked."""

    def slopes(self, ranges: Array) -> Array:
        """(Z, E, N) How the readings of targets at these ranges change with each."""
        look, (in_range, in_bearing) = self.look, self.look.learned.lasting
        sensor, stated = look.sensor, look.sensor.settings
        slopes = np.zeros((1 + (look.scan.bearings is not None), len(self.kinds), len(ranges)))
        for column, kind in enumerate(self.kinds):
            if kind == "bearing":
                slopes[1:, column] = in_bearing * sensor.bearing_noise
            elif kind == "range":
                slopes[0, column] = in_range * sensor.noise(sensor.distance(ranges), look.scan)
            elif kind == "unit offset":
                slopes[0, column] = sensor.least_noise
            elif kind == "scale":
                slopes[0, column] = ranges - stated.range_offset
            else:
                slopes[0, column] = stated.range_scale
        return slopes

    def fading(self, gaussians: Gaussians) -> Array:
        """(N,) What each Gaussian holds of the error in range that fades, near the sensor."""
        size = self.look.learned.lasting[0] * self.look.least_noise
        return size * gaussians.means[:, self.states] @ [kind == "range" for kind in self.kinds]

    def with_findings(self, step: Outcome, prior: Gaussians, posterior: Gaussians) -> Outcome:
        """With what the Gaussians hold of these errors, for learning."""
        look, states, lasting, calibration = self.look, self.states, None, None
        if any(look.learned.lasting) and {"range", "bearing"} & set(self.kinds):
            of_kind = [(kind == "range", kind == "bearing") for kind in self.kinds]
            squares = np.minimum(prior.means.take(states, axis=1) ** 2, _MOST_SQUARE)
            expected = 1 - prior.covariances.diagonal(axis1=1, axis2=2).take(states, axis=1)
            sums = step.detected @ np.array([squares, expected]) @ of_kind
            lasting = Lasting(float(step.detected.sum()), *sums)
        is_own = look.scan.tags and look.learned.calibration and not look.sensor.is_calibrated
        if is_own and len(posterior.weights):
            calibration = np.average(posterior.means[:, states[:2]], 0, posterior.weights)
        return replace(step, lasting=lasting, calibration=calibration)


class ErrorStates:
    def __init__(self, first: int, modes: int) -> None:
        """They follow the `first` states, in each of the `modes` Gaussians of a piece."""
        self._first, self._modes = first, modes
        self._states: dict[_Error, int] = {}
        """The one that was used longest ago comes first."""
        self._calibrating: dict[tuple[str, int], Look] = {}
        """By sensor and robot, the last look that told its scale and offset."""
        self._radios: set[str] = set()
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
        for error in (*errors, *_SWERVE * bool(look.lag > _LATE)):
            self._states[error] = self._states.pop(error, len(self._states))
        if look.hears_tags:
            self._radios.add(scan.sensor)
        if found.calibration:
            self._calibrating[source] = look
        if (count := len(self._states)) > len(self._rates):
            self._index()
        gaussians = self.appended(gaussians)
        if count > _MOST_STATES:
            return self.of(look, self._without_oldest(count - _MOST_STATES, gaussians))
        if has_offset and not look.sensor.is_calibrated:
            unit_offsets.uncalibrated(gaussians, self._unit_offsets)
        elif has_offset:
            gaussians = unit_offsets.forked(gaussians, self._unit_offsets, self._modes)
        states = np.array([self._first + self._states[error] for error in errors], dtype=np.intp)
        path = LATEST_PATH
        if own in errors:
            column = FIRST_PATH + 2 * self._states[own]
            path = slice(column, column + 2)
        return LookErrors(states, [error.kind for error in errors], look, path), gaussians

    def appended(self, gaussians: Gaussians) -> Gaussians:
        """With the errors that they lack, as these are expected of any target."""
        weights, means, covariances, conditions = gaussians
        known, size = means.shape[1], self._first + len(self._rates)
        if known == size:
            return gaussians
        mean, covariance = np.zeros(size), np.eye(size)
        for source, look in self._calibrating.items():
            # Either of the two may have been given up.
            held = [k for k, kind in enumerate(_STEADY) if _Error(kind, *source) in self._states]
            own = [self._first + self._states[_Error(_STEADY[k], *source)] for k in held]
            prior = _calibration_prior(look)
            mean[own] = prior.mean[held]
            covariance[np.ix_(own, own)] = prior.covariance[np.ix_(held, held)]
        covariance[:known, known:] = covariance[known:, :known] = 0.0
        wider, spread = (part[None].repeat(len(means), axis=0) for part in (mean, covariance))
        wider[:, :known], spread[:, :known, :known] = means, covariances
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

    def path_doubt(self, tracks: Tracks) -> Array | float:
        """(K,) A variance of each place, as a range that seems long may be right after all.

        One antenna cannot tell a blocked path from a tag that has been put down further off.
        Several can, but less and less as more of their paths are blocked.
        """
        weights, _, _, conditions = tracks.gaussians
        blocked, excess = conditions[:, FIRST_PATH::2], conditions[:, FIRST_PATH + 1 :: 2]
        if not np.count_nonzero(blocked):
            return 0.0
        squares = (blocked * excess * excess).sum(axis=1) * np.maximum(blocked.sum(axis=1), 1.0)
        paths = sum(e.kind == "range" and e.sensor in self._radios for e in self._states)
        return sum_groups(weights * squares, tracks.sizes) / (2 * paths**2) / tracks.existence

    @property
    def swerve(self) -> list[int]:
        """The two states of `Modes.rewound`, which tracks have once a scan has come late."""
        held = [self._first + self._states[error] for error in _SWERVE if error in self._states]
        return held if len(held) == len(_SWERVE) else []

    @property
    def fading_states(self) -> Array:
        return self._first + self._rates.nonzero()[0]

    def _index(self) -> None:
        errors = sorted(self._states, key=self._states.__getitem__)
        self._rates = np.array([error.fading_rate for error in errors])
        self._unit_offsets = self._first + np.flatnonzero([e.kind == "unit offset" for e in errors])

    def _without_oldest(self, count: int, gaussians: Gaussians) -> Gaussians:
        errors = list(self._states)[count:]
        kept = np.array([self._states[error] for error in errors])
        self._states = {error: k for k, error in enumerate(errors)}
        self._index()
        states = np.append(np.arange(self._first), self._first + kept)
        columns = np.append(np.arange(FIRST_PATH), FIRST_PATH + 2 * kept[:, None] + [0, 1])
        weights, means, covariances, conditions = gaussians
        covariances = covariances.take(states, axis=1).take(states, axis=2)
        return Gaussians(weights, means.take(states, axis=1), covariances, conditions[:, columns])


def _calibration_prior(look: Look) -> Gaussian:
    """Of the errors of scale and offset in a new target's readings."""
    prior, sensor = look.learned.calibration, look.sensor
    assert prior
    if not (look.scan.anchor and sensor.is_calibrated):
        return prior
    # A wider prior takes a tag's steady turning for an error of scale.
    covariance, std = prior.covariance.copy(), 2 * sensor.least_noise / sensor.reach
    covariance[0, 0] = min(max(std, _LEAST_SCALE_STD) ** 2, covariance[0, 0])
    return Gaussian(prior.mean, covariance)
