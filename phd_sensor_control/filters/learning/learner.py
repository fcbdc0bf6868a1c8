"""All that is learned of the sensors while tracking, and how it is put to use."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from ...models.geometry import Array, wrap_angle
from ...models.motion import MotionModel, SwitchingMotion
from ...models.scan import Horizon
from ...models.sensor import Sensor
from ..belief import Estimate
from ..interface import Filter, Peaks
from ..look import Adjustment, Look, with_odds
from ..outcome import Outcome
from .anchor_check import AnchorCheck
from .misfit import Misfit
from .refit import Refit
from .sensor_belief import SensorBelief, rest_of_stated

_LASTING = 0.9
_CAUTION = 0.5
"""Standard deviations by which the learned noise is raised for use."""
_CLEAN_RADIO_NOISE, _MOST_RADIO_NOISE = 1.25, 5.0
"""Times the stated noise."""
_OF_CROSSED_RANGES = math.sqrt(2 / 4)
"""The share of an error in each range that is left in a place, where four ranges cross."""
_LEAST_REACH = 0.3
"""Of the stated reach; a lidar in a small room has not shown how far it can see."""


@dataclass
class _Record:
    """What is known of one sensor."""

    sensor: Sensor
    belief: SensorBelief | None
    """None where learning is off."""
    stated_clutter: float
    """False detections in a scan."""
    anchors: AnchorCheck
    misfit: Misfit = field(default_factory=Misfit)
    robot: int | None = None
    """Whose calibration is reported: the first to be heard."""
    units: set[int] = field(default_factory=set)
    answer_chance: float = 1.0
    detects_shapes: bool = False
    view: dict[str, float] = field(default_factory=dict)


class Learner:
    def __init__(self, is_on: bool, sensors: Mapping[str, Sensor], motion: MotionModel) -> None:
        self._is_on, self.refit = is_on, Refit(motion)
        self._motion_is_stated = not (isinstance(motion, SwitchingMotion) and len(motion.gaits) > 1)
        self._records: dict[str, _Record] = {}
        for name, sensor in sensors.items():
            self.add_sensor(name, sensor)

    def add_sensor(self, name: str, sensor: Sensor) -> None:
        clutter = sensor.clutter_intensity(False) * sensor.volume(False)
        belief = SensorBelief(sensor, clutter, self._motion_is_stated) if self._is_on else None
        self._records[name] = _Record(sensor, belief, clutter, AnchorCheck(sensor.least_noise))

    def adjust(self, look: Look, received: int) -> Look:
        """The look by the sensor as learned. Its scan came with `received` detections."""
        scan = look.scan
        record = self._records[scan.sensor]
        record.misfit.count("outside", received - len(scan.ranges), received)
        record.answer_chance, record.detects_shapes = look.answer_chance, scan.evidence is not None
        record.units.add(scan.unit)
        if record.robot is None:
            record.robot = scan.robot
        if scan.horizon and look.sensor.kind.most_returns > 1:
            record.view = _widened_view(record, scan.horizon)
        if self._is_on and self.refit.applies_to(look):
            self.refit.calibration.index(scan.sensor, scan.robot, look.sensor)
        found = self._adjustment(scan.sensor, scan.robot, _CAUTION)
        if found.clutter is not None and found.clutter < record.stated_clutter:
            # False alarms that repeat become tracks, and are then not counted as clutter.
            found = replace(found, clutter=None)
        if look.sensor.kind.needs_transponder and not scan.tags:
            found = _telling_tags_apart(found)
        return replace(look, adjustment=found)

    def learn(self, own: Filter, step: Outcome) -> None:
        """Learn from an update of this filter, and fit its still targets anew."""
        record = self._records[step.look.scan.sensor]
        belief, misfit = record.belief, record.misfit
        if belief is None:
            return
        belief.learn_noise(step)
        if step.lasting:
            belief.learn_lasting(step.lasting)
        if not step.look.scan.tags:
            belief.learn_detection(step)
            belief.learn_clutter(step)
        if len(step.look.scan.ranges):
            _count_misfit(step, misfit)
        self.refit.renew(own, step, misfit)

    def check_anchor(self, look: Look, estimate: Estimate | None) -> None:
        """After the reading of a tag, with what is now reported of it."""
        if look.scan.anchor and estimate:
            self._records[look.scan.sensor].anchors.add(look, estimate)

    def note_silence(self, look: Look) -> None:
        """A scan with no unlabelled detection and no track to update still bears on the clutter."""
        if belief := self._records[look.scan.sensor].belief:
            belief.count_clutter(0.0)

    def doubt(self, own: Filter, peaks: Peaks, look: Look) -> Array:
        """(K, 2, 2) To add to each place's covariance, for errors that the filter does not hold.

        Stated noise that learning has not found is taken to last, so it is never averaged away.
        """
        found, offsets = look.adjustment, peaks.gaussians.mean[:, :2] - look.scan.pose[:2]
        distances = np.hypot(*offsets.T)
        belief = self._records[look.scan.sensor].belief
        is_held = own.holds_errors and not (belief and belief.allows_spells)
        in_range, in_bearing = (
            rest_of_stated(white, lasting * is_held)
            for white, lasting in zip(
                (found.noise, found.bearing_noise), found.lasting, strict=True
            )
        )
        variances = (in_range * look.stated_noise(distances)) ** 2 * look.sensor.reads_distance
        if look.scan.bearings is None:
            variances *= _OF_CROSSED_RANGES**2
        of_calibration, fitted = np.zeros(len(distances)), self.refit.own_offsets
        if (errors := found.calibration) and not own.holds_errors:
            of_calibration = (errors.covariance[0, 0] * distances**2 + errors.covariance[1, 1]) / 2
        for row, label in enumerate(peaks.labels.tolist() if fitted else ()):
            if label in fitted:
                of_calibration[row] = fitted[label] ** 2
        variances += of_calibration + look.sensor.kind.extent**2
        doubts = variances[:, None, None] * np.eye(2)
        if look.scan.bearings is not None:
            across = offsets[:, ::-1] * [-1, 1] * (in_bearing * look.sensor.bearing_noise)
            doubts += across[:, :, None] * across[:, None]
        return doubts

    def settings(self, tag_periods: Mapping[str, list[float]]) -> dict[str, dict[str, float]]:
        return {
            name: (self._settings(name, tag_periods.get(name)) if record.belief else {})
            | record.view
            for name, record in self._records.items()
            if record.belief or record.view
        }

    def misfits(self) -> list[str]:
        return [
            f"sensor {name}: {finding}"
            for name, record in self._records.items()
            for finding in (
                *record.misfit.findings(self._adjustment(name, record.robot)),
                *record.anchors.findings(),
            )
        ]

    def _adjustment(self, name: str, robot: int | None, caution: float = 0.0) -> Adjustment:
        record = self._records[name]
        if record.belief is None:
            return Adjustment()
        errors = self.refit.calibration.of_a_target(name, robot or 0)
        scale, offset = errors.mean.tolist() if errors else (0.0, 0.0)
        # The survey's errors are of distances, and the adjustment is of readings.
        stated = record.sensor.settings
        offset = offset * stated.range_scale - scale * stated.range_offset
        found = record.belief.adjustment(1 + scale, offset, errors, len(record.units) > 1, caution)
        return _no_surer(found, record.stated_clutter) if record.detects_shapes else found

    def _settings(self, name: str, tag_periods: list[float] | None) -> dict[str, float]:
        record = self._records[name]
        found, sensor = self._adjustment(name, record.robot), record.sensor
        stated, seen = sensor.settings, record.belief.lasting_seen if record.belief else 0.0
        in_range, in_bearing = (np.sqrt(seen) * found.lasting).tolist()
        values = {
            "range_scale": found.scale * stated.range_scale,
            "range_offset": found.scale * stated.range_offset + found.offset,
            "range_std": max(math.hypot(found.noise, in_range) * stated.range_std, 1e-4),
            "clutter": found.clutter or 0.0,
        }
        if sensor.noise_grows:
            values["range_std_growth"] = (
                math.hypot(found.noise_growth, in_range) * stated.range_std_growth
            )
        if sensor.measures_bearings:
            values["bearing_std"] = min(
                max(math.hypot(found.bearing_noise, in_bearing) * stated.bearing_std, 1e-5),
                1.0,
            )
        if tag_periods:
            values["revisit_time"] = median(tag_periods)
        elif sensor.kind.needs_transponder:
            chance = min(sensor.best_detection * record.answer_chance, 0.99)
            learned = with_odds(chance, found.detection_odds * math.sqrt(found.far_odds))
            values["revisit_time"] = (
                stated.revisit_time * math.log1p(-chance) / math.log1p(-learned)
            )
        else:
            values |= _detection_settings(sensor, found)
        return values


def _widened_view(record: _Record, horizon: Horizon) -> dict[str, float]:
    """A lidar's sweeps say how wide and how far it sees."""
    sensor, seen = record.sensor, record.view.get("max_range", 0.0)
    width = horizon.width * len(horizon.distances)
    # The model's view is centred on the sensor's x axis.
    width = max(2 * abs(wrap_angle(horizon.start + width / 2)) + width, 0.01)
    reach = max(seen, float(horizon.distances.max(initial=0.0)), sensor.reach * _LEAST_REACH)
    return {
        "field_of_view": min(float(width), sensor.field_of_view),
        "max_range": min(max(reach, 2 * sensor.settings.min_range), sensor.reach),
    }


def _count_misfit(step: Outcome, misfit: Misfit) -> None:
    made = step.association.probabilities * (step.existence > _LASTING)[step.pairs.group]
    found = step.innovations
    noise = found.range_noise / min(step.look.adjustment.noise, 1.0)
    is_outlier = found.range**2 > 9 * (found.range_variance + noise**2)
    misfit.count("outlier", float(made[is_outlier].sum()), float(made.sum()))
    if step.look.sensor.kind.needs_transponder:
        # Other sensors may see any amount of clutter, but a radio hears only tags.
        count = len(step.look.scan.ranges)
        misfit.count("unexplained", count - float(made.sum()), count)


def _no_surer(found: Adjustment, clutter: float) -> Adjustment:
    """A detector of shapes errs in bursts, so a quiet spell says little of the next."""
    return replace(
        found,
        lasting=(0.0, 0.0),
        clutter=max(found.clutter or 0.0, clutter),
        noise=max(found.noise, 1.0),
        bearing_noise=max(found.bearing_noise, 1.0),
        detection_odds=min(found.detection_odds, 1.0),
        far_odds=min(found.far_odds, 1.0),
    )


def _telling_tags_apart(found: Adjustment) -> Adjustment:
    """Several unlabelled tags look like one that is both noisy and quick to answer.

    No new track could win its tag back from such a one, whereas a needless one soon fades.
    """
    found = replace(
        found, noise=min(found.noise, _MOST_RADIO_NOISE), far_odds=min(found.far_odds, 1.0)
    )
    if found.noise < _CLEAN_RADIO_NOISE:
        return found
    return replace(found, detection_odds=min(found.detection_odds, 1.0))


def _detection_settings(sensor: Sensor, found: Adjustment) -> dict[str, float]:
    """The straight fall-off through the learned pD at its start and at the sensor's reach."""
    stated = sensor.settings
    start = min(stated.falloff_start / sensor.reach, 0.9)
    length = (1 - start) * sensor.reach
    near = float(with_odds(sensor.best_detection, found.detection_odds * found.far_odds**start))
    far = max(sensor.best_detection - stated.falloff * length, 0.0)
    fall = near - float(with_odds(far, found.detection_odds * found.far_odds))
    # A pD that seems to rise with distance is taken as level.
    return {"detection_probability": near - min(fall, 0.0) / 2, "falloff": max(fall, 0.0) / length}
