"""A node's command line, whether `ros2 launch` or `./run.sh sim` starts it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..config import Config, flatten


def typed(overrides: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """The overrides as they stand in the configuration that was made with them."""
    checked = flatten(config)
    return {key: checked.get(key, value) for key, value in overrides.items()}


def parameter_arguments(parameters: Mapping[str, Any]) -> list[str]:
    """To follow `--ros-args`. JSON is YAML, and keeps a text such as "1" from becoming a number."""
    values = {key: json.dumps(value, ensure_ascii=False) for key, value in parameters.items()}
    return [word for key, value in values.items() for word in ("-p", f"{key}:={value}")]


def isolating_arguments(namespace: str) -> list[str]:
    """To follow `--ros-args`: puts every topic in the namespace, the clock and tf too."""
    rules = [f"__ns:=/{namespace.strip('/')}"]
    rules += [f"/{topic}:={topic}" for topic in ("clock", "tf", "tf_static", "diagnostics")]
    return [word for rule in rules for word in ("-r", rule)]
