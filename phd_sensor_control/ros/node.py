"""What every node shares: its settings as ROS parameters, and its two clocks."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType, JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter_service import ParameterService
from rclpy.qos import QoSProfile

from ..config import ROS_BUILT_INS, Config, declared_settings, flatten, is_ours, load_parameters
from ..sensing.ordering import Instant
from ..settings.declaration import Setting
from .parameter_files import unused_files
from .tuning import TUNABLE, Tuning

_CONFIG = Setting("", "", "A configuration's name or file; other parameters override it.", str)
_EVENT_PERIOD, _EVENT_WINDOW = 2.0, 0.2  # s


class Gate(ReentrantCallbackGroup):  # type: ignore[misc]
    """The executor waits for its members only while it `is_open`.

    Most of a light node's time goes into the executor, which lists all that it waits for anew
    each time it wakes.
    """

    def __init__(self, is_open: Callable[[], bool]) -> None:
        super().__init__()
        self._is_open = is_open

    def can_execute(self, entity: Any) -> bool:
        return self._is_open()


def take_waiting(subscription: Any, receive: Callable[[Any], None]) -> None:
    """Hands over the messages that have arrived, without a round of the executor for each."""
    for _ in range(subscription.qos_profile.depth):
        with subscription.handle:
            taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
        if taken is None:
            return
        receive(taken[0])


class ConfiguredNode(Node):  # type: ignore[misc]
    """A node with a checked `config`, and `options`: the parameters that only it has."""

    is_on_board = True
    """Whether, among peers, it serves one robot, whatever `robot.count` is."""
    tunable: tuple[str, ...] = ()
    """The parameters that may be set on this node while it runs."""

    def __init__(self, name: str, options: Mapping[str, Setting] | None = None) -> None:
        self._actions_waited_for: list[Any] = []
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
        # A launch file that includes ours may give its own parameters to every node.
        if foreign := [k for k in given if not (is_ours(k) or k.startswith(ROS_BUILT_INS))]:
            self.get_logger().warning(
                f"These are no settings, and are ignored: {', '.join(foreign)}"
            )
        given = {key: value for key, value in given.items() if is_ours(key)}
        self.config: Config = load_parameters({**given, "config": self.options["config"]})
        if self.is_on_board and self.config.team.has_peers:
            self.config = replace(self.config, robot=replace(self.config.robot, count=1))

        rules = {**declared_settings(self.config.sensors), **own}
        for key, value in {**flatten(self.config), **self.options}.items():
            descriptor = _describe(rules[key], key in (*TUNABLE, *self.tunable))
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._refuse)
        # Only now, so that a node which refuses its settings never seems to be up.
        ParameterService(self)

    def allow_tuning(self, leads: bool = False) -> Tuning:
        """Call once the node is ready for `retune`. Only the planner `leads` the others."""
        self.remove_on_set_parameters_callback(self._refuse)
        return Tuning(self, [key for key in self.tunable if key in TUNABLE], leads)

    def retune(self, config: Config) -> None:
        """Go on with other values of the tunable settings, or raise ConfigError."""
        self.config = config

    def set_option(self, key: str, value: object) -> None:
        """For a tunable one of `options`. Raises ConfigError to refuse."""

    def _refuse(self, parameters: Sequence[Any]) -> SetParametersResult:
        is_own = not {parameter.name for parameter in parameters}.isdisjoint(TUNABLE)
        return SetParametersResult(successful=not is_own, reason="set it on phd_planner" * is_own)

    @property
    def waitables(self) -> Iterable[Any]:
        """Every topic has handlers that only warn of a mismatched QoS, which can wait."""
        is_due = time.monotonic() % _EVENT_PERIOD < _EVENT_WINDOW
        return super().waitables if is_due else self._actions_waited_for

    def add_waitable(self, waitable: Any) -> None:
        if not hasattr(waitable, "event_type"):
            self._actions_waited_for.append(waitable)
        super().add_waitable(waitable)

    def remove_waitable(self, waitable: Any) -> None:
        if waitable in self._actions_waited_for:
            self._actions_waited_for.remove(waitable)
        super().remove_waitable(waitable)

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
        gate: Gate | None = None,
    ) -> Callable[[], None]:
        """Take every waiting message at once, and `then` go on. Returns a way to take them early.

        The executor takes one in each round, so a fast topic would fall ever further behind a
        node whose rounds are long.
        """

        def take() -> None:
            take_waiting(subscription, receive)

        def drain(first: Any) -> None:
            receive(first)
            take()
            then()

        subscription = self.create_subscription(kind, topic, drain, qos, callback_group=gate)
        return take

    def on_clock_rewind(self, callback: Callable[[], None]) -> None:
        """Call back when /clock jumps back, as it does when a bag loops or a simulator resets."""
        threshold = JumpThreshold(
            min_forward=None, min_backward=Duration(nanoseconds=-(10**6)), on_clock_change=False
        )
        self._jump_handles.append(
            self.get_clock().create_jump_callback(threshold, post_callback=lambda _: callback())
        )


def _describe(rule: Setting, is_tunable: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=f"{rule.description} [{rule.unit}]" if rule.unit else rule.description,
        additional_constraints=rule.allowed,
        read_only=not is_tunable,
        # An empty list has no type of its own, and users type 1 for 1.0.
        dynamic_typing=rule.is_list or (is_tunable and rule.kind is float),
    )
    if rule.kind in (int, float) and not rule.is_list:
        bounds = dict(zip(("from_value", "to_value"), map(rule.kind, rule.bounds), strict=True))
        if rule.kind is int:
            descriptor.integer_range = [IntegerRange(**bounds, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**bounds)]
    return descriptor
