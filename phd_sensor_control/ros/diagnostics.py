"""Says why nothing is happening, on /diagnostics (REP 107) and in the terminal."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from ..sensing.drops import Drops
from .conversions import to_header
from .node import ConfiguredNode
from .topics import RELIABLE

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_START_UP = 5.0  # s in which other nodes may still be starting, and nothing is logged
_LOG_PERIOD = 15.0


@dataclass(frozen=True)
class Status:
    name: str
    level: Any
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


def dropped(drops: Drops) -> dict[str, int]:
    return {f"dropped: {cause}": count for cause, count in drops.counts.items()}


class Diagnostics:
    def __init__(self, node: ConfiguredNode, collect: Callable[[], Iterable[Status]]) -> None:
        self._node, self._collect = node, collect
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", RELIABLE)
        self._first_log = time.monotonic() + _START_UP
        self._next_log: dict[str, float] = {}
        self._published = 0.0
        node.create_wall_timer(1.0, self._publish)

    def _publish(self) -> None:
        owner = f"{self._node.get_namespace()}/{self._node.get_name()}".lstrip("/")
        array = DiagnosticArray(header=to_header(self._node.now(), ""))
        # A simulation that has ended draws its pictures, and the silence meanwhile is no news.
        has_ended = self._node.config.simulator.lockstep and 0 < self._node.now() == self._published
        self._published = self._node.now()
        for status in self._collect():
            values = [KeyValue(key=key, value=str(value)) for key, value in status.values.items()]
            array.status.append(
                DiagnosticStatus(
                    level=status.level,
                    name=f"{owner}: {status.name}",
                    message=status.message,
                    hardware_id=owner,
                    values=values,
                )
            )
            now, due = time.monotonic(), self._next_log.get(status.name, self._first_log)
            if status.level != OK and now > due and not has_ended:
                self._next_log[status.name] = now + _LOG_PERIOD
                self._node.get_logger().warning(f"{status.name}: {status.message}")
        self._publisher.publish(array)


def explain_silence(node: ConfiguredNode, topic: str, kind: type) -> str:
    """Why a subscription hears nothing, as far as the ROS graph shows."""
    topic = node.resolve_topic_name(topic)
    offered = {info.topic_type for info in node.get_publishers_info_by_topic(topic)}
    if not offered:
        return f"no data on {topic}: nothing publishes it"
    if not any(name.endswith(f"/{kind.__name__}") for name in offered):
        return f"no data on {topic}: it carries {min(offered)}, not {kind.__name__}"
    return f"no data on {topic}: its publisher is silent"
