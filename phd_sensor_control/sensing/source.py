"""One sensor topic: the units that publish on it, and what has become of its messages."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

from ..config import Config, ConfigError
from ..models.geometry import Pose
from ..models.scan import ScanError
from ..models.sensor import Sensor, build_sensors
from ..settings.anchors import MAX_ANCHORS
from .clocks import Restamper
from .decoders import Decoder, Unit, build_decoder, message_types
from .decoders.fields import read_by_anchor
from .drops import Drops
from .messages import frame_name, own_frame, own_stamp, seconds
from .ordering import Instant, Rhythm
from .poses import robot_name
from .units import MAX_UNITS, Units

_RENAMED = 1.0  # s without a frame after which another has taken its place, and does not share it


class Source:
    def __init__(self, unit: Unit, sensor: Sensor, units: Units, config: Config) -> None:
        """`unit` is the first on this topic. All topics of a sensor on a robot share `units`."""
        self.name, self.robot, self.unit, _ = unit
        self.settings = settings = config.sensors[self.name]
        self.units, self._sensor, self._config = units, sensor, config
        self.decoder = build_decoder(unit, settings, sensor, config)
        """The first unit's. A radio's antennas and anchors all share it."""
        self.is_radio = settings.returns == "one" and not self.decoder.detector
        robots = 1 if settings.anchors else config.robot.count
        self.message_types = message_types(settings)
        self.topic = robot_name(robots, self.robot, settings.topics[self.unit])
        mount = settings.mounts[3 * self.unit : 3 * self.unit + 3]
        self.mount = Pose(*mount) if mount else None
        self._frame = settings.frames and robot_name(robots, self.robot, settings.frames[self.unit])

        self.drops = Drops(
            "malformed", "no pose", "too old", "overload", "wrong clock", "unknown anchor"
        )
        self.counts = dict.fromkeys(("received", "used", "repeated", "without a reading"), 0)
        self.rhythm = Rhythm(config.scan_period)
        self.last_heard: Instant | None = None
        self._latest_time = 0.0
        self._at_latest_time: deque[Any] = deque(maxlen=32)
        self._decoders: dict[str, Decoder] = {}
        """By frame."""
        self._heard: dict[str, float] = {}
        """When each frame that is taken for the first unit's last came."""
        self._last_used: dict[Decoder | None, float] = {}
        self._clocks: dict[str, Restamper] = defaultdict(Restamper)

    @property
    def decoders(self) -> list[Decoder]:
        return list(self._decoders.values()) or [self.decoder]

    @property
    def last_used(self) -> float:
        """The stamp of the latest scan of its quietest unit on the robot, and so of no anchor's."""
        return min(self._last_used.values(), default=0.0)

    @property
    def advice(self) -> str:
        """What is wrong with any of its units; empty if nothing is."""
        if len(self._decoders) < 2:
            return self.decoder.advice
        # Its units may take turns.
        rounds = _RENAMED + 3 * self.rhythm.period * len(self._decoders)
        overdue = max(self._last_used.values(), default=0.0) - rounds
        for frame, decoder in self._decoders.items():
            is_silent = self._last_used.get(decoder, math.inf) < overdue
            if advice := decoder.advice or "it has fallen silent" * is_silent:
                return f"{frame}: {advice}"
        return ""

    def frame(self, message: Any) -> str:
        """The sensor's."""
        return frame_name(self._frame) if self._frame else own_frame(message)

    def decoder_for(self, frame: str, is_in_tf: bool, time: float) -> Decoder:
        """A sensor is a frame, so several may share a topic if tf says where each one is."""
        name = f"sensors.{self.name}"
        if self.is_radio or not self._decoders:
            self._decoders = {frame: self.decoder}
        elif is_in_tf and self.mount is None and frame not in self._decoders:
            if len(self.units) >= MAX_UNITS:
                raise ScanError(f"{name} has more than {MAX_UNITS} frames")
            unit = self.decoder.unit._replace(number=self.units.number((self.unit, frame)))
            self._decoders[frame] = build_decoder(unit, self.settings, self._sensor, self._config)
        decoder = self._decoders.get(frame, self.decoder)
        if decoder is self.decoder and frame and self._sensor.has_direction and not self.is_radio:
            self._heard = {
                k: then for k, then in self._heard.items() if abs(time - then) < _RENAMED
            }
            self._heard[frame] = time
            if len(self._heard) > 1:
                frames = " and ".join(sorted(self._heard)[:2])
                cure = "delete" if is_in_tf else "put them in tf, and have no"
                raise ScanError(f"{frames} share this topic and one place; {cure} {name}.mounts")
        return decoder

    def latest(self, frame: str) -> float:
        """An earlier scan is too old, unless a radio's many publishers overtake each other."""
        return 0.0 if self.is_radio else self._last_used.get(self._decoders.get(frame), 0.0)

    def pose_shift(self, frame: str) -> float:
        return self._decoders.get(frame, self.decoder).pose_shift

    def note_use(self, decoder: Decoder, time: float) -> None:
        self._last_used[decoder] = max(self._last_used.get(decoder, 0.0), time)

    def by_anchor(self, message: Any) -> Mapping[str, Any]:
        """What the decoder is to read of a message, for each anchor's id in it."""
        if self.settings.anchor_field:
            return read_by_anchor(message, self.settings)
        return {self.frame(message): message}

    def stamp(self, message: Any) -> Any | None:
        """None if it counts from when it arrives, as a driver's own with no stamp does."""
        stamp = own_stamp(message)
        is_unstamped = self.settings.message_type and not (stamp and seconds(stamp))
        return None if is_unstamped or self.settings.stamps == "arrival" else stamp

    def time(self, message: Any, arrival: float) -> float:
        if stamp := self.stamp(message):
            return seconds(stamp)
        if not ((stamp := own_stamp(message)) and seconds(stamp)):
            return arrival
        if len(self._clocks) > MAX_ANCHORS:
            self._clocks.clear()
        return self._clocks[self.sender(message)].time(seconds(stamp), arrival)

    def sender(self, message: Any) -> str:
        """Stands for whatever has stamped it, as each frame or anchor may have its own clock."""
        with suppress(ScanError):
            if self.settings.anchor_field and len(anchors := self.by_anchor(message)) == 1:
                return min(anchors)
        return own_frame(message)

    def is_new(self, message: Any, time: float, now: Instant) -> bool:
        """Count a message in. An exact repeat would be the same evidence twice."""
        self.count_in(now)
        self.rhythm.tick(time)
        if time != self._latest_time:
            self._latest_time = time
            self._at_latest_time.clear()
        # Compared as text, since a NaN differs from itself.
        elif any(
            own_frame(other) == own_frame(message) and repr(other) == repr(message)
            for other in self._at_latest_time
        ):
            self.counts["repeated"] += 1
            return False
        self._at_latest_time.append(message)
        return True

    def count_in(self, now: Instant) -> None:
        self.counts["received"] += 1
        self.last_heard = now

    def drop(self, cause: str, reason: object) -> None:
        self.drops.add(cause, f"dropped a scan: {reason}")

    def reset(self, now: Instant) -> None:
        self.last_heard = self.last_heard and now
        self.decoder.reset()
        for memory in (
            self._at_latest_time,
            self._decoders,
            self._heard,
            self._last_used,
            self._clocks,
        ):
            memory.clear()


def build_sources(config: Config, resolve: Callable[[str], str]) -> list[Source]:
    """In the order in which scans of equal stamp are fused. `resolve` gives a topic's full name."""
    sensors, sources = build_sensors(config.sensors), []
    for robot, (name, settings) in product(range(config.robot.count), config.sensors.items()):
        if settings.anchors and config.team.has_peers:
            raise ConfigError(f"sensors.{name}.anchors: peers cannot share them; use one filter")
        if settings.anchors and robot:
            continue  # Anchors are read once, under names that have no robot's prefix.
        units = Units(name, settings)
        for unit in range(len(settings.topics)):
            sources.append(Source(Unit(name, robot, unit, unit), sensors[name], units, config))
    topics = [resolve(source.topic) for source in sources]
    for source, topic in zip(sources, topics, strict=True):
        if topics.count(topic) > 1:
            raise ConfigError(
                f"sensors.{source.name}.topics: {topic} is read twice, so each scan would count "
                "twice; list it once, even if several frames share it"
            )
    return sources
