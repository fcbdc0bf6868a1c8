"""Remembers each track's detections, places those that stand still, and calibrates the sensors.

Each track is fitted under what all the others say of the sensors' scale and offset, as in
expectation propagation. So what the geometry cannot show stays at its prior, and that doubt is
part of each track's covariance.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ..models.geometry import Array, Pose
from ..models.sensor import Sensor
from .look import Look
from .still_fit import Detections, Fit, Information, fit_still

_RADIO_ERRORS = (0.03, 0.1)
"""Prior standard deviations of a radio's scale, and of its offset in metres."""
_OTHER_SCALE_ERROR = 0.02
_OWN_OFFSET = (0.15, 0.6)
"""Each target reads long or short by this share of the noise, as a tag's antenna does: where
errors are independent, and where they last."""
_MOST_DETECTIONS = 200
_RECENT = 12
"""The newest detections, which are never thinned out."""
_REFIT_GROWTH = 0.1
_REFIT_PERIODS = (1.0, 10.0)
"""Seconds between fits: at least, once there are enough detections, and at most."""
_INDEPENDENT_VIEWS = 6.0
"""An error that lasts from one reading to the next is averaged over about this many places."""
_TRUSTED = 50
"""A track with this many detections still calibrates the sensors after it has ended."""
_BLOCKED_NOISE = 30.0
"""Times the usual, for a reading over a blocked path."""
_DRIFT_SHOWS = 0.3
"""The share of the residuals that a steady drift must explain, beyond chance, to be believed."""
_DRIFT = 0.02  # m/s; the prior on the drift of a map frame that is believed to drift
_DRIFT_MEMORY = 120.0  # s for which such a drift stays steady
_WHITE = 0.2
"""The lasting share of residuals that chance alone gives."""
_MISFIT = 2.5
"""Recent readings that are this many times the noise off contradict a still target."""
_PATIENCE = 3.0  # s for which such readings are put up with
_LONGEST_BLOCK = 30.0  # s; a target that reads long for longer has moved


@dataclass
class Record:
    """One track's detections, and what the last fit made of them."""

    rows: list[tuple[float, ...]] = field(default_factory=list)
    new: int = 0
    fitted_at: float = -math.inf
    spread: Array = field(default_factory=lambda: np.ones(2))
    """The residuals of range and bearing, in units of the stated noise."""
    lasting: Array = field(default_factory=lambda: np.zeros(2))
    """The share of their variance that lasts from one reading to the next."""
    calibration: Information | None = None
    misfit_since: float = math.inf
    own_offset: float = 0.0
    drift_std: float = 1e-6
    stands_still: bool = True


class Survey:
    def __init__(self, expects_still: bool) -> None:
        """Unless it `expects_still` targets, only a fit that leaves white noise shows one."""
        self._expects_still = expects_still
        self._names: list[str] = []
        self._settled = Information(np.zeros((0, 0)), np.zeros(0))
        self._lasting: dict[str, Array] = {}
        self.records: dict[Hashable, Record] = {}

    def add_sensor(self, name: str, sensor: Sensor) -> None:
        def widened(known: Information) -> Information:
            return Information(np.pad(known.matrix, (0, 2)), np.pad(known.vector, (0, 2)))

        self._names.append(name)
        stds = _RADIO_ERRORS if sensor.is_radio else (_OTHER_SCALE_ERROR, sensor.least_noise / 2)
        self._settled = widened(self._settled)
        self._settled.matrix[-2:, -2:] = np.diag(np.power(stds, -2))
        for record in self.records.values():
            if record.calibration:
                record.calibration = widened(record.calibration)
        self._calibrate()

    def errors(self, sensor: str) -> tuple[Array, Array]:
        """The means and variances of a sensor's errors of scale and offset."""
        own = slice(2 * self._names.index(sensor), 2 * self._names.index(sensor) + 2)
        return self._mean[own], self._variance[own]

    def lasting_noise(self, sensor: str) -> Array:
        """(2,) The part of the range and bearing noise that lasts, in units of the stated noise.

        Tracks follow it, so it does not show in their innovations.
        """
        return self._lasting.get(sensor, np.zeros(2))

    def add(self, track: Hashable, look: Look, detection: int, blocked: float) -> Record:
        scan, record = look.scan, self.records.setdefault(track, Record())
        distance = look.sensor.distance(scan.ranges[detection, None])
        direction, direction_noise = 0.0, math.inf
        if scan.bearings is not None:
            direction = scan.pose.yaw + scan.bearings[detection]
            direction_noise = look.sensor.bearing_noise
        noise, sensor = look.stated_noise(distance)[0], self._names.index(scan.sensor)
        place = (scan.pose.x, scan.pose.y, scan.height)
        record.rows.append(
            (scan.time, *place, distance[0], noise, direction, direction_noise, sensor, blocked)
        )
        record.new += 1
        return record

    def refit(self, record: Record, look: Look) -> Fit | None:
        """None where no fit is due."""
        waited, (least, most) = look.scan.time - record.fitted_at, _REFIT_PERIODS
        has_grown = record.new >= _REFIT_GROWTH * len(record.rows)
        if not (waited >= most or (has_grown and (waited >= least or len(record.rows) < _RECENT))):
            return None
        if record.drift_std == _DRIFT:
            old = sum(
                row[0] < look.scan.time - _DRIFT_MEMORY for row in record.rows[: -2 * _RECENT]
            )
            del record.rows[:old]
        record.rows, record.new, record.fitted_at = _thinned(record.rows), 0, look.scan.time
        seen = Detections(*np.array(record.rows).T)
        found = look.adjustment
        learned = np.array([look.noise(seen.noise[-1:])[0] / seen.noise[-1], found.bearing_noise])
        if len(record.rows) < _RECENT:
            record.spread = learned
        others = self._posterior
        if own := record.calibration:
            others = Information(others.matrix - own.matrix, others.vector - own.vector)
        # The sudden step with which a blocked spell begins shows in the filter, not in a fit.
        is_clear = seen.blocked < 0.5
        scaled = seen._replace(
            noise=seen.noise * record.spread[0] * np.where(is_clear, 1.0, _BLOCKED_NOISE),
            direction_noise=seen.direction_noise * record.spread[1],
        )
        noise = float(np.median(seen.noise)) * max(record.spread[0], 1.0)
        record.own_offset = noise * float(np.interp(record.lasting[0], (0, 1), _OWN_OFFSET))
        worth = 1 / (1 + record.lasting * max(len(record.rows) / _INDEPENDENT_VIEWS - 1, 0.0))
        fit = fit_still(scaled, look.heights, (record.own_offset, record.drift_std), others, worth)
        if record.spread[0] > 1 and fit.drift_share > _DRIFT_SHOWS + _RECENT / len(record.rows):
            record.drift_std = _DRIFT
        residuals = fit.residuals * record.spread[: len(fit.residuals), None]
        for kind, errors in enumerate(residuals):
            errors = errors[np.isfinite(seen.direction_noise) if kind else is_clear]
            record.spread[kind], record.lasting[kind] = _error_statistics(errors, learned[kind])
        self._review(record, residuals, np.maximum(learned, 1.0), look.scan.time)
        if not self._expects_still:
            record.stands_still &= bool(
                record.lasting[0] < _WHITE
                and len(record.rows) >= 2 * _RECENT
                and fit.drift_share < _DRIFT_SHOWS
            )
        record.calibration = fit.calibration if record.stands_still else None
        if record.stands_still and len(record.rows) >= _TRUSTED:
            known = self.lasting_noise(look.scan.sensor)
            self._lasting[look.scan.sensor] = (
                known + (record.spread * np.sqrt(record.lasting) - known) / 5
            )
        self._calibrate()
        return fit

    def keep_only(self, tracks: set[Hashable]) -> None:
        for track in self.records.keys() - tracks:
            record = self.records.pop(track)
            if own := record.calibration:
                if len(record.rows) >= _TRUSTED:
                    matrix, vector = self._settled
                    self._settled = Information(matrix + own.matrix, vector + own.vector)
                self._calibrate()

    def move(self, shift: Pose) -> None:
        """The map frame has moved under the detections."""
        for record in self.records.values():
            moved = [shift.compose(Pose(row[1], row[2], row[6])) for row in record.rows]
            record.rows = [
                (row[0], x, y, *row[3:6], direction, *row[7:])
                for row, (x, y, direction) in zip(record.rows, moved, strict=True)
            ]
            record.fitted_at = -math.inf

    def _review(self, record: Record, residuals: Array, noise: Array, now: float) -> None:
        """Forget the older detections of a target that has moved, or whose map has drifted."""
        recent = residuals[:, -_RECENT // 2 :] / noise[: len(residuals), None]
        record.stands_still = bool(np.median(np.abs(recent), axis=1).max() < _MISFIT)
        record.misfit_since = math.inf if record.stands_still else min(record.misfit_since, now)
        last_clear = max((row[0] for row in record.rows if row[-1] < 0.5), default=now)
        if now > record.misfit_since + _PATIENCE or now > last_clear + _LONGEST_BLOCK:
            record.rows = [(*row[:-1], 0.0) for row in record.rows[len(record.rows) // 2 :]]
            record.new = len(record.rows)

    def _calibrate(self) -> None:
        parts = [self._settled, *(r.calibration for r in self.records.values() if r.calibration)]
        self._posterior = Information(*(np.sum(part, axis=0) for part in zip(*parts, strict=True)))
        covariance = np.linalg.inv(self._posterior.matrix)
        self._mean, self._variance = covariance @ self._posterior.vector, np.diag(covariance)


def _error_statistics(residuals: Array, expected: float) -> tuple[float, float]:
    """The spread of residuals, and the share of their variance that lasts.

    Real errors last: multipath depends on the place, and the pose is off for many scans.
    """
    count = len(residuals)
    if not count:
        return expected, 0.0
    spread = 1.48 * float(np.median(np.abs(residuals)))
    clipped = np.clip(residuals, -3 * spread, 3 * spread)
    correlation = float(clipped[1:] @ clipped[:-1] / max(clipped @ clipped, 1e-12))
    lasting = max(correlation - count**-0.5, 0.0)
    spread = math.sqrt((_RECENT * expected**2 + count * spread**2) / (_RECENT + count))
    return spread, lasting


def _thinned(rows: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
    """Drops the detections made nearest to the one before, so standing still forgets no view."""
    while (surplus := len(rows) - _MOST_DETECTIONS) > 0:
        places = np.array(rows)[:-_RECENT, 1:4]
        # Every other one at most, or a run of near ones would go whole.
        steps = np.linalg.norm(places[1::2] - places[:-1:2], axis=1)
        dropped = set((2 * np.argsort(steps)[: min(surplus, len(steps) // 2)] + 1).tolist())
        rows = [row for index, row in enumerate(rows) if index not in dropped]
    return rows
