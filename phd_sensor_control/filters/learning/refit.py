"""Fits each track to all of its remembered detections, in case its target stands still.

A recursive filter never recovers from an early error about such a target, and takes errors that
last for independent ones. So the fit replaces what the filter holds of the target standing still.
Whether it does stand still is left to the filter.
"""

from __future__ import annotations

import numpy as np

from ...models.geometry import Pose
from ...models.motion import LinearMotion, MotionModel
from ...models.scan import Scan
from ...models.sensor import Sensor
from ..conditions import Conditions
from ..interface import Filter, StillFit
from ..look import Look
from ..outcome import Outcome
from .calibration import Calibration
from .misfit import Misfit
from .survey import Survey

_LEAST_STILL_SHARE = 0.1
"""Of a track whose detections a still target explains, so that this mode can win."""
_LEAST_EXCESS = 3.0
"""Times the noise, as stated or as learned, whichever is more."""
_TRUSTED = 50
"""A track with this many detections teaches of the sensors even after it has ended."""


class Refit:
    def __init__(self, motion: MotionModel, rng: np.random.Generator) -> None:
        self._rng = rng
        self._may_stand = isinstance(motion, LinearMotion) and motion.may_stand_still
        self._must_stand = self._may_stand and motion.dimension == 2
        self.calibration = Calibration()
        self.own_offsets: dict[int, float] = {}
        """By label, how far from a fitted target's centre the point that is ranged may be."""
        self._surveys: dict[int, Survey] = {}

    def applies_to(self, sensor: Sensor, scan: Scan) -> bool:
        # Tags are put down and left, whatever their motion model.
        return (self._may_stand or sensor.kind.hears_tags(scan)) and sensor.ranges_alone_locate

    def renew(self, own: Filter, step: Outcome, misfit: Misfit) -> None:
        """Remember the scan's detections, and fit each track for which that is due."""
        look, scan = step.look, step.look.scan
        if not self.applies_to(look.sensor, scan):
            # The fit would throw away what this sensor has added.
            for label in self._surveys.keys() & dict(step.sightings) if self._surveys else ():
                self._forget(label)
                own.place_still(label, None, 0.0)
            return
        if scan.anchor:
            # It sees a still target from one side only, so its old readings add nothing.
            return
        source = self.calibration.index(scan.sensor, scan.robot, look.sensor)
        rows = own.rows
        places = {label: row for row, label in enumerate(rows.labels.tolist())}
        for label, detection in step.sightings:
            if (row := places.get(label)) is None:
                continue
            if label not in self._surveys:
                self._surveys[label] = Survey()
            survey, now = self._surveys[label], Conditions(*rows.conditions[:, row].tolist())
            # A smaller excess is the usual lasting error; leaving those out would bias the fit.
            noise = look.least_noise * max(look.learned.noise_factor, 1.0)
            blocked = float(now.blocked * (now.excess > _LEAST_EXCESS * noise))
            # A wild reading has the tag's name on it too, so association has not set it aside.
            wild = step.association.chance_of(step.outliers.wide) if scan.tags else 0.0
            survey.add(look, detection, source, max(blocked, wild))
            if rows.existence[row] > 0.5 and survey.is_due(scan.time):
                self._fit(own, label, rows.stillness[row], look, misfit)

    def keep_only(self, labels: set[int]) -> None:
        for label in sorted(self._surveys.keys() - labels):
            self._forget(label)

    def move(self, shift: Pose) -> None:
        for survey in self._surveys.values():
            survey.move(shift)

    def _forget(self, label: int) -> None:
        self.calibration.retire(label, len(self._surveys.pop(label)) >= _TRUSTED)
        self.own_offsets.pop(label, None)

    def _fit(self, own: Filter, label: int, stillness: float, look: Look, misfit: Misfit) -> None:
        survey = self._surveys[label]
        survey.pass_on(filter(None, map(self._surveys.get, own.labels.tolist())), self._rng)
        fit = survey.refit(look, self.calibration.without(label), stillness)
        # Some still place fits the last seconds of any walk, so a walker must show more.
        fits = survey.fits if stillness > 0.5 else survey.fits_closely
        is_still = fits if self._may_stand else survey.fits_exactly
        # A short stretch of any path fits a still target with some wrong calibration.
        calibrates = is_still and (stillness > 0.5 or survey.fits_exactly)
        self.calibration.hear(label, fit.calibration if calibrates else None)
        if self._must_stand:
            misfit.count("moving", not is_still, 1)
        elif not is_still:
            self.own_offsets.pop(label, None)
            own.place_still(label, None, 0.0)
            return
        places = fit.places()
        weights = places.weights * look.terrain.tag_prior(places.means[:, :2].T)
        self.own_offsets[label] = survey.own_offset
        places = places._replace(weights=weights / weights.sum())
        own.place_still(
            label, StillFit(places, self.calibration.sources, survey.is_settled), _LEAST_STILL_SHARE
        )
