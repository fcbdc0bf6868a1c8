"""The reference page of all settings, made from their declarations."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping

from .declaration import Setting

_INTRODUCTION = """\
# Settings

<!-- Generated: phd-sensor-control settings > docs/settings.md -->

The nodes and the command line read the same ROS parameter YAML. Give only what differs from the
defaults below:

```yaml
/**:
  ros__parameters:
    sensors:
      radio:
        max_range: 30.0
    filter:
      type: lmb
```

A setting's key joins its section and name, as in `--set sensors.radio.max_range=30`. `NAME` stands
for your own name for a sensor. An unknown key or a bad value is refused at start-up, with the
reason. Where no bound is given, a length is at most 1e8 m, a whole number at most 1e7, and any
other number at most 1e12. "Above 0" means at least 1e-12.

## The ones to know

Start from the shipped configuration that is nearest to your sensor, and check these. Most users
need none of the others.
"""
_ESSENTIAL = (
    "sensors.NAME.input",
    "sensors.NAME.topics",
    "sensors.NAME.max_range",
    "area.x",
    "area.y",
    "motion.model",
    "filter.type",
    "ros.map_frame",
    "ros.pose_source",
    "ros.driver",
    "robot.radius",
    "robot.speed",
)


def settings_page(declared: Mapping[str, Setting]) -> str:
    lines = [_INTRODUCTION, *_table({key: declared[key] for key in _ESSENTIAL})]
    for section, keys in itertools.groupby(declared, lambda key: key.rpartition(".")[0]):
        lines += ["", f"## `{section}`" if section else "## Top level", ""]
        lines += _table({key.rpartition(".")[2]: declared[key] for key in keys})
    return "\n".join(lines) + "\n"


def _table(rules: Mapping[str, Setting]) -> list[str]:
    lines = ["| Name | Default | Unit | Allowed | Meaning |", "|---|---|---|---|---|"]
    for name, rule in rules.items():
        cells = (f"`{name}`", f"`{_default(rule)}`", rule.unit, rule.allowed, rule.description)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return lines


def _default(rule: Setting) -> str:
    if isinstance(rule.default, float):
        return repr(float(f"{rule.default:.6g}"))
    return (
        rule.default
        if rule.default and rule.kind is str and not rule.is_list
        else json.dumps(rule.default)
    )
