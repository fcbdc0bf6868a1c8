"""One track's remembered detections, and whether a still target explains them."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ...models.geometry import Array, Pose
from ..look import Look
from .still_fit import Detections, Fit, Information, densities, fit_still

RECENT = 12
"""The newest detections, which are never thinned out. Fewer are not fitted."""

_MOST_DETECTIONS = 400
_REFIT_GROWTH = 0.1
_REFIT_PERIODS = (1.0, 10.0)
"""Seconds between fits: at least, once there are enough detections, and at most."""
_WHOLE_RING_PERIOD = 8
"""Fits. The others try only the ground near a target that has been located."""
_OWN_OFFSET = (0.15, 0.6)
"""Each target reads long or short by this share of the noise, as a tag's antenna does: where
errors are independent, and where they last."""
_LARGE_OFFSET = 0.5
"""Metres, of an uncalibrated tag. With any, a far tag that stands reads like a near walker."""
_INDEPENDENT_VIEWS = 6.0
"""An error that lasts from one reading to the next is averaged over about this many places."""
_WHITE = 0.2
"""The lasting share of residuals that chance alone gives."""
_SPOILT_NOISE = 30.0
"""Times the usual, for a reading that is wild, or made over a blocked path."""
_LONGEST_BLOCK = 30.0  # s; a target that reads long for longer has moved
_DRIFT_SHOWS = 0.15
"""The share of the residuals that a steady drift must explain, beyond chance, to be believed."""
_DRIFT = 0.02  # m/s; the prior on the drift of a map frame that is believed to drift
_DRIFT_MEMORY = 120.0  # s for which such a drift stays steady
_MISFIT = 2.5
"""Recent readings that are this many times the noise off contradict a still target."""
_CLOSE = 1.3
"""Times the noise, the spread of all readings about a target that has never moved."""
_SETTLING = 20.0  # s of detections that no target which moves would fit
_PATIENCE = 3.0  # s for which fits may fail before old detections are forgotten
_NEVER = math.inf, math.inf
_DOUBT = 0.01
"""The doubt with which the filter counts as sure that a target stands, or that it moves."""
_MIXED = 1.1
"""Times the stated noise, the spread from which some detections may be another target's."""
_COOLING = 60
"""Detections. With fewer, they are drawn more loosely than the fits say, and with more, tighter."""


class Survey:
    def __init__(self) -> None:
        self._seen = Detections(*np.zeros((len(Detections._fields), 0)))
        self._new: list[tuple[float, ...]] = []
        self._fitted_at, self._misfit_since = -math.inf, math.inf
        self._doubted = _NEVER
        """The first and the last of recent fits that failed. Those between may be compromises."""
        self._drifts, self._fits_made = False, 0
        self._place: Array | None = None
        self._fit: Fit | None = None
        self._came_alone = True
        """Whether each detection was the only one in its scan."""
        self.spread = np.ones(2)
        """The residuals of range and bearing, in units of the stated noise."""
        self.lasting = np.zeros(2)
        """The share of their variance that lasts from one reading to the next."""
        self.own_offset = 0.0
        self.fits = True
        """Whether a still target explains the recent detections."""
        self.fits_closely = False
        """Whether it explains the earlier ones as well."""
        self.fits_exactly = False
        """Whether it explains all of them, with nothing left but white noise."""
        self._has_stood = False
        """Whether the filter too has been sure that the target stood, within these detections."""

    def __len__(self) -> int:
        return len(self._seen.time) + len(self._new)

    @property
    def is_settled(self) -> bool:
        return self.fits and bool(np.ptp(self._seen.time) > _SETTLING)

    def add(self, look: Look, detection: int, source: int, spoilt: float) -> None:
        scan, direction = look.scan, (0.0, math.inf)
        distance = look.sensor.distance(scan.ranges[detection, None])
        if scan.bearings is not None:
            direction = scan.pose.yaw + scan.bearings[detection], look.sensor.bearing_noise
        place = *scan.pose[:2], scan.height, *look.velocity
        noise = look.sensor.noise(distance, scan)[0]
        self._new.append((scan.time, *place, distance[0], noise, *direction, source, spoilt))
        del self._new[:-_MOST_DETECTIONS]
        self._came_alone &= len(scan.ranges) == 1

    def is_due(self, now: float) -> bool:
        waited, (least, most) = now - self._fitted_at, _REFIT_PERIODS
        has_grown = len(self._new) >= _REFIT_GROWTH * len(self) and waited >= least
        return len(self) >= RECENT and (has_grown or waited >= most)

    def refit(self, look: Look, calibration: Information, stillness: float) -> Fit:
        """`stillness` is the filter's probability that the target stands."""
        now = self._fitted_at = look.scan.time
        self._take_in()
        if self._drifts:
            old = int(np.sum(self._seen.time[: -2 * RECENT] < now - _DRIFT_MEMORY))
            self._keep(slice(old, None))
        self._thin()
        seen, count = self._seen, len(self)
        in_range = look.learned.noise(seen.noise[-1:], look.scan)[0] / seen.noise[-1]
        learned = np.array([in_range, look.learned.bearing_factor])
        if not self._fits_made:
            self.spread = learned.copy()
        # The sudden step with which a blocked spell begins shows in the filter, not in a fit.
        is_clear = seen.spoilt < 0.5
        scaled = seen._replace(
            noise=seen.noise * self.spread[0] * np.where(is_clear, 1.0, _SPOILT_NOISE),
            direction_noise=seen.direction_noise * self.spread[1],
        )
        noise = float(np.median(seen.noise)) * max(self.spread[0], 1.0)
        noise = max(noise, look.sensor.kind.least_delay)
        self.own_offset = noise * float(np.interp(self.lasting.max(), (0, 1), _OWN_OFFSET))
        worth = 1 / (1 + self.lasting * max(count / _INDEPENDENT_VIEWS - 1, 0.0))
        priors = self.own_offset, _LARGE_OFFSET * look.hears_tags, _DRIFT if self._drifts else 1e-6
        fit = fit_still(scaled, look.heights, priors, calibration, worth, self._place)

        self._drifts |= bool(self.spread[0] > 1 and fit.drift_share > _DRIFT_SHOWS + RECENT / count)
        residuals = fit.residuals * self.spread[: len(fit.residuals), None]
        by_source = np.argsort(seen.source, kind="stable")
        for kind, errors in enumerate(residuals):
            counts = np.isfinite(seen.direction_noise) if kind else is_clear
            found = _error_statistics(errors[by_source[counts[by_source]]], learned[kind])
            self.spread[kind], self.lasting[kind] = found
        recent = residuals[:, -RECENT // 2 :] / np.maximum(learned, 1.0)[: len(residuals), None]
        self.fits = bool(np.median(np.abs(recent), axis=1).max() < _MISFIT)
        self.fits_closely = bool(self.fits and self.spread[0] < _CLOSE * max(learned[0], 1.0))
        is_white = self.lasting[0] < _WHITE and fit.drift_share < _DRIFT_SHOWS
        self.fits_exactly = bool(self.fits and is_white and count >= 2 * RECENT)
        self._fit, self._fits_made = fit, self._fits_made + 1
        self._place = fit.only_place if self.fits and self._fits_made % _WHOLE_RING_PERIOD else None
        self._forget_if_moved(now, seen.time[is_clear].max(initial=seen.time[0]), stillness)
        return fit

    def pass_on(self, surveys: Iterable[Survey], rng: np.random.Generator) -> None:
        """If its fit is poor, draw anew which of these targets made each detection.

        The filter had to decide at once, while the tracks were rings, and its errors would stay in
        every fit. This is a step of annealed stochastic EM (Celeux and Diebolt, 1992). It is not
        for scans of several ranges, which it might all give to one target.
        """
        if not (self._fit and self._came_alone and self.spread[0] > _MIXED):
            return
        # A fit from before a new sensor was heard has fewer unknowns.
        size = self._fit.means.shape[1]
        fits = {own: own._fit for own in (self, *surveys) if own._fit}
        fits = {own: fit for own, fit in fits.items() if fit.means.shape[1] == size}
        if len(fits) == 1:
            return
        self._take_in()
        found = densities([*fits.values()], np.array([own.spread[0] for own in fits]), self._seen)
        owners = (len(self) / _COOLING * np.log(found) + rng.gumbel(size=found.shape)).argmax(
            axis=0
        )
        if np.count_nonzero(owners == 0) < RECENT:
            return
        # What seemed a blocked path to this target may be another's clear one.
        rows = np.transpose(self._seen._replace(spoilt=0 * self._seen.spoilt))
        for number, other in [*enumerate(fits)][1:]:
            other._new += map(tuple, rows[owners == number])
        self._keep(owners == 0)

    def move(self, shift: Pose) -> None:
        """The map frame has moved under the detections."""
        self._take_in()
        x, y = shift.apply(np.array([self._seen.x, self._seen.y]))
        self._seen = self._seen._replace(x=x, y=y, direction=self._seen.direction + shift.yaw)
        self._fitted_at, self._place, self._fit = -math.inf, None, None

    def _forget_if_moved(self, now: float, last_clear: float, stillness: float) -> None:
        self._has_stood |= self.is_settled and stillness > 1 - _DOUBT
        if not self.fits:
            self._doubted = min(self._doubted[0], now), now
        elif now > self._doubted[1] + _SETTLING:
            self._doubted = _NEVER
        self._misfit_since = math.inf if self.fits else min(self._misfit_since, now)
        patience = 0.0 if self._has_stood and stillness < _DOUBT else _PATIENCE
        if now >= min(self._misfit_since + patience, last_clear + _LONGEST_BLOCK):
            # A target that has stood had left its place by the first fit that failed. One that
            # walks all along keeps more, as some still place fits any few detections.
            earlier = int((self._seen.time < min(self._doubted[0], last_clear)).sum())
            first = min(earlier, len(self) - 1) if self._has_stood else len(self) // 2
            self._keep(slice(first, None))
            self._seen, self._has_stood = self._seen._replace(spoilt=0 * self._seen.spoilt), False
            self._fitted_at -= _REFIT_PERIODS[1] - _REFIT_PERIODS[0]
            self._doubted = _NEVER

    def _take_in(self) -> None:
        table = np.hstack([self._seen, np.reshape(self._new, (-1, len(self._seen))).T])
        self._seen, self._new = Detections(*table[:, table[0].argsort(kind="stable")]), []

    def _keep(self, rows: slice | Array) -> None:
        self._seen = Detections(*(column[rows] for column in self._seen))

    def _thin(self) -> None:
        """Drops detections made nearest to the one before, so standing still forgets no view."""
        while (surplus := len(self) - _MOST_DETECTIONS) > 0:
            places = np.array([self._seen.x, self._seen.y, self._seen.z])[:, :-RECENT]
            # Every other one at most, or a run of near ones would go whole.
            steps = np.linalg.norm(places[:, 1::2] - places[:, :-1:2], axis=0)
            dropped = 2 * np.argsort(steps)[: min(surplus, len(steps) // 2)] + 1
            self._keep(np.delete(np.arange(len(self)), dropped))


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
    spread = math.sqrt((RECENT * expected**2 + count * spread**2) / (RECENT + count))
    # Where a parked robot reads rounded ranges, most residuals are one and the same.
    return max(spread, expected), max(correlation - count**-0.5, 0.0)
