"""The subscription to one sensor's topic, in whichever of its types the driver publishes."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.serialization import deserialize_message

from ..config import ConfigError
from ..sensing.decoders.points import MAX_BYTES, TOO_DENSE
from ..sensing.source import Source
from . import topics
from .node import ConfiguredNode, take_waiting

_LOOK_PERIOD = 0.25  # s


class SensorInput:
    def __init__(
        self,
        node: ConfiguredNode,
        source: Source,
        receive: Callable[[Any], None],
        refuse: Callable[[str], None],
        then: Callable[[], None],
    ) -> None:
        self._node, self._source, self._receive, self._refuse = node, source, receive, refuse
        self._then = then
        self._subscription: Any = None
        self._subscribe(source.message_types[0])
        if len(source.message_types) > 1:
            node.create_wall_timer(_LOOK_PERIOD, self._follow_the_publisher)

    def catch_up(self) -> None:
        take_waiting(self._subscription, self._take)

    def _on_message(self, message: Any) -> None:
        self._take(message)
        self._then()

    def _subscribe(self, type_name: str) -> None:
        package, _, name = type_name.split("/")
        try:
            self.kind = getattr(import_module(f"{package}.msg"), name)
        except (ImportError, AttributeError, TypeError, ValueError):
            raise ConfigError(
                f"sensors.{self._source.name}.message_type: {type_name} is not installed; "
                "source the workspace that holds it"
            ) from None
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        is_raw, self._type_name = self._source.settings.reads_points, type_name
        self._take = self._unpack if is_raw else self._receive
        self._subscription = self._node.create_subscription(
            self.kind, self._source.topic, self._on_message, topics.SENSOR, raw=is_raw
        )

    def _unpack(self, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            self._refuse(TOO_DENSE)
        else:
            self._receive(deserialize_message(data, self.kind))

    def _follow_the_publisher(self) -> None:
        topic = self._node.resolve_topic_name(self._source.topic)
        offered = {info.topic_type for info in self._node.get_publishers_info_by_topic(topic)}
        readable = [name for name in self._source.message_types if name in offered]
        if readable and self._type_name not in readable:
            try:
                self._subscribe(readable[0])
            except ConfigError as error:
                self._source.drops.add("malformed", str(error))
