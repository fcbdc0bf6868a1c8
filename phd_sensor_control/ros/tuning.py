"""The settings that `ros2 param set` may change while the nodes run.

The planner passes its changes on, so that one command binds the filter and the follower too.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from std_msgs.msg import String

from ..config import ConfigError, declared_settings, flatten, with_overrides
from ..settings.planning import POLICIES
from . import topics

AREA = ("area.x", "area.y", "area.polygon")
TUNABLE = (
    *AREA,
    "planner.fence",
    "planner.standoff",
    "planner.policy",
    "robot.speed",
    "filter.threshold",
)


class Tuning:
    def __init__(self, node: Any, own: Collection[str], leads: bool) -> None:
        """`own` may be set on this node itself. It calls the node's `retune` and `set_option`."""
        self._node, self._own, self._rules = node, own, declared_settings()
        self._launched = flatten(node.config)
        self._changes: dict[str, Any] = {}
        """Those that the planner has made."""
        self._half_area: dict[str, Any] = {}
        self._is_echo, self._publisher = False, None
        node.add_on_set_parameters_callback(self._on_set)
        if leads:
            # A planner that starts anew thereby takes back the changes of the last one.
            self._publisher = node.create_publisher(String, topics.TUNED, topics.LATCHED)
            self._publisher.publish(String(data="{}"))
        else:
            node.create_subscription(String, topics.TUNED, self._on_changes, topics.LATCHED)

    def show(self, values: Mapping[str, Any]) -> None:
        """Make the parameters read as these values, which are in force already."""
        self._is_echo = True
        self._node.set_parameters([Parameter(key, value=value) for key, value in values.items()])
        self._is_echo = False

    def _on_set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        asked: dict[str, Any] = {p.name: [] if p.value is None else p.value for p in parameters}
        try:
            if not self._is_echo:
                if others := asked.keys() & set(TUNABLE) - set(self._own):
                    raise ConfigError(
                        f"{min(others)}: set it on phd_planner, which tells this node"
                    )
                self._change({key: asked[key] for key in asked.keys() & set(self._own)}, asked)
                for key in asked.keys() & self._node.options.keys():
                    self._node.set_option(key, asked[key])
        except ConfigError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _on_changes(self, message: String) -> None:
        try:
            changes = dict(json.loads(message.data))
            # What the planner no longer changes goes back to how this node was launched.
            keys = [key for key in TUNABLE if changes.get(key) != self._changes.get(key)]
            self._change({key: changes.get(key, self._launched[key]) for key in keys}, ())
            self._changes = changes
        except (ValueError, TypeError) as error:
            self._node.get_logger().warning(f"Ignored the planner's settings: {error}")

    def _change(self, asked: Mapping[str, Any], being_set: Collection[str]) -> None:
        values = {key: self._rules[key].parse(key, value) for key, value in asked.items()}
        if values.get("planner.policy", POLICIES[0]) not in (
            *POLICIES,
            self._launched["planner.policy"],
        ):
            raise ConfigError("planner.policy: code of your own can be named only at launch")
        if not (values := self._with_whole_area(values)):
            return
        config = with_overrides(self._node.config, values)
        self._node.retune(config)
        now = {key: value for key, value in flatten(config).items() if key in values}
        self.show({key: value for key, value in now.items() if key not in being_set})
        self._node.get_logger().info(f"Changed {', '.join(f'{k} to {v}' for k, v in now.items())}.")
        if self._publisher:
            self._changes |= now
            self._publisher.publish(String(data=json.dumps(self._changes)))

    def _with_whole_area(self, values: dict[str, Any]) -> dict[str, Any]:
        """A command sets one parameter, so a new rectangle's x waits for its y."""
        sides = {key: values[key] for key in AREA[:2] if values.get(key)}
        if values.get("area.polygon") or (values.keys() & set(AREA[:2]) and not sides):
            return dict.fromkeys(AREA[:2], ()) | values
        if not sides:
            return values
        area = self._node.config.area
        known = {"area.x": area.x, "area.y": area.y} | self._half_area | sides
        if all(known.values()):
            self._half_area = {}
            return values | known | {"area.polygon": ()}
        (side,) = sides.values()
        with_overrides(self._node.config, {"area.x": side, "area.y": side, "area.polygon": ()})
        self._half_area = sides
        return {key: value for key, value in values.items() if key not in sides}
