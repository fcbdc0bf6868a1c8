"""A node's command line, whether `ros2 launch` or `./run.sh sim` starts it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from rclpy.exceptions import InvalidNamespaceException
from rclpy.validate_namespace import validate_namespace

from ..config import Config, ConfigError, flatten


def typed(overrides: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """The overrides as they stand in the configuration that was made with them."""
    checked = flatten(config)
    return {key: checked.get(key, value) for key, value in overrides.items()}


def parameter_arguments(parameters: Mapping[str, Any]) -> list[str]:
    """To follow `--ros-args`. JSON is YAML, and keeps a text such as "1" from becoming a number."""
    values = {key: json.dumps(value, ensure_ascii=False) for key, value in parameters.items()}
    return [word for key, value in values.items() for word in ("-p", f"{key}:={value}")]


def isolating_arguments(namespace: str, robot: str = "") -> list[str]:
    """To follow `--ros-args`: puts every topic in the namespace, the clock and tf too.

    A peer's nodes go one level further down, under the name of their `robot`.
    """
    root = f"/{namespace.strip('/')}".rstrip("/")
    shared = ("clock", "tf", "tf_static", "diagnostics", "team")
    rules = {f"/{topic}": f"{root}/{topic}" for topic in shared}
    return [*namespace_arguments(f"{root}/{robot}"), *remap_arguments(rules)]


def remap_arguments(rules: Mapping[str, str]) -> list[str]:
    return [word for old, new in rules.items() for word in ("-r", f"{old}:={new}")]


def namespace_arguments(namespace: str) -> list[str]:
    """To follow `--ros-args`. Raises ConfigError for a namespace in which no node could start."""
    full = f"/{namespace.strip('/')}"
    try:
        validate_namespace(full)
    except InvalidNamespaceException as error:
        raise ConfigError(f"namespace: {error}") from None
    return ["-r", f"__ns:={full}"]
