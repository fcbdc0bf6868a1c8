"""Two tracks whose ranges have crossed may have come out on each other's.

A precise sensor without bearings then holds both in wrong places for good. The two errors are one
event, which independent tracks cannot express. So the pair keeps the log-odds that it is swapped,
and a sensor with bearings, which knows the two apart, decides.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ...models.geometry import Array, wrap_angle
from ..outcome import Outcome
from .modes import Modes
from .tracks import Tracks

_MEETING = 3.0
"""Standard deviations of a reading, within which two tracks may be taken for each other."""
_SURE = 0.9
_DECIDED = 8.0
"""The log-odds against a swap at which it is forgotten."""
_COVERED = 4.0
"""Times its probability, a swap counts in the ellipse. One of 5% then lies near the edge."""


class Crossings:
    def __init__(self, modes: Modes) -> None:
        self._modes, self._has_judge = modes, False
        self._pairs: dict[tuple[int, int], tuple[float, complex]] = {}
        """By two labels, the log-odds of a swap, and where the sensor that ranges them is."""

    def weigh(self, step: Outcome, tracks: Tracks) -> Tracks:
        """Take in an update. Returns the tracks, with each probable swap put right."""
        if step.look.scan.bearings is None:
            if self._has_judge:
                self._open(step.by_track)
            return tracks
        self._has_judge = True
        if not self._pairs:
            return tracks
        rows, made = {k: row for row, k in enumerate(tracks.labels.tolist())}, dict(step.sightings)
        places = tracks.gaussians.pooled(tracks.owners).means[:, :2] @ [1, 1j]
        for pair, (log_odds, sensor) in list(self._pairs.items()):
            if log_odds < -_DECIDED or not rows.keys() >= set(pair):
                del self._pairs[pair]
            elif made.keys() >= set(pair):
                own = [rows[label] for label in pair]
                shifts = _shifts(places[own], sensor)
                log_odds += _evidence(step, [made[k] for k in pair], places[own], shifts)
                if log_odds > 0:
                    tracks, places[own] = self._swapped(tracks, own, sensor), places[own] + shifts
                self._pairs[pair] = -abs(log_odds), sensor
        return tracks

    def doubt(self, labels: Array, places: Array) -> Array:
        """(K, 2, 2) What possible swaps add to the covariances of tracks at places (K, 2)."""
        rows, added = (
            {k: row for row, k in enumerate(labels.tolist())},
            np.zeros((len(labels), 2, 2)),
        )
        for pair, (log_odds, sensor) in self._pairs.items():
            if rows.keys() >= set(pair):
                own = [rows[label] for label in pair]
                shifts = _shifts(places[own] @ [1, 1j], sensor).view(float).reshape(2, 2)
                added[own] += (
                    min(_COVERED * expit(log_odds), 1) * shifts[:, :, None] * shifts[:, None]
                )
        return added

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def _open(self, step: Outcome) -> None:
        found, sensor = step.expected, complex(*step.look.scan.pose[:2])
        sure = np.flatnonzero((step.existence > _SURE) & (found.in_view > 0))
        sure = sure[found.range[sure].argsort()]
        variances = (found.range_variance + found.range_noise**2)[sure]
        meet = np.diff(found.range[sure]) ** 2 < _MEETING**2 * (variances[1:] + variances[:-1])
        alive = set(step.labels.tolist())
        self._pairs = {
            pair: (odds, sensor) for pair, (odds, _) in self._pairs.items() if alive >= set(pair)
        }
        for first, second in np.sort(step.labels[np.array([sure[:-1], sure[1:]])].T[meet]).tolist():
            self._pairs[first, second] = 0.0, sensor

    def _swapped(self, tracks: Tracks, rows: list[int], sensor: complex) -> Tracks:
        """Each keeps its bearing from the sensor, and takes the other's range and its rate."""
        motion, size = self._modes.motion, self._modes.size - 1
        pooled = self._modes.shown(tracks.gaussians).pooled(tracks.owners).means[rows]
        places, means = pooled[:, :2] @ [1, 1j], tracks.gaussians.means.copy()
        outwards = np.exp(1j * np.angle(places - sensor))
        rates = (([1, 1j] @ motion.velocity(pooled[:, :size].T)) / outwards).real
        changes = np.array([_shifts(places, sensor), (rates[::-1] - rates) * outwards]).T
        for row, change in zip(rows, changes.copy().view(float), strict=True):
            means[tracks.owners == row, :size] += self._modes.from_plane @ change
        return tracks._replace(gaussians=tracks.gaussians._replace(means=means))


def _shifts(places: Array, sensor: complex) -> Array:
    """That take each of two places, as x + iy, to the other's distance from the sensor."""
    distances = np.abs(places - sensor)
    return (distances[::-1] - distances) * np.exp(1j * np.angle(places - sensor))


def _evidence(step: Outcome, detections: list[int], places: Array, shifts: Array) -> float:
    """The log-likelihood ratio of two detections, with their targets shifted and as they are."""
    scan, points = step.look.scan, np.append(places, places + shifts)
    view = step.look.view(np.array([points.real, points.imag]))
    assert scan.bearings is not None and view.bearing is not None
    misfits = ((scan.ranges[detections * 2] - view.range[0]) / view.range_std[0]) ** 2
    misfits += (wrap_angle(scan.bearings[detections * 2] - view.bearing[0]) / view.bearing_std) ** 2
    return float(misfits[:2].sum() - misfits[2:].sum()) / 2
