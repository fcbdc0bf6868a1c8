"""All that is learned of one sensor while tracking."""

from __future__ import annotations

import math
from collections import defaultdict
from statistics import median

import numpy as np

from ...models.scan import Scan
from ...models.sensor import Sensor
from ...models.terrain import Terrain
from ...settings.tracking import FilterSettings
from ..belief import Estimate
from ..interface import Filter
from ..learned_sensor import LearnedSensor, with_odds
from ..look import Look
from ..outcome import Outcome
from . import as_settings
from .anchor_check import AnchorCheck
from .habits import Habits
from .misfit import Misfit
from .refit import Refit
from .sensor_belief import SensorBelief
from .turns import Turns

_CAUTION = 0.5
"""Standard deviations by which the learned noise is raised for use."""
_MOST_RADIO_NOISE = 5.0
"""Times the stated noise."""
_TAG_MEMORY = 50  # readings
_MOST_LESSONS, _RECENT = 100, 10.0
"""Answers that are learned from in this many seconds. More would cost much, and add little."""
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
"""Its multiples are even draws from 0 to 1, in step with no round of anchors or tags."""


class Learner:
    def __init__(
        self,
        name: str,
        sensor: Sensor,
        refit: Refit,
        settings: FilterSettings,
        period: float,
        motion_is_stated: bool,
    ) -> None:
        """All sensors share the `refit`, as a still target's place rests on all of them."""
        self.name, self.sensor, self._refit, self._heights = name, sensor, refit, settings.heights
        self._stated_clutter = sensor.clutter_intensity(False) * sensor.volume(False)
        belief = SensorBelief(sensor, self._stated_clutter, motion_is_stated)
        self._belief, self._habits = belief if settings.learns else None, Habits(sensor, period)
        self._misfit, self._anchors = Misfit(), AnchorCheck(sensor.least_noise)
        is_ranging_radio = sensor.kind.needs_transponder and sensor.reads_distance
        self._learns_turns = is_ranging_radio and settings.learns and settings.type == "lmb"
        self._turns = defaultdict[tuple[int, int], Turns](Turns)
        """By robot and antenna."""
        self._robot: int | None = None
        """Whose calibration is reported: the first to be heard."""
        self._of_tags = np.zeros(2)
        """Each tag learns its own path loss. This is their mean, which is only reported."""
        self._recent_answers, self._answered_at, self._draw = 0.0, -math.inf, 0.0

    def look(self, received: Scan, terrain: Terrain, now: float) -> Look:
        """The scan, with the sensor as a filter is to take it."""
        sensor, habits, count = self.sensor, self._habits, len(received.ranges)
        scan = sensor.usable(received)
        self._misfit.count("outside", count - len(scan.ranges), count)
        habits.note(scan)
        if self._robot is None:
            self._robot = scan.robot
        ground = terrain.area.bounds if terrain.area else habits.ground if scan.anchor else None
        return Look(
            scan,
            self._cautious(scan),
            terrain,
            habits.interval,
            habits.answer_chance,
            now,
            sensor.kind.heights(self._heights, scan),
            habits.velocity,
            None if sensor.is_calibrated else ground,
            habits.hears_only_tags,
            turns.hear(scan, sensor.least_noise) if (turns := self._turns_of(scan)) else None,
        )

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
            self._belief.learn(step.by_track)
            self._misfit.count_readings(step.by_track)
            if step.calibration is not None:
                self._of_tags += (step.calibration - self._of_tags) / _TAG_MEMORY
        self._refit.renew(own, step, self._misfit)

    def note_turns(self, own: Filter, step: Outcome) -> None:
        """After the births of this update."""
        if turns := self._turns_of(step.look.scan):
            turns.note(step, own.rows)

    def check_anchor(self, look: Look, estimate: Estimate | None) -> None:
        """After the reading of a tag, with what is now reported of it."""
        if look.scan.anchor and estimate:
            self._anchors.add(look, estimate)

    def note_silence(self) -> None:
        """A scan with no unlabelled detection and no track to update still bears on the clutter."""
        if self._belief:
            self._belief.count_clutter(0.0)

    def settings(self, tag_periods: list[float] | None) -> dict[str, float]:
        """As the data have shown them to be. Empty if nothing has been learned."""
        if not self._belief:
            return self._habits.view
        learned = self._learned(self._robot or 0)
        if learned.calibration and not self.sensor.is_calibrated:
            learned = self._belief.sensor(
                learned.calibration._replace(mean=self._of_tags), False, 0
            )
        values = as_settings.noise_settings(learned, self._belief.lasting_seen)
        if tag_periods:
            values["revisit_time"] = median(tag_periods)
        elif self.sensor.kind.needs_transponder:
            values["revisit_time"] = as_settings.revisit_time(learned, self._habits.answer_chance)
        else:
            values |= as_settings.detection_settings(learned)
        return values | self._habits.view

    def misfits(self) -> list[str]:
        found = *self._misfit.findings(self._learned(self._robot or 0)), *self._anchors.findings()
        return [f"sensor {self.name}: {finding}" for finding in found]

    def _turns_of(self, scan: Scan) -> Turns | None:
        """Where only its time and its range say which tag answered.

        Not for anchors, where turns would hold a track to one tag here and to another there.
        """
        is_bare = len(scan.ranges) and not (scan.tags or scan.anchor) and scan.bearings is None
        return self._turns[scan.robot, scan.unit] if self._learns_turns and is_bare else None

    def _cautious(self, scan: Scan) -> LearnedSensor:
        sensor = self.sensor
        if self._belief and (self._refit.applies_to(sensor, scan) or not sensor.is_calibrated):
            self._refit.calibration.index(self.name, scan.robot, sensor)
        learned = self._learned(scan.robot, _CAUTION)
        if learned.clutter is not None and learned.clutter < self._stated_clutter:
            # False alarms that repeat become tracks, and are then not counted as clutter.
            learned = learned._replace(clutter=None)
        if sensor.kind.needs_transponder and not scan.tags:
            return _telling_tags_apart(learned, self._habits.answer_chance)
        return learned

    def _learned(self, robot: int, caution: float = 0.0) -> LearnedSensor:
        if self._belief is None:
            return LearnedSensor(self.sensor)
        errors = self._refit.calibration.of_a_target(self.name, robot)
        learned = self._belief.sensor(errors, self._habits.has_several_units, caution)
        return _no_surer(learned, self._stated_clutter) if self._habits.detects_shapes else learned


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


def _telling_tags_apart(learned: LearnedSensor, answer_chance: float) -> LearnedSensor:
    """Several unlabelled tags look like one that is both noisy and quick to answer.

    No new track could win its tag back from such a one. So each track is expected to answer only
    as often as it would beside one more tag for each further multiple of the stated noise.
    """
    stated = float(with_odds(learned.stated.best_detection * answer_chance, 1.0))
    tags = 1 / float(with_odds(stated, learned.detection_odds))
    tags += max(learned.noise_factor - 1, 0.0)
    most_odds = max((1 / stated - 1) / (tags - 1), 1.0)
    return learned._replace(
        noise_factor=min(learned.noise_factor, _MOST_RADIO_NOISE),
        detection_odds=min(learned.detection_odds, most_odds),
        far_odds=min(learned.far_odds, 1.0),
    )
