"""The antennas and anchors of one sensor. Each has errors of its own, so each has a number."""

from __future__ import annotations

from collections.abc import Hashable

from ..config import Config
from ..models.geometry import Pose
from ..settings.anchors import Anchor, parse_anchors, plain_id
from ..settings.sensing import SensorSettings

NO_ROBOT = "every sensor is a set of fixed anchors, so there is no robot to drive"
MAX_UNITS = 64
"""Frames of one sensor on one robot, beyond those of a radio."""
_MOST_NAMED = 20


def has_robot(config: Config) -> bool:
    """False where every sensor is a set of fixed anchors."""
    return not all(sensor.anchors for sensor in config.sensors.values())


class Units:
    def __init__(self, name: str, settings: SensorSettings) -> None:
        self._name, self._listed = name, parse_anchors(settings.anchors)
        self._numbers: dict[Hashable, int] = {a: k for k, a in enumerate(self._listed.values())}
        self._spare = max(len(self._listed), len(settings.topics))
        self._unknown: set[str] = set()
        self.mounts: dict[int, Pose] = {}
        """Where tf last put each unit on the robot, if `mounts` is not configured."""
        self.places = {a.id: a.place[:2] for a in self._listed.values() if a.place}
        """x and y of each anchor that is known so far, by id."""

    def __len__(self) -> int:
        return len(self._numbers)

    def anchor(self, name: str) -> Anchor:
        """One that is not listed may still be a frame in tf."""
        return self._listed.get(plain_id(name)) or Anchor(name, name)

    def is_listed(self, name: str) -> bool:
        return plain_id(name) in self._listed

    def number(self, unit: Hashable, topic: int | None = None) -> int:
        """It never changes. The first unit that is heard on a topic has that topic's index."""
        if unit not in self._numbers:
            if topic is None or topic in self._numbers.values():
                topic, self._spare = self._spare, self._spare + 1
            self._numbers[unit] = topic
        return self._numbers[unit]

    def note_unknown(self, name: str) -> str:
        """Returns words that name it, and the others that are still unknown."""
        self._unknown = set(sorted(self._unknown - self.places.keys())[:_MOST_NAMED]) | {name}
        names = ", ".join(map(repr, sorted(self._unknown)))
        return f"sensors.{self._name}.anchors has no {names}"
