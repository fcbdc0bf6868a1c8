"""All that is learned of one sensor while tracking, and the doubt that is left."""

from __future__ import annotations

import math
from statistics import median

import numpy as np

from ...models.geometry import Array, identity, wrap_angle
from ...models.scan import Horizon, Scan
from ...models.sensor import Sensor
from ..belief import Estimate
from ..conditions import Conditions
from ..interface import Filter, Peaks
from ..learned_sensor import LearnedSensor
from ..look import Look
from ..outcome import Outcome
from .anchor_check import AnchorCheck
from .misfit import Misfit
from .refit import Refit
from .sensor_belief import SensorBelief, rest_of_stated

_CAUTION = 0.5
"""Standard deviations by which the learned noise is raised for use."""
_CLEAN_RADIO_NOISE, _MOST_RADIO_NOISE = 1.25, 5.0
"""Times the stated noise."""
_OF_CROSSED_RANGES = math.sqrt(2 / 4)
"""The share of an error in each range that is left in a place, where four ranges cross."""
_TAG_MEMORY = 50  # readings
_MOST_LESSONS, _RECENT = 100, 10.0
"""Answers that are learned from in this many seconds. More would cost much, and add little."""
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
"""Its multiples are even draws from 0 to 1, in step with no round of anchors or tags."""
_LEAST_REACH = 0.3
"""Of the stated reach; a lidar in a small room has not shown how far it can see."""


class Learner:
    def __init__(
        self, name: str, sensor: Sensor, refit: Refit, is_on: bool, motion_is_stated: bool
    ) -> None:
        """All sensors share the `refit`, as a still target's place rests on all of them."""
        self.name, self.sensor, self._refit = name, sensor, refit
        self._stated_clutter = sensor.clutter_intensity(False) * sensor.volume(False)
        self._belief = (
            SensorBelief(sensor, self._stated_clutter, motion_is_stated) if is_on else None
        )
        self._misfit, self._anchors = Misfit(), AnchorCheck(sensor.least_noise)
        self._robot: int | None = None
        """Whose calibration is reported: the first to be heard."""
        self._units: set[int] = set()
        self._answer_chance, self._detects_shapes = 1.0, False
        self._view: dict[str, float] = {}
        self._of_tags = np.zeros(2)
        """Each tag learns its own path loss. This is their mean, which is only reported."""
        self._recent_answers, self._answered_at, self._draw = 0.0, -math.inf, 0.0

    def sensor_for(self, scan: Scan, received: int) -> LearnedSensor:
        """The sensor as a filter is to take it. The scan came with `received` detections."""
        sensor = self.sensor
        self._misfit.count("outside", received - len(scan.ranges), received)
        self._detects_shapes = scan.evidence is not None
        self._units.add(scan.unit)
        if self._robot is None:
            self._robot = scan.robot
        if scan.horizon and sensor.kind.most_returns > 1:
            self._widen_view(scan.horizon)
        if self._belief and (self._refit.applies_to(sensor, scan) or not sensor.is_calibrated):
            self._refit.calibration.index(self.name, scan.robot, sensor)
        learned = self._learned(scan.robot, _CAUTION)
        if learned.clutter is not None and learned.clutter < self._stated_clutter:
            # False alarms that repeat become tracks, and are then not counted as clutter.
            learned = learned._replace(clutter=None)
        is_unlabelled_radio = sensor.kind.needs_transponder and not scan.tags
        return _telling_tags_apart(learned) if is_unlabelled_radio else learned

    def sampled(self, answer: Look) -> Look:
        """Where tags answer very often, most answers are marked as teaching nothing."""
        fading = math.exp((self._answered_at - answer.now) / _RECENT)
        self._recent_answers, self._answered_at = self._recent_answers * fading + 1, answer.now
        self._draw = (self._draw + _GOLDEN_RATIO) % 1
        is_chosen = self._draw < _MOST_LESSONS / self._recent_answers
        return answer if is_chosen else answer._replace(teaches=False)

    def learn(self, own: Filter, step: Outcome) -> None:
        """Learn from an update of this filter, and fit its still targets anew."""
        if not self._belief:
            return
        if step.look.teaches:
            self._answer_chance = step.look.answer_chance
            self._belief.learn(step.by_track)
            self._misfit.count_readings(step.by_track)
            if step.calibration is not None:
                self._of_tags += (step.calibration - self._of_tags) / _TAG_MEMORY
        self._refit.renew(own, step, self._misfit)

    def check_anchor(self, look: Look, estimate: Estimate | None) -> None:
        """After the reading of a tag, with what is now reported of it."""
        if look.scan.anchor and estimate:
            self._anchors.add(look, estimate)

    def note_silence(self, look: Look) -> None:
        """A scan with no unlabelled detection and no track to update still bears on the clutter."""
        if self._belief:
            self._answer_chance = look.answer_chance
            self._belief.count_clutter(0.0)

    def doubt(self, own: Filter, peaks: Peaks, look: Look) -> Array:
        """(K, 2, 2) To add to each place's covariance, for errors that the filter does not hold.

        Stated noise that learning has not found is taken to last, so it is never averaged away.
        """
        sensor, learned = self.sensor, look.learned
        offsets = peaks.gaussians.mean[:, :2] - look.scan.pose[:2]
        distances = np.hypot(*offsets.T)
        is_held = own.holds_errors and not (self._belief and self._belief.allows_spells)
        in_range = rest_of_stated(learned.noise_factor, learned.lasting[0] * is_held)
        in_range *= sensor.reads_distance * (
            _OF_CROSSED_RANGES if look.scan.bearings is None else 1
        )
        of_calibration, fitted = np.zeros(len(distances)), self._refit.own_offsets
        if (errors := learned.calibration) and not own.holds_errors:
            of_calibration = (errors.covariance[0, 0] * distances**2 + errors.covariance[1, 1]) / 2
        for row, label in enumerate(peaks.labels.tolist() if fitted else ()):
            if label in fitted:
                of_calibration[row] = fitted[label] ** 2
        variances = (in_range * look.stated_noise(distances)) ** 2 + of_calibration
        if sensor.kind.needs_transponder and not learned.has_several_units:
            # One antenna cannot tell a blocked path from a tag that has been put down further off.
            rows = own.rows
            now = Conditions(*rows.conditions @ (rows.labels[:, None] == peaks.labels))
            variances += now.blocked * now.excess**2 / 2
        doubts = np.multiply.outer(variances + sensor.kind.extent**2, identity(2))
        if look.scan.bearings is not None:
            in_bearing = rest_of_stated(learned.bearing_factor, learned.lasting[1] * is_held)
            across = offsets[:, ::-1] * [-1, 1] * (in_bearing * sensor.bearing_noise)
            doubts += across[:, :, None] * across[:, None]
        return doubts

    def settings(self, tag_periods: list[float] | None) -> dict[str, float]:
        """As the data have shown them to be. Empty if nothing has been learned."""
        if not self._belief:
            return self._view
        learned = self._learned(self._robot or 0)
        if learned.calibration and not self.sensor.is_calibrated:
            learned = self._belief.sensor(
                learned.calibration._replace(mean=self._of_tags), False, 0
            )
        values = learned.as_settings(self._belief.lasting_seen)
        if tag_periods:
            values["revisit_time"] = median(tag_periods)
        elif self.sensor.kind.needs_transponder:
            values["revisit_time"] = learned.revisit_time(self._answer_chance)
        else:
            values |= learned.detection_settings()
        return values | self._view

    def misfits(self) -> list[str]:
        found = *self._misfit.findings(self._learned(self._robot or 0)), *self._anchors.findings()
        return [f"sensor {self.name}: {finding}" for finding in found]

    def _learned(self, robot: int, caution: float = 0.0) -> LearnedSensor:
        if self._belief is None:
            return LearnedSensor(self.sensor)
        errors = self._refit.calibration.of_a_target(self.name, robot)
        learned = self._belief.sensor(errors, len(self._units) > 1, caution)
        return _no_surer(learned, self._stated_clutter) if self._detects_shapes else learned

    def _widen_view(self, horizon: Horizon) -> None:
        """A lidar's sweeps say how wide and how far it sees."""
        sensor, seen = self.sensor, self._view.get("max_range", 0.0)
        width = horizon.width * len(horizon.distances)
        # The model's view is centred on the sensor's x axis.
        width = max(2 * abs(wrap_angle(horizon.start + width / 2)) + width, 0.01)
        reach = max(seen, float(horizon.distances.max(initial=0.0)), sensor.reach * _LEAST_REACH)
        self._view = {
            "field_of_view": min(float(width), sensor.field_of_view),
            "max_range": min(max(reach, 2 * sensor.settings.min_range), sensor.reach),
        }


def _no_surer(learned: LearnedSensor, clutter: float) -> LearnedSensor:
    """A detector of shapes errs in bursts, so a quiet spell says little of the next."""
    return learned._replace(
        lasting=(0.0, 0.0),
        clutter=max(learned.clutter or 0.0, clutter),
        noise_factor=max(learned.noise_factor, 1.0),
        bearing_factor=max(learned.bearing_factor, 1.0),
        detection_odds=min(learned.detection_odds, 1.0),
        far_odds=min(learned.far_odds, 1.0),
    )


def _telling_tags_apart(learned: LearnedSensor) -> LearnedSensor:
    """Several unlabelled tags look like one that is both noisy and quick to answer.

    No new track could win its tag back from such a one, whereas a needless one soon fades.
    """
    most_odds = math.inf if learned.noise_factor < _CLEAN_RADIO_NOISE else 1.0
    return learned._replace(
        noise_factor=min(learned.noise_factor, _MOST_RADIO_NOISE),
        detection_odds=min(learned.detection_odds, most_odds),
        far_odds=min(learned.far_odds, 1.0),
    )
