"""Tuning for each kind of sensor, so that a user's file holds only what the user must decide."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from .declaration import ConfigError, Setting

PRESETS: dict[str, dict[str, object]] = {
    "lidar": {
        "scan_period": 0.15,
        "sensors.NAME.input": "laser",
        "sensors.NAME.max_range": 15.0,  # The lidar's own is used where it is shorter.
        "sensors.NAME.clutter": 2.0,
        "motion.model": "learned",
        "motion.noise": 1.5,  # People start, stop and turn within a second.
        "motion.switch_rate": 0.1,
        "filter.type": "lmb",
        "filter.birth_rate": 0.3,
        "filter.particles_per_target": 500,
        "filter.birth_particles": 500,
    },
    "radio": {
        "scan_period": 0.2,
        "sensors.NAME.input": "range",
        "sensors.NAME.returns": "one",
        "sensors.NAME.range_std": 0.15,
        "sensors.NAME.clutter": 0.02,
        "sensors.NAME.sees_through_walls": True,
        "motion.model": "learned",
        "motion.speed_std": 0.5,
        "motion.switch_rate": 0.002,
        "filter.type": "lmb",
        "filter.birth_rate": 0.01,
        "planner.step": 2.0,
    },
    "sonar": {
        "sensors.NAME.input": "range",
        "sensors.NAME.returns": "nearest",
        "sensors.NAME.min_range": 0.05,
        "sensors.NAME.range_std": 0.05,
        "sensors.NAME.detection_probability": 0.85,
        "sensors.NAME.clutter": 0.02,
        "motion.model": "learned",
        "motion.noise": 0.01,
        "motion.speed_std": 0.5,
        "motion.switch_rate": 0.1,
        "filter.type": "lmb",
        "filter.birth_rate": 0.1,
        "filter.particles_per_target": 500,
        "filter.birth_particles": 500,
    },
    "radar": {
        "sensors.NAME.input": "points",
        "sensors.NAME.heights": [0.1, 2.2],
        "sensors.NAME.target_size": 0.8,
        "sensors.NAME.field_of_view": 3.14,
        "sensors.NAME.clutter": 3.0,
        "motion.model": "learned",
        "motion.noise": 1.5,
        "motion.switch_rate": 0.1,
        "filter.type": "lmb",
        "filter.particles_per_target": 500,
    },
}
PRESETS["anchors"] = PRESETS["radio"]
PRESETS["rssi"] = PRESETS["radio"] | {
    "sensors.NAME.model": "rssi",
    "sensors.NAME.range_offset": -50.0,
    "sensors.NAME.range_scale": 2.0,
    "sensors.NAME.range_std": 6.0,
    "motion.top_speed": 0.7,  # Readings hardly show a speed, so it is taken to be a walker's.
}
_SENSOR_NAMES = {"anchors": "radio", "rssi": "radio"}

PRESET = Setting(
    "",
    "",
    "Takes the tuning that suits this kind of sensor.",
    str,
    choices=tuple(PRESETS),
)


def sensor_of(preset: str) -> str:
    """The name of the sensor that a preset describes."""
    return _SENSOR_NAMES.get(preset, preset)


def model_for_named_noise(preset: str, given: Collection[str]) -> dict[str, object]:
    """A user who names a motion noise but no model gets that noise, in place of a learned one."""
    if not preset or "motion.noise" not in given or "motion.model" in given:
        return {}
    return {"motion.model": "stop_and_go" if sensor_of(preset) == "radio" else "constant_velocity"}


def expand_preset(values: Mapping[str, object], sensors: Collection[str]) -> dict[str, object]:
    """The values, with what `preset` stands for in its place. Those that are given win.

    It describes the sensor that has its name, or else the only one of `sensors`.
    """
    given = dict(values)
    if (kind := given.pop("preset", "")) == "":
        return given
    kind = PRESET.parse("preset", kind)
    name = next(iter(sensors)) if len(sensors) == 1 else sensor_of(kind)
    if sensors and name not in sensors:
        raise ConfigError(
            f"preset: which of {', '.join(sensors)} is the {name}? Name that sensor '{name}'"
        )
    preset = {key.replace("NAME", name): value for key, value in PRESETS[kind].items()}
    return preset | model_for_named_noise(kind, given) | given
