"""The reference page of all settings, made from their declarations."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping

from .declaration import Setting
from .presets import PRESET, PRESETS

_INTRODUCTION = """\
# Settings

<!-- Generated: phd-sensor-control settings > docs/settings.md -->

## The ones to know

Copy the example for your sensor, which is [`lidar`](../config/lidar.yaml),
[`radio`](../config/radio.yaml), [`anchors`](../config/anchors.yaml),
[`rssi`](../config/rssi.yaml), [`radar`](../config/radar.yaml) or
[`sonar`](../config/sonar.yaml), and check these. Most users need none of the others. `NAME`
stands for your own name for a sensor.
"""
_ESSENTIAL = (
    "preset",
    "sensors.NAME.topics",
    "sensors.NAME.max_range",
    "ros.map_frame",
    "ros.pose_source",
    "ros.driver",
    "area.x",
    "area.y",
    "robot.radius",
    "robot.speed",
    "planner.standoff",
)
_FILES = """
## How to give them

The nodes and the command line read the same ROS parameter file. Give only what you change:

```yaml
/**:
  ros__parameters:
    preset: radio
    sensors:
      radio:
        max_range: 40.0
```

On a command line, join the section and the name with dots: `--set sensors.radio.max_range=40`, or
`set:=sensors.radio.max_range=40` for a launch file. The command line wins over the file, the file
over its preset, and the preset over the defaults on this page.

An unknown name or a bad value is refused at start-up, with the reason. Where no bound is given, a
length is at most 1e8 m, a whole number at most 1e7, and any other number at most 1e12. "Above 0"
means at least 1e-12. A file may hold about 50,000 values. `module:name` stands for
[code of your own](extending.md).

## Presets

A preset changes these defaults. If you have several sensors, it describes the one that has the
preset's name, and the others start from the plain defaults.
"""
_SECTIONS = {
    "": "These stand directly under `ros__parameters`.",
    "area": "This is where targets can be, in the map frame. Tracking works without an area, but "
    "driving does not.",
    "sensors.NAME": "Each sensor has a section, and [inputs](topics.md) says how its messages are "
    "read. The noise, calibration, detection probability and clutter are first guesses, which the "
    "filter [refines](method.md).",
    "laser": "These set the detector that finds targets in a [lidar's](sensors.md#lidar) sweeps.",
    "motion": "These say how the filter expects targets to move.",
    "filter": "The filter describes where each target may be with random samples, called "
    "particles. [The method](method.md) explains how.",
    "robot": "These describe the robot to the planner and to the follower.",
    "planner": "The planner scores possible goals, called candidates, and takes the best. "
    "[The method](method.md#3-from-tracks-to-a-goal) explains how.",
    "team": "These apply to [several robots](robot.md#several-robots).",
    "ros": "These name the frames and topics, and say what [drives](safety.md) the robot.",
    "world": "These describe the [simulated world](simulation.md), which the filter and the "
    "planner never see. The true value of a sensor setting is one number for all sensors, or one "
    "for each in alphabetical order. If it is empty, the sensor is just as the filter is told.",
    "simulator": "These set the pace of the simulator node.",
    "score": "These set how tracks are [scored](results.md#scores) against the truth.",
}


def settings_page(declared: Mapping[str, Setting]) -> str:
    rules = {"preset": PRESET, **declared}
    lines = [_INTRODUCTION, *_table({key: rules[key] for key in _ESSENTIAL})]
    lines += [_FILES, *_preset_table(declared)]
    for section, keys in itertools.groupby(declared, lambda key: key.rpartition(".")[0]):
        lines += ["", f"## `{section}`" if section else "## Top level", "", _SECTIONS[section], ""]
        lines += _table({key.rpartition(".")[2]: declared[key] for key in keys})
    return "\n".join(lines) + "\n"


def _preset_table(declared: Mapping[str, Setting]) -> list[str]:
    lines = [_row("Name", *(f"`{name}`" for name in PRESETS)), "|---" * (1 + len(PRESETS)) + "|"]
    for key in declared:
        cells = [_code(values[key]) if key in values else "" for values in PRESETS.values()]
        if any(cells):
            lines.append(_row(f"`{key}`", *cells))
    return lines


def _table(rules: Mapping[str, Setting]) -> list[str]:
    lines = ["| Name | Default | Unit | Allowed | Meaning |", "|---|---|---|---|---|"]
    for name, rule in rules.items():
        lines.append(
            _row(f"`{name}`", _code(rule.default), rule.unit, rule.allowed, rule.description)
        )
    return lines


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _code(value: object) -> str:
    if isinstance(value, float):
        return f"`{float(f'{value:.6g}')!r}`"
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"
