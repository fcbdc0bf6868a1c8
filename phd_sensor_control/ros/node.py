"""What every node shares: its settings as ROS parameters, and its two clocks."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter_service import ParameterService
from rclpy.qos import QoSProfile

from ..config import Config, config_from_flat, declared_settings, flatten, load_config
from ..sensing.ordering import Instant
from ..settings.declaration import Setting
from .parameter_files import unused_files

_CONFIG = Setting("", "", "A configuration's name or file; other parameters override it.", str)


class ConfiguredNode(Node):  # type: ignore[misc]
    """A node with a checked `config`, and `options`: the parameters that only it has."""

    is_on_board = True
    """Whether, among peers, it serves one robot, whatever `robot.count` is."""

    def __init__(self, name: str, options: Mapping[str, Setting] | None = None) -> None:
        super().__init__(name, start_parameter_services=False)
        self.finished = False
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._jump_handles: list[Any] = []

        for path in unused_files(sys.argv, self.get_fully_qualified_name()):
            self.get_logger().warning(f"{path} names other nodes, so its settings keep defaults.")
        # rclpy shows undeclared keys only here; its automatic declaration fails on an empty list,
        # which arrives as a parameter with no value.
        given: dict[str, object] = {
            key: [] if parameter.value is None else parameter.value
            for key, parameter in self._parameter_overrides.items()
        }
        own = {"config": _CONFIG, **(options or {})}
        self.options = {
            key: rule.parse(key, given.pop(key, rule.default)) for key, rule in own.items()
        }
        source = self.options["config"]
        self.config: Config = load_config(source, given) if source else config_from_flat(given)
        if self.is_on_board and self.config.team.has_peers:
            self.config = replace(self.config, robot=replace(self.config.robot, count=1))

        rules = {**declared_settings(self.config.sensors), **own}
        for key, value in {**flatten(self.config), **self.options}.items():
            self.declare_parameter(key, value, _describe(rules[key]), ignore_override=True)
        # Only now, so that a node which refuses its settings never seems to be up.
        ParameterService(self)

    def close(self) -> None:
        """Called once before the process ends, while messages can still be sent."""

    def now(self) -> float:
        """ROS time in seconds."""
        return float(self.get_clock().now().nanoseconds / 10**9)

    def instant(self) -> Instant:
        return Instant(self.now(), time.monotonic())

    def arrival(self, stamp: float) -> Instant:
        """When a message with this stamp began to wait. It may have overtaken its own /clock."""
        now = self.instant()
        return now._replace(ros=max(now.ros, stamp)) if self.uses_sim_time else now

    @property
    def uses_sim_time(self) -> bool:
        return bool(self.get_clock().ros_time_is_active)

    def create_wall_timer(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer that runs on while simulated time is paused or absent."""
        return self.create_timer(period, callback, clock=self._steady_clock)

    def subscribe_to_all(
        self,
        kind: type,
        topic: str,
        receive: Callable[[Any], None],
        qos: QoSProfile,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        """Take every waiting message at once, and `then` go on.

        The executor takes one in each round, so a fast topic would fall ever further behind a
        node whose rounds are long.
        """

        def drain(first: Any) -> None:
            receive(first)
            for _ in range(qos.depth):
                with subscription.handle:
                    taken = subscription.handle.take_message(kind, False)
                if taken is None:
                    break
                receive(taken[0])
            then()

        subscription = self.create_subscription(kind, topic, drain, qos)

    def on_clock_rewind(self, callback: Callable[[], None]) -> None:
        """Call back when /clock jumps back, as it does when a bag loops or a simulator resets."""
        threshold = JumpThreshold(
            min_forward=None, min_backward=Duration(nanoseconds=-(10**6)), on_clock_change=False
        )
        self._jump_handles.append(
            self.get_clock().create_jump_callback(threshold, post_callback=lambda _: callback())
        )


def _describe(rule: Setting) -> ParameterDescriptor:
    return ParameterDescriptor(
        description=f"{rule.description} [{rule.unit}]" if rule.unit else rule.description,
        additional_constraints=rule.allowed,
        read_only=True,
        # An empty list has no type of its own.
        dynamic_typing=rule.is_list,
    )
