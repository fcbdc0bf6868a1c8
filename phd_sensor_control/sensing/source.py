"""One sensor topic: where its sensor sits, and what has become of its messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

from ..config import Config, ConfigError
from ..models.geometry import Pose
from ..models.sensor import build_sensors
from .decoders import Decoder, message_type
from .drops import Drops
from .messages import frame_name, seconds
from .ordering import Instant, Rhythm
from .poses import robot_name


class Source:
    def __init__(self, decoder: Decoder, robots: int, scan_period: float) -> None:
        sensor, robot, unit = decoder.settings, decoder.robot, decoder.unit
        self.decoder, self.settings = decoder, sensor
        self.robot, self.name, self.unit = robot, decoder.name, unit
        self.message_type = message_type(sensor)
        self.topic = robot_name(robots, robot, sensor.topics[unit])
        self.mount = Pose(*sensor.mounts[3 * unit : 3 * unit + 3]) if sensor.mounts else None
        self.found_mount: Pose | None = None
        """Where tf last put it on the robot, if `mount` is not configured."""
        self._frame = robot_name(robots, robot, sensor.frames[unit]) if sensor.frames else ""

        self.drops = Drops("malformed", "no pose", "too old", "overload", "wrong clock")
        self.counts = dict.fromkeys(("received", "used", "repeated", "without a reading"), 0)
        self.rhythm = Rhythm(scan_period)
        self.last_used = 0.0
        self.last_heard: Instant | None = None
        self._latest_time = 0.0
        self._at_latest_time: deque[Any] = deque(maxlen=32)

    def frame(self, message: Any) -> str:
        header = getattr(message, "header", None)
        return frame_name(self._frame or getattr(header, "frame_id", ""))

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
    decoders = (
        Decoder(name, settings, sensors[name], config.laser, config.robot.radius, robot, unit)
        for robot in range(robots)
        for name, settings in config.sensors.items()
        for unit in range(len(settings.topics))
    )
    sources = [Source(decoder, robots, config.scan_period) for decoder in decoders]
    topics = [resolve(source.topic) for source in sources]
    for source, topic in zip(sources, topics, strict=True):
        if topics.count(topic) > 1:
            raise ConfigError(
                f"sensors.{source.name}.topics: {topic} is read twice, so each scan would count "
                "twice; give every sensor its own topic"
            )
    return sources
