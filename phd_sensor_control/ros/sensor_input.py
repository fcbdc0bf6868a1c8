"""One sensor topic: what its messages mean, and what has become of them."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from sensor_msgs.msg import LaserScan, Range

from phd_sensor_control.msg import RangeScan

from ..config import ConfigError
from ..models.geometry import TAU, Pose
from ..models.occupancy import OccupancyMap
from ..models.scan import Scan, ScanError
from ..sensing.lidar import Sweep, read_sweep
from ..sensing.readings import keep_returns, read_echo
from .diagnostics import ERROR, OK, WARN, Drops, Status, explain_silence
from .node import ConfiguredNode
from .scan_queue import Instant
from .topics import robot_name
from .transforms import Placement

_MESSAGE_TYPES = {"scan": RangeScan, "range": Range, "laser": LaserScan}


class SensorInput:
    def __init__(self, node: ConfiguredNode, robot: int, name: str, unit: int) -> None:
        self._node, config = node, node.config
        self.robot, self.name, self.unit = robot, name, unit
        self.settings = sensor = config.sensors[name]
        self.kind = _MESSAGE_TYPES[sensor.input]
        self.topic = robot_name(config, robot, sensor.topics[unit])
        self.mount = Pose(*sensor.mounts[3 * unit : 3 * unit + 3]) if sensor.mounts else None
        self._frame = robot_name(config, robot, sensor.frames[unit]) if sensor.frames else ""

        self.drops = Drops("malformed", "no pose", "too old", "overload")
        self.counts = dict.fromkeys(("received", "used", "repeated", "without a reading"), 0)
        self.last_used = 0.0
        self._last_heard: Instant | None = None
        self._at_latest_stamp: deque[Any] = deque(maxlen=32)
        self._mismatch = ""

    def frame(self, message: Any) -> str:
        return self._frame or str(message.header.frame_id).lstrip("/")

    def is_new(self, message: Any) -> bool:
        """Count a message in. An exact repeat would be the same evidence twice."""
        self.counts["received"] += 1
        self._last_heard = self._node.instant()
        if self._at_latest_stamp and self._at_latest_stamp[0].header.stamp != message.header.stamp:
            self._at_latest_stamp.clear()
        if message in self._at_latest_stamp:
            self.counts["repeated"] += 1
            return False
        self._at_latest_stamp.append(message)
        return True

    def drop(self, cause: str, reason: object) -> None:
        self.drops.add(cause, f"dropped a scan: {reason}")

    def reset(self) -> None:
        self.last_used = 0.0
        self._last_heard = self._last_heard and self._node.instant()
        self._at_latest_stamp.clear()

    def read(
        self, message: Any, time: float, placement: Placement, walls: OccupancyMap | None
    ) -> Scan | None:
        """None where the message is no evidence either way; ScanError where it is malformed."""
        laser, sensor = self._node.config.laser, self.settings
        sign = -1.0 if placement.upside_down else 1.0
        if self.kind is LaserScan:
            sweep = Sweep(
                sign * message.angle_min,
                sign * message.angle_increment,
                message.range_min,
                message.range_max,
                np.asarray(message.ranges),
            )
            scan = read_sweep(sweep, time, placement.pose, self.name, laser, walls)
            self._check_view(abs(sweep.angle_increment) * sweep.ranges.size)
            return scan

        cone, reach = min(sensor.field_of_view, TAU), sensor.max_range
        blank = Scan(time, placement.pose, np.empty(0), sensor=self.name)
        if self.kind is RangeScan:
            scan = self._read_range_scan(message, blank, sign)
        else:
            # Drivers leave at zero what they do not know.
            limit = message.max_range if message.max_range > 0 else math.inf
            scan = self._read_range(message, blank, limit)
            reach = min(reach, limit)
            if sensor.returns == "nearest" and message.field_of_view > 0:
                cone = min(cone, message.field_of_view)
                self._check_view(message.field_of_view)
        if scan is None or sensor.returns != "nearest":
            return scan
        return read_echo(scan, sensor, cone, reach, walls, laser.wall_margin)

    def _check_view(self, width: float) -> None:
        """The filter uses each message's own view, but the planner knows only the setting."""
        if width < 0.9 * self.settings.field_of_view:
            self._mismatch = f"set sensors.{self.name}.field_of_view to its {width:.2f} rad"

    def _read_range_scan(self, message: RangeScan, blank: Scan, sign: float) -> Scan | None:
        ranges, bearings = np.asarray(message.ranges), sign * np.asarray(message.bearings)
        if bearings.size != ranges.size and (bearings.size or self.settings.bearings):
            raise ScanError(f"it has {ranges.size} ranges and {bearings.size} bearings")
        if bearings.size and not self.settings.bearings:
            self._mismatch = f"its bearings are unused; set sensors.{self.name}.bearings to true"
        measured = bearings if self.settings.bearings else None
        return keep_returns(replace(blank, ranges=ranges, bearings=measured))

    def _read_range(self, message: Range, blank: Scan, limit: float) -> Scan | None:
        variance = getattr(message, "variance", 0.0)  # Humble's Range has none.
        noise = math.sqrt(variance) if 0 < variance < math.inf else None
        scan = replace(blank, ranges=np.array([message.range]), range_std=noise)
        return keep_returns(scan, message.min_range if message.min_range > 0 else 0.0, limit)

    def status(self) -> Status:
        node, heard = self._node, self._last_heard
        level, text = OK, "receiving"
        if heard is None or node.instant().since(heard) > node.scan_timeout:
            level, text = ERROR, explain_silence(node, self.topic, self.kind)
        elif problem := self.drops.recent or self._mismatch:
            level, text = WARN, problem
        return Status(self.topic, level, text, {**self.counts, **self.drops.counts})


def sensor_inputs(node: ConfiguredNode) -> list[SensorInput]:
    """In the order in which scans of equal stamp are fused."""
    inputs = [
        SensorInput(node, robot, name, unit)
        for robot in range(node.config.robot.count)
        for name, sensor in node.config.sensors.items()
        for unit in range(len(sensor.topics))
    ]
    topics = [node.resolve_topic_name(source.topic) for source in inputs]
    for source, topic in zip(inputs, topics, strict=True):
        if topics.count(topic) > 1:
            raise ConfigError(
                f"sensors.{source.name}.topics: {topic} is read twice, so each scan would count "
                "twice; give every sensor its own topic"
            )
    return inputs
