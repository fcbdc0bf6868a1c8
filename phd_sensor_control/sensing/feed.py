"""Hands a tracker every sensor's scans, each with its pose, for the filter node and for bags.

Each robot's scans come in time order. No robot waits for another, so across robots, and from a
topic that is slower than `ros.reorder_window`, a scan may come up to MAX_LATE seconds late.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from ..models.geometry import Pose
from ..models.scan import Scan
from ..settings.inputs import InputSettings
from .coverage import Coverage
from .frames import Placement, PoseUnknown
from .lidar import Track
from .messages import seconds
from .ordering import MAX_LATE, Instant, Queued, ScanQueue, TeamClocks
from .poses import PoseBuffer
from .rigid import Transform
from .source import Source
from .walls import LatestMap

MAX_QUEUED = 1000
_MAX_LEAP = 60.0  # s by which a stamp may lead both the clock and the scan before it
_REWIND_AFTER = 3.0  # s of nothing but scans from the past, after which time has gone back
_CLOCK_WAIT = 0.25  # s in which /clock may catch up with a scan that overtook it


class Consumer(Protocol):
    def fuse(self, scan: Scan, stamp: Any | None) -> None:
        """Take in one scan, or raise ScanError. `stamp` is its message's, if that had one."""

    def publish(self) -> None:
        """All of one robot's scans of one stamp have been fused."""

    def reset(self, cause: str) -> None:
        """Time has gone back."""


class ScanFeed:
    def __init__(
        self,
        settings: InputSettings,
        sources: Sequence[Source],
        poses: PoseBuffer,
        walls: LatestMap,
        consumer: Consumer,
        clock: Callable[[], Instant],
    ) -> None:
        self.sources, self.poses, self._map = sources, poses, walls
        self._limits, self._consumer, self._clock = settings, consumer, clock
        self._robots = range(1 + max(source.robot for source in sources))
        self.clear()

    def __len__(self) -> int:
        """The number of scans that wait."""
        return sum(map(len, self._queues))

    def clear(self) -> None:
        self._time = -math.inf
        self._last_stamps = [math.inf for _ in self._robots]
        self._first_old: Queued | None = None
        self._unpublished: set[int] = set()
        self._clocks = TeamClocks(len(self._robots))
        self._queues = [
            ScanQueue(
                (index for index, source in enumerate(self.sources) if source.robot == robot),
                self._limits.reorder_window,
            )
            for robot in self._robots
        ]
        for source in self.sources:
            source.reset(self._clock())

    def receive(self, index: int, message: Any, may_overtake_clock: bool = False) -> None:
        """Queue a message of `sources[index]`. Under simulated time it may overtake /clock."""
        source, now = self.sources[index], self._clock()
        stamp = source.stamp(message)
        time = now.ros if stamp is None else seconds(stamp)
        if not source.is_new(message, time, now):
            return
        if time <= 0:
            source.drop("malformed", "its header has no stamp")
            return
        leap = time - max(self._last_stamps[source.robot], now.ros)
        self._last_stamps[source.robot] = time
        if leap > _MAX_LEAP + 3 * source.rhythm.period:
            source.drop("malformed", f"it is stamped {leap:.0f} s in the future")
            return
        self._clocks.hear(source.robot, time - now.ros)
        arrived = now._replace(ros=max(now.ros, time)) if may_overtake_clock else now
        queue = self._queues[source.robot]
        queue.push(Queued(time, index, message, arrived))
        if len(queue) > MAX_QUEUED:
            self._drop_oldest(queue, "overload", f"more than {MAX_QUEUED} were queued")

    def work(self, has_unread: bool = False) -> bool:
        """Use or drop the oldest scans of one stamp and robot. False if all scans must wait.

        While messages are still unread, a missing pose may be among them.
        """
        waiting = sorted((queue.oldest, robot) for robot, queue in enumerate(self._queues) if queue)
        return any(self._settle_stamp(robot, has_unread) for _, robot in waiting)

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        """The filter's tracks after one of this feed's scans."""
        for source in self.sources:
            source.decoder.feed_back(scan, tracks)

    def _settle_stamp(self, robot: int, has_unread: bool) -> bool:
        time = self._queues[robot].oldest.time
        while (queue := self._queues[robot]) and queue.oldest.time == time:
            if not self._settle_oldest(queue, has_unread):
                return False
        if robot in self._unpublished:
            self._unpublished.remove(robot)
            self._consumer.publish()
        return True

    def _settle_oldest(self, queue: ScanQueue, has_unread: bool) -> bool:
        """Use or drop the oldest scan. False if it must wait."""
        queued, limits, now = queue.oldest, self._limits, self._clock()
        source, waited = self.sources[queued.source], now.since(queued.arrived)
        ahead, behind = queued.time - now.ros, queued.arrived.ros - queued.time
        if fault := self._clocks.fault(source.robot, ahead if ahead > 0 else -max(behind, 0.0)):
            if ahead > 0 and now.wall - queued.arrived.wall < _CLOCK_WAIT:
                return False
            self._drop_oldest(queue, "wrong clock", fault)
            return True
        # A radio's topic may have many publishers, whose messages overtake each other.
        if queued.time < max(0.0 if source.is_radio else source.last_used, self._time - MAX_LATE):
            self._drop_from_the_past(queue, now)
            return True
        # Scans of one stamp stand or fall together, or the last units of a ring would starve.
        if waited > limits.max_latency and len(queue) > 1 and source.robot not in self._unpublished:
            self._drop_oldest(
                queue, "overload", "the filter cannot keep up; lower its particle counts"
            )
            return True
        try:
            if self._map.is_awaited:
                raise PoseUnknown(
                    self._map.refusal or "there is no map, and ros.require_map is set"
                )
            frame = source.frame(queued.message)
            placement = None
            if not self._is_from_anchors(source, frame):
                placement = self.poses.sensor(source.robot, frame, source.mount, queued.time)
        except PoseUnknown as error:
            gives_up = waited >= (limits.max_latency if has_unread else limits.pose_wait)
            if gives_up:
                reasons = dict.fromkeys([str(error), self.poses.refusal(source.robot)])
                self._drop_oldest(queue, "no pose", "; ".join(filter(None, reasons)))
            return gives_up
        if not queue.is_due(now):
            return False
        message, stamp = queue.pop().message, source.stamp(queued.message)
        try:
            if placement:
                self._fuse(source, self._read_on_robot(source, message, frame, placement), stamp)
            else:
                self._fuse_anchors(source, message, queued.time, stamp)
        except ValueError as error:
            source.drop("malformed", error)
        return True

    def _is_from_anchors(self, source: Source, frame: str) -> bool:
        may_be = source.is_radio and source.mount is None
        return bool(source.settings.anchors) or (
            may_be and self.poses.is_static_anchor(source.robot, frame)
        )

    def _read_on_robot(
        self, source: Source, message: Any, frame: str, placement: Placement
    ) -> Scan | None:
        found = self.poses.mount(source.robot, frame) if source.mount is None and frame else None
        unit = source.unit
        if source.is_radio and source.mount is None:
            # An antenna is a frame in tf, whichever topics it is heard on.
            unit = source.units.number(frame * self.poses.is_in_tf(source.robot, frame), unit)
        if found:
            source.units.mounts[unit] = found
        mount = source.mount or found or Pose(0.0, 0.0)
        pose_at = partial(self._earlier_pose, source, frame, placement.time)
        scan = source.decoder.read(message, placement, self._map.walls, mount, pose_at)
        if coverage := source.decoder.coverage:
            self._on_coverage(source.robot, coverage)
        if source.decoder.detector:
            self._on_sweep(source, message, scan)
        if scan is None:
            return None
        others = (self.poses.lately(r, scan.time) for r in self._robots if r != source.robot)
        scan = scan.among([pose for pose in others if pose], source.decoder.body_radius)
        return replace(scan, unit=unit)

    def _fuse_anchors(self, source: Source, message: Any, time: float, stamp: Any | None) -> None:
        """A scan for each. None waits for tf, or one missing anchor would delay all the others."""
        units, parts = source.units, source.by_anchor(message)
        if not parts:
            self._fuse(source, None, stamp)
        for name, part in parts.items():
            anchor = units.anchor(name)
            if not (units.is_listed(name) or self.poses.is_static_anchor(source.robot, name)):
                source.drop("unknown anchor", units.note_unknown(name))
                continue
            try:
                place = Transform(*anchor.place)
                if not anchor.place:
                    place, _ = self.poses.anchor(source.robot, anchor.frame)
            except PoseUnknown as error:
                source.drop("no pose", error)
                continue
            units.places[anchor.id], unit = place[:2], units.number(anchor, source.unit)
            scan = source.decoder.read(part, Placement.of(time, place), self._map.walls)
            self._fuse(source, scan and replace(scan, unit=unit, anchor=anchor.id), stamp)

    def _fuse(self, source: Source, scan: Scan | None, stamp: Any | None) -> None:
        if scan is None:
            source.counts["without a reading"] += 1
            return
        self._consumer.fuse(scan, stamp)
        source.counts["used"] += 1
        if not scan.anchor:
            source.last_used = max(source.last_used, scan.time)
        self._time, self._first_old = max(self._time, scan.time), None
        self._unpublished.add(source.robot)

    def _on_coverage(self, robot: int, coverage: Coverage) -> None:
        """For a feed that a robot drives by. It is called before the scan is fused."""

    def _on_sweep(self, source: Source, message: Any, scan: Scan | None) -> None:
        """For a feed that passes a lidar's messages on. `scan` is what was found in this one."""

    def _earlier_pose(self, source: Source, frame: str, latest: float, time: float) -> Pose | None:
        """Whether a later one has arrived yet is chance, which must not change the tracks."""
        if not time <= latest:
            return None
        try:
            return self.poses.sensor(source.robot, frame, source.mount, time).pose
        except PoseUnknown:
            return None

    def _drop_oldest(self, queue: ScanQueue, cause: str, reason: object) -> None:
        self.sources[queue.pop().source].drop(cause, reason)

    def _drop_from_the_past(self, queue: ScanQueue, now: Instant) -> None:
        queued = queue.oldest
        age = self._time - queued.time
        self._drop_oldest(queue, "too old", f"it is {age:.2f} s behind the filter")
        first = self._first_old = self._first_old or queued
        # A bag that loops without /clock, or a computer whose clock was set back.
        if queued.time > first.time and now.wall - first.arrived.wall > _REWIND_AFTER:
            self._consumer.reset("the scans' stamps jumped back")
