"""One sensor topic: where its sensor sits, and what has become of its messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from ..config import Config, ConfigError
from ..models.geometry import Pose
from ..models.sensor import build_sensors
from .decoders import Decoder, message_type
from .drops import Drops
from .fields import read_by_anchor
from .messages import frame_name, seconds
from .ordering import Instant, Rhythm
from .poses import robot_name
from .units import Units


class Source:
    def __init__(self, decoder: Decoder, units: Units, robots: int, scan_period: float) -> None:
        """`units` is shared by all topics of this sensor on this robot."""
        sensor, robot, unit = decoder.settings, decoder.robot, decoder.unit
        self.decoder, self.settings, self.units = decoder, sensor, units
        self.is_radio = sensor.returns == "one" and not decoder.detector
        """Then one topic may carry several antennas or anchors, as its decoder has no memory."""
        self.robot, self.name, self.unit = robot, decoder.name, unit
        self.message_type = message_type(sensor)
        self.topic = robot_name(robots, robot, sensor.topics[unit])
        self.mount = Pose(*sensor.mounts[3 * unit : 3 * unit + 3]) if sensor.mounts else None
        self._frame = robot_name(robots, robot, sensor.frames[unit]) if sensor.frames else ""

        self.drops = Drops(
            "malformed", "no pose", "too old", "overload", "wrong clock", "unknown anchor"
        )
        self.counts = dict.fromkeys(("received", "used", "repeated", "without a reading"), 0)
        self.rhythm = Rhythm(scan_period)
        self.last_used = 0.0
        """The stamp of the latest scan from the robot itself, and so of no anchor's."""
        self.last_heard: Instant | None = None
        self._latest_time = 0.0
        self._at_latest_time: deque[Any] = deque(maxlen=32)

    def frame(self, message: Any) -> str:
        header = getattr(message, "header", None)
        return frame_name(self._frame or getattr(header, "frame_id", ""))

    def by_anchor(self, message: Any) -> Mapping[str, Any]:
        """What the decoder is to read of a message, for each anchor's id in it."""
        if self.settings.anchor_field:
            return read_by_anchor(message, self.settings)
        return {self.frame(message): message}

    def stamp(self, message: Any) -> Any | None:
        """None for a driver's own message with no stamp, which counts from when it arrives."""
        stamp = getattr(getattr(message, "header", message), "stamp", None)
        if self.settings.message_type and not (hasattr(stamp, "nanosec") and seconds(stamp)):
            return None
        return stamp

    def is_new(self, message: Any, time: float, now: Instant) -> bool:
        """Count a message in. An exact repeat would be the same evidence twice."""
        self.counts["received"] += 1
        self.last_heard = now
        self.rhythm.tick(time)
        if time != self._latest_time:
            self._latest_time = time
            self._at_latest_time.clear()
        # Compared as text, since a NaN differs from itself.
        elif repr(message) in map(repr, self._at_latest_time):
            self.counts["repeated"] += 1
            return False
        self._at_latest_time.append(message)
        return True

    def drop(self, cause: str, reason: object) -> None:
        self.drops.add(cause, f"dropped a scan: {reason}")

    def reset(self, now: Instant) -> None:
        self.last_used = 0.0
        self.last_heard = self.last_heard and now
        self._at_latest_time.clear()
        self.decoder.reset()


def build_sources(config: Config, resolve: Callable[[str], str]) -> list[Source]:
    """In the order in which scans of equal stamp are fused. `resolve` gives a topic's full name."""
    robots, sensors = config.robot.count, build_sensors(config.sensors)
    sources = []
    for robot, (name, settings) in product(range(robots), config.sensors.items()):
        if settings.anchors and config.team.has_peers:
            raise ConfigError(f"sensors.{name}.anchors: peers cannot share them; use one filter")
        if settings.anchors and robot:
            continue  # Anchors are read once, under names that have no robot's prefix.
        units, among = Units(name, settings), 1 if settings.anchors else robots
        for unit in range(len(settings.topics)):
            decoder = Decoder(
                name, settings, sensors[name], config.laser, config.robot.radius, robot, unit
            )
            sources.append(Source(decoder, units, among, config.scan_period))
    topics = [resolve(source.topic) for source in sources]
    for source, topic in zip(sources, topics, strict=True):
        if topics.count(topic) > 1:
            raise ConfigError(
                f"sensors.{source.name}.topics: {topic} is read twice, so each scan would count "
                "twice; give every sensor its own topic"
            )
    return sources
