"""Connects the scan feed to the sensors' topics, and runs it without blocking the executor."""

from __future__ import annotations

import array
import time
from collections import deque
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import LaserScan

from phd_sensor_control.msg import Coverage as CoverageMessage

from ..models.scan import Scan
from ..sensing.coverage import Coverage
from ..sensing.decoders import Decoder
from ..sensing.feed import Consumer, ScanFeed
from ..sensing.lidar import LidarDetector
from ..sensing.source import Source, build_sources
from . import topics
from .conversions import to_coverage
from .diagnostics import ERROR, OK, WARN, Status, dropped, explain_silence
from .map_input import MapInput
from .node import ConfiguredNode
from .poses import Poses
from .sensor_input import SensorInput

_LONGEST_TURN = 0.005  # s


class LiveFeed(ScanFeed):
    def __init__(self, node: ConfiguredNode, walls: MapInput, consumer: Consumer) -> None:
        sources = build_sources(node.config, node.resolve_topic_name)
        self._poses = poses = Poses(node, self._work_on, lambda: bool(len(self)))
        super().__init__(node.config.ros, sources, poses, walls, consumer, node.instant)
        self._node = node
        self.cycle_times: deque[float] = deque(maxlen=100)
        self._next_round = node.create_guard_condition(self._work_on)
        self._retry = node.create_wall_timer(0.02, self._work_on)
        self._coverages = [
            node.create_publisher(
                CoverageMessage, topics.robot_name(node.config, k, topics.COVERAGE), topics.FUSED
            )
            for k in range(node.config.robot.count)
        ]
        self._without_people = {
            source: node.create_publisher(
                LaserScan, source.topic + topics.WITHOUT_PEOPLE, topics.RELIABLE
            )
            for source in sources
            if isinstance(source.decoder.detector, LidarDetector)
        }
        self._inputs = [
            SensorInput(
                node,
                source,
                partial(self._on_message, index),
                partial(self.refuse, index),
                self._work_on,
            )
            for index, source in enumerate(sources)
        ]

    def statuses(self) -> Iterator[Status]:
        for source, subscription in zip(self.sources, self._inputs, strict=True):
            timeout = max(self._node.config.ros.timeout, 3 * source.rhythm.period)
            problem, heard = source.drops.recent or source.advice, source.last_heard
            level, text = (WARN, problem) if problem else (OK, "receiving")
            if heard is None or self._node.instant().since(heard) > timeout:
                silence = explain_silence(self._node, source.topic, subscription.kind)
                # Why its last scans were of no use still matters after they have stopped.
                causes = [problem] if source.counts["used"] else source.drops.reasons.values()
                level, text = ERROR, "; ".join(filter(None, [silence, *causes]))
            held = {"held readings": sum(decoder.held_readings for decoder in source.decoders)}
            yield Status(source.topic, level, text, source.counts | held | dropped(source.drops))

    def _on_coverage(self, robot: int, coverage: Coverage) -> None:
        if self._coverages[robot].get_subscription_count():
            self._coverages[robot].publish(to_coverage(coverage, self._node.config.ros.map_frame))

    def _on_sweep(self, source: Source, decoder: Decoder, message: Any, scan: Scan | None) -> None:
        publisher, detector = self._without_people.get(source), decoder.detector
        if not (publisher and publisher.get_subscription_count()):
            return
        assert isinstance(detector, LidarDetector)
        ranges, cleaned = np.array(message.ranges, dtype=np.float32), copy(message)
        if scan:
            # REP 117's "no reading", which neither marks a costmap nor clears it.
            ranges[detector.beams_on_targets()] = np.nan
        cleaned.ranges = array.array("f", ranges.tobytes())
        publisher.publish(cleaned)

    def _on_message(self, index: int, message: Any) -> None:
        self.receive(index, message, self._node.uses_sim_time)

    def _work_on(self) -> None:
        """Uses the scans that are due, but lets the node's other work in every few milliseconds."""
        # So any backlog is in our queue, where its age is known and what is dropped is counted.
        for sensor in self._inputs:
            sensor.catch_up()
        self._poses.catch_up()
        until = (start := time.monotonic()) + _LONGEST_TURN
        used = self._used()
        while self.work():
            if self._used() > used:  # Dropping a scan takes no time.
                self.cycle_times.append(time.monotonic() - start)
                start, used = time.monotonic(), self._used()
                if start > until and len(self):
                    self._next_round.trigger()
                    break
        if len(self):
            self._retry.reset()
        else:
            self._retry.cancel()

    def _used(self) -> int:
        return sum(source.counts["used"] for source in self.sources)
