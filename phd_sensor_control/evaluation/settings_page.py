"""The reference page of all settings, made from their declarations."""

from __future__ import annotations

import itertools
import json

from ..config import declared_settings
from ..settings.declaration import Setting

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
reason.
"""


def settings_page() -> str:
    lines = [_INTRODUCTION.rstrip()]
    settings = declared_settings().items()
    for section, members in itertools.groupby(settings, lambda item: item[0].rpartition(".")[0]):
        lines += ["", f"## `{section}`" if section else "## Top level", ""]
        lines += ["| Name | Default | Unit | Allowed | Meaning |", "|---|---|---|---|---|"]
        for key, rule in members:
            cells = (
                f"`{key.rpartition('.')[2]}`",
                f"`{_default(rule)}`",
                rule.unit,
                rule.allowed,
                rule.description,
            )
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _default(rule: Setting) -> str:
    if isinstance(rule.default, float):
        return repr(float(f"{rule.default:.6g}"))
    return (
        rule.default
        if rule.default and rule.kind is str and not rule.is_list
        else json.dumps(rule.default)
    )
