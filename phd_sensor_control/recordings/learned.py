"""learned.yaml: the user's own settings, and what a run has shown of the sensors themselves."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import yaml

from ..config import Config, own_settings, with_overrides
from ..settings.sensing import SensorSettings
from .output import plain, replacing

_CALIBRATION = ("range_scale", "range_offset")
# Clutter, and how wide and far the sensor saw, are left out: they change with the room.
_OF_THE_SENSOR = (
    *_CALIBRATION,
    "range_std",
    "range_std_growth",
    "bearing_std",
    "detection_probability",
    "falloff",
    "revisit_time",
)
_ROUNDING = 1e-6


def write_learned(folder: Path, config: Config, learned: Mapping[str, Mapping[str, float]]) -> None:
    changes = {
        f"sensors.{name}.{key}": value
        for name, values in learned.items()
        for key, value in values.items()
        if _is_learned(config.sensors[name], key, value)
    }
    document = {"/**": {"ros__parameters": plain(own_settings(with_overrides(config, changes)))}}
    # Lists stay on one line each, and every setting has a line of its own.
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf)
    notes = [f"# Learned: {key} = {value:.4g}\n" for key, value in changes.items()]
    with replacing(folder / "learned.yaml") as partial:
        partial.write_text("".join(notes) + text, encoding="utf-8")


def _is_learned(stated: SensorSettings, key: str, value: float) -> bool:
    # A lidar's noise and misses are its detector's, among that room's furniture and people.
    # The filter never learns them to be better than stated, so they would hold later runs back.
    lasting = _CALIBRATION if stated.input in ("laser", "points") else _OF_THE_SENSOR
    return key in lasting and not math.isclose(value, getattr(stated, key), abs_tol=_ROUNDING)


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    def represent_sequence(self, tag: str, items: object, flow_style: object = None) -> object:
        return super().represent_sequence(tag, items, flow_style=True)
