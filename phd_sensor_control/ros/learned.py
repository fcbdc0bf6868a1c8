"""What the filter has learned of its sensors, on its way to the planner."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from phd_sensor_control.msg import Learned

from ..config import declared_settings
from .conversions import to_floats
from .node import ConfiguredNode

TOPIC = "learned"
QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)

BySensor = Mapping[str, Mapping[str, float]]


def by_key(learned: BySensor) -> dict[str, float]:
    return {f"sensors.{n}.{key}": value for n, own in learned.items() for key, value in own.items()}


def to_learned(learned: BySensor, header: Header) -> Learned:
    values = by_key(learned)
    return Learned(header=header, keys=list(values), values=to_floats(list(values.values())))


class LearnedInput:
    """Pairs the values with intensities, so that which of the two arrives first changes nothing."""

    def __init__(self, node: ConfiguredNode, on_change: Callable[[], None]) -> None:
        self._rules, self._on_change = declared_settings(node.config.sensors), on_change
        self._messages: deque[Learned] = deque(maxlen=QOS.depth)
        self._node, self._topic = node, node.resolve_topic_name(TOPIC)
        node.create_subscription(Learned, TOPIC, self._receive, QOS)

    def is_awaited(self, header: Header) -> bool:
        """Whether the values for the intensity with this header are still on their way."""
        is_here = any(message.header == header for message in self._messages)
        return not is_here and self._node.count_publishers(self._topic) > 0

    def values(self, header: Header) -> BySensor:
        """For `Belief.learned`: the valid ones of this intensity, or else of the latest."""
        paired = [message for message in self._messages if message.header == header]
        learned: dict[str, dict[str, float]] = {}
        for message in (paired or list(self._messages))[-1:]:
            for key, value in zip(message.keys, message.values, strict=False):
                with suppress(KeyError, ValueError):
                    number = self._rules[key].parse(key, value)
                    _, sensor, name = key.split(".")
                    if isinstance(number, float):
                        learned.setdefault(sensor, {})[name] = number
        return learned

    def _receive(self, message: Learned) -> None:
        self._messages.append(message)
        self._on_change()
