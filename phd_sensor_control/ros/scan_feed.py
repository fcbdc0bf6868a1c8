"""Hands the filter every sensor's scans, each with its pose, in time order and never late."""

from __future__ import annotations

import math
import time
from collections import deque
from functools import partial
from typing import Any, Protocol

from . import conversions, topics
from .map_input import MapInput
from .node import ConfiguredNode
from .poses import Poses
from .scan_queue import Instant, Queued, ScanQueue
from .sensor_input import SensorInput, sensor_inputs
from .transforms import Placement, PoseUnknown

MAX_QUEUED = 1000
_MAX_LEAP = 60.0  # s by which a stamp may lead both the clock and the scan before it
_REWIND_AFTER = 3.0  # s of nothing but scans from the past, after which time has gone back


class Consumer(Protocol):
    def fuse(self, source: SensorInput, message: Any, placement: Placement) -> bool:
        """Take in one scan, and say whether it was of use."""

    def publish(self) -> None:
        """All scans of one stamp have been fused."""

    def reset(self, cause: str) -> None:
        """Time has gone back."""


class ScanFeed:
    def __init__(self, node: ConfiguredNode, walls: MapInput, consumer: Consumer) -> None:
        self._node, self._map, self._consumer = node, walls, consumer
        self.inputs = sensor_inputs(node)
        self.poses = Poses(node, self._wake)
        self.queue = ScanQueue(self._peers(), node.config.ros.reorder_window)
        self.cycle_times: deque[float] = deque(maxlen=100)
        self.clear()

        self._drain_time = max(node.config.ros.max_latency / 3, 0.05)
        self._has_news, self._drain_until = False, math.inf
        self._work_guard = node.create_guard_condition(self._drain_or_work)
        self._retry = node.create_wall_timer(0.02, self._work_guard.trigger)
        for index, source in enumerate(self.inputs):
            receive = partial(self._receive, index)
            node.create_subscription(source.kind, source.topic, receive, topics.SENSOR)

    def clear(self) -> None:
        self._time, self._last_stamp = -math.inf, math.inf
        self._first_old: Queued | None = None
        self._is_unpublished = False
        self.queue.clear()
        for source in self.inputs:
            source.reset()

    def _peers(self) -> list[list[int]]:
        # In lockstep the other robots scan only after this scan has been planned for.
        in_turn = self._node.config.simulator.lockstep and self._node.uses_sim_time
        return [
            [i for i, peer in enumerate(self.inputs) if not in_turn or peer.robot == source.robot]
            for source in self.inputs
        ]

    def _receive(self, index: int, message: Any) -> None:
        source, stamp = self.inputs[index], conversions.from_stamp(message.header.stamp)
        if not source.is_new(message):
            return
        leap = stamp - max(self._last_stamp, self._node.now())
        self._last_stamp = stamp if stamp > 0 else self._last_stamp
        if stamp <= 0:
            source.drop("malformed", "its header has no stamp")
        elif leap > _MAX_LEAP + self._node.scan_timeout:
            source.drop("malformed", f"it is stamped {leap:.0f} s in the future")
        else:
            self.queue.push(Queued(stamp, index, message, self._node.arrival(stamp)))
            if len(self.queue) > MAX_QUEUED:
                self._drop_oldest("overload", f"more than {MAX_QUEUED} were queued")
            self._wake()

    def _wake(self) -> None:
        if self.queue and not self._has_news:
            self._has_news = True
            self._work_guard.trigger()

    def _drain_or_work(self) -> None:
        # The executor hands over one message per topic per turn. Taking turns until none is left
        # moves any backlog into our queue, where its age is known and what is dropped is counted.
        now = time.monotonic()
        self._drain_until = min(self._drain_until, now + self._drain_time)
        if self._has_news and now < self._drain_until:
            self._has_news = False
            self._work_guard.trigger()
            return
        self._drain_until = math.inf
        has_more = self._work() or self._has_news
        self._has_news = False
        if has_more:
            self._wake()
        if self.queue:
            self._retry.reset()
        else:
            self._retry.cancel()

    def _work(self) -> bool:
        """Filter the scans of the oldest stamp and publish the result. False if it must wait."""
        start = time.perf_counter()
        while self.queue and not (self._is_unpublished and self.queue.oldest.time > self._time):
            if not self._settle_oldest(self._node.instant()):
                return False
        if self._is_unpublished:
            self._is_unpublished = False
            self._consumer.publish()
            self.cycle_times.append(time.perf_counter() - start)
        return True

    def _settle_oldest(self, now: Instant) -> bool:
        """Use or drop the oldest scan. False if it must wait."""
        queued, limits = self.queue.oldest, self._node.config.ros
        source, waited = self.inputs[queued.source], now.since(queued.arrived)
        if queued.time < self._time:
            self._drop_from_the_past(now)
            return True
        # Scans of one stamp stand or fall together, or the last units of a ring would starve.
        if waited > limits.max_latency and len(self.queue) > 1 and not self._is_unpublished:
            self._drop_oldest("overload", "the filter cannot keep up; lower its particle counts")
            return True
        try:
            if self._map.is_awaited:
                raise PoseUnknown(self._map.problem)
            frame, stamp = source.frame(queued.message), queued.message.header.stamp
            placement = self.poses.sensor(source.robot, frame, source.mount, stamp)
        except PoseUnknown as error:
            # While messages are still unread, the pose may be among them.
            gives_up = waited >= (limits.max_latency if self._has_news else limits.pose_wait)
            if gives_up:
                self._drop_oldest("no pose", error)
            return gives_up
        if not self.queue.is_due(now):
            return False
        if self._consumer.fuse(source, self.queue.pop().message, placement):
            self._time, self._is_unpublished, self._first_old = queued.time, True, None
        return True

    def _drop_oldest(self, cause: str, reason: object) -> None:
        self.inputs[self.queue.pop().source].drop(cause, reason)

    def _drop_from_the_past(self, now: Instant) -> None:
        queued = self.queue.oldest
        self._drop_oldest("too old", f"it is {self._time - queued.time:.2f} s behind the filter")
        first = self._first_old = self._first_old or queued
        # A bag that loops without /clock, or a computer whose clock was set back.
        if queued.time > first.time and now.wall - first.arrived.wall > _REWIND_AFTER:
            self.poses.clear()
            self._consumer.reset("the scans' stamps jumped back")
