"""The parts of a belief that `Intensity` has no field for: the learned settings, and the tags.

A changed message would break users' bags, so each goes in a message of its own, under the header
of its intensity.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from phd_sensor_control.msg import Learned, TrackTags

from ..config import declared_settings
from ..filters.belief import Belief, Estimate
from . import topics
from .conversions import to_floats
from .node import ConfiguredNode

_TYPES = {topics.LEARNED: Learned, topics.INTENSITY_TAGS: TrackTags}
_QOS = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)

BySensor = Mapping[str, Mapping[str, float]]


def by_key(learned: BySensor) -> dict[str, float]:
    return {f"sensors.{n}.{key}": value for n, own in learned.items() for key, value in own.items()}


def to_track_tags(estimates: Iterable[Estimate], header: Header) -> TrackTags:
    tagged = {int(estimate.id): estimate.tag for estimate in estimates if estimate.tag}
    return TrackTags(header=header, ids=list(tagged), tags=list(tagged.values()))


class CompanionOutput:
    def __init__(self, node: ConfiguredNode) -> None:
        self._learned, self._tags = (node.create_publisher(t, k, _QOS) for k, t in _TYPES.items())

    def publish(self, belief: Belief, header: Header) -> None:
        values = by_key(belief.learned)
        numbers = to_floats(list(values.values()))
        self._learned.publish(Learned(header=header, keys=list(values), values=numbers))
        self._tags.publish(to_track_tags(belief.estimates, header))


class CompanionInput:
    """Pairs them with intensities, so that the order in which they arrive changes nothing."""

    def __init__(self, node: ConfiguredNode, on_change: Callable[[], None] = lambda: None) -> None:
        self._node, self._on_change = node, on_change
        self._rules = declared_settings(node.config.sensors)
        self._messages: dict[str, deque[Any]] = {name: deque(maxlen=_QOS.depth) for name in _TYPES}
        for name, kind in _TYPES.items():
            node.create_subscription(kind, name, partial(self._receive, name), _QOS)

    def is_awaited(self, header: Header) -> bool:
        """Whether any part of the intensity with this header is still on its way."""
        return any(
            all(message.header != header for message in messages)
            and self._node.count_publishers(self._node.resolve_topic_name(name))
            for name, messages in self._messages.items()
        )

    def completed(self, belief: Belief, header: Header) -> Belief:
        """With the parts of the intensity with this header, or else with the latest."""
        named, values = self._paired(topics.INTENSITY_TAGS, header), self._learned(header)
        tags = dict(zip(named.ids, named.tags, strict=False))
        estimates = tuple(
            replace(e, tag=tags[e.id]) if e.id in tags else e for e in belief.estimates
        )
        return replace(belief, estimates=estimates, learned=values)

    def _learned(self, header: Header) -> BySensor:
        """The valid values only."""
        learned: dict[str, dict[str, float]] = {}
        message = self._paired(topics.LEARNED, header)
        for key, value in zip(message.keys, message.values, strict=False):
            with suppress(KeyError, ValueError):
                number = self._rules[key].parse(key, value)
                _, sensor, name = key.split(".")
                if isinstance(number, float):
                    learned.setdefault(sensor, {})[name] = number
        return learned

    def _paired(self, name: str, header: Header) -> Any:
        messages = self._messages[name] or [_TYPES[name]()]
        return next((each for each in reversed(messages) if each.header == header), messages[-1])

    def _receive(self, name: str, message: Any) -> None:
        self._messages[name].append(message)
        self._on_change()
