"""What has been learned of a sensor, as values of its settings for `Sensor.with_values`."""

from __future__ import annotations

import math

import numpy as np

from ...models.geometry import Array
from ..learned_sensor import SURE_DETECTION, LearnedSensor, with_odds


def noise_settings(learned: LearnedSensor, lasting_seen: Array) -> dict[str, float]:
    """`lasting_seen` (2,) is the share of `lasting`² that counts."""
    sensor, stated = learned.stated, learned.stated.settings
    in_range, in_bearing = (np.sqrt(lasting_seen) * learned.lasting).tolist()
    values = {
        "range_scale": learned.scale * stated.range_scale,
        "range_offset": learned.scale * stated.range_offset + learned.offset,
        "range_std": max(math.hypot(learned.noise_factor, in_range) * stated.range_std, 1e-4),
        "clutter": learned.clutter or 0.0,
    }
    if not sensor.is_calibrated:
        # They must stay a path loss, whatever the readings were.
        values["range_scale"] = max(values["range_scale"], 0.1)
        values["range_offset"] = min(values["range_offset"], -1.0)
    if sensor.noise_grows:
        growth = math.hypot(learned.growth_factor, in_range)
        values["range_std_growth"] = growth * stated.range_std_growth
    if sensor.measures_bearings:
        noise = math.hypot(learned.bearing_factor, in_bearing) * stated.bearing_std
        values["bearing_std"] = min(max(noise, 1e-5), 1.0)
    return values


def detection_settings(learned: LearnedSensor) -> dict[str, float]:
    """The straight fall-off through the learned pD at its start and at the sensor's reach."""
    sensor, stated = learned.stated, learned.stated.settings
    start = min(stated.falloff_start / sensor.reach, 0.9)
    length = (1 - start) * sensor.reach
    near = float(with_odds(sensor.best_detection, learned.detection_odds * learned.far_odds**start))
    far = max(sensor.best_detection - stated.falloff * length, 0.0)
    fall = near - float(with_odds(far, learned.detection_odds * learned.far_odds))
    # A pD that seems to rise with distance is taken as level.
    level = near - min(fall, 0.0) / 2
    return {"detection_probability": level, "falloff": max(fall, 0.0) / length}


def revisit_time(learned: LearnedSensor, answer_chance: float) -> float:
    """Of a radio, from how often its untagged targets have answered."""
    chance = min(learned.stated.best_detection * answer_chance, SURE_DETECTION)
    found = with_odds(chance, learned.detection_odds * math.sqrt(learned.far_odds))
    return learned.stated.settings.revisit_time * math.log1p(-chance) / math.log1p(-found)
