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
from .decoders import Decoder, Scene
from .frames import Placement, PoseUnknown
from .lidar import Track
from .messages import own_frame
from .ordering import MAX_LATE, Instant, Queued, ScanQueue, TeamClocks
from .poses import PoseBuffer
from .rigid import Transform
from .source import Source
from .walls import LatestMap

MAX_QUEUED = 1000
_MAX_LEAP = 60.0  # s by which a stamp may lead both the clock and the scan before it
_REWIND_AFTER = 3.0  # s of nothing but scans from the past, after which time has gone back
_CLOCK_WAIT = 0.25  # s in which /clock may catch up with a scan that overtook it
_OFF_THE_CLOCK = 0.2  # s; messages seldom take as long to arrive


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
        try:
            source.decoder.check_size(message)
        except ValueError as error:
            self.refuse(index, error)
            return
        time = source.time(message, now.ros)
        if not source.is_new(message, time, now):
            return
        if time <= 0:
            source.drop("malformed", f"its header has no stamp; {_use_arrival(source)}")
            return
        # The first stamp passes, and so does a second one that confirms a leap.
        leap = time - max(self._last_stamps[source.robot], now.ros)
        self._last_stamps[source.robot] = time
        if leap > _MAX_LEAP + 3 * source.rhythm.period:
            reason = f"it is stamped {leap:.0f} s in the future; if all are, {_use_arrival(source)}"
            source.drop("malformed", reason)
            return
        self._clocks.hear(source.robot, time - now.ros)
        arrived = now._replace(ros=max(now.ros, time)) if may_overtake_clock else now
        queue = self._queues[source.robot]
        queue.push(Queued(time, index, message, arrived))
        if len(queue) > MAX_QUEUED:
            self._drop_oldest(queue, "overload", f"more than {MAX_QUEUED} were queued")

    def refuse(self, index: int, reason: object) -> None:
        """Count a message of `sources[index]` that is not even queued."""
        self.sources[index].count_in(self._clock())
        self.sources[index].drop("malformed", reason)

    def work(self) -> bool:
        """Use or drop the oldest scans of one stamp and robot. False if all scans must wait."""
        waiting = sorted((queue.oldest, robot) for robot, queue in enumerate(self._queues) if queue)
        return any(self._settle_stamp(robot) for _, robot in waiting)

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        """The filter's tracks after one of this feed's scans."""
        for source in self.sources:
            for decoder in source.decoders:
                decoder.feed_back(scan, tracks)

    def _settle_stamp(self, robot: int) -> bool:
        time = self._queues[robot].oldest.time
        while (queue := self._queues[robot]) and queue.oldest.time == time:
            if not self._settle_oldest(queue):
                return False
        if robot in self._unpublished:
            self._unpublished.remove(robot)
            self._consumer.publish()
        return True

    def _settle_oldest(self, queue: ScanQueue) -> bool:
        """Use or drop the oldest scan. False if it must wait."""
        queued, limits, now = queue.oldest, self._limits, self._clock()
        source, waited = self.sources[queued.source], now.since(queued.arrived)
        ahead, behind = queued.time - now.ros, queued.arrived.ros - queued.time
        if fault := self._clocks.fault(source.robot, ahead if ahead > 0 else -max(behind, 0.0)):
            if ahead > 0 and now.wall - queued.arrived.wall < _CLOCK_WAIT:
                return False
            self._drop_oldest(queue, "wrong clock", fault)
            return True
        frame = source.frame(queued.message)
        if queued.time < max(source.latest(frame), self._time - MAX_LATE):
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
            is_fixed = self._is_from_anchors(source, frame)
            scene = None if is_fixed else self._scene(source, frame, queued)
        except PoseUnknown as error:
            gives_up = waited >= limits.pose_wait
            if gives_up:
                causes = str(error), self.poses.refusal(source.robot), self._clock_fault(queued)
                self._drop_oldest(queue, "no pose", "; ".join(filter(None, dict.fromkeys(causes))))
            return gives_up
        if not queue.is_due(now):
            return False
        message, stamp = queue.pop().message, source.stamp(queued.message)
        try:
            if scene:
                self._fuse_on_robot(source, message, frame, scene, stamp)
            else:
                self._fuse_anchors(source, message, queued.time, stamp)
        except ValueError as error:
            source.drop("malformed", error)
        return True

    def _scene(self, source: Source, frame: str, queued: Queued) -> Scene:
        """Raises PoseUnknown."""
        poses, robot, time = self.poses, source.robot, queued.time
        shift, of_points, floor = source.pose_shift(frame), None, 0.0
        if source.settings.reads_points:
            # A detector may give its points in a frame that says nothing of where it is itself.
            of_points = poses.off_board(robot, own_frame(queued.message), time)
            if poses.has_robot(robot):
                floor = poses.robot(robot, time).height
                frame = "" if of_points and frame == own_frame(queued.message) else frame
        placement = poses.sensor(robot, frame, source.mount, time + shift)._replace(time=time)
        found = poses.mount(robot, frame) if source.mount is None and frame else None
        pose_at = partial(self._earlier_pose, source, frame, time, shift)
        mount = source.mount or found or Pose(0.0, 0.0)
        has_poses = bool(source.decoder.detector) and poses.lead(robot, frame) is not None
        has_poses &= frame != self._limits.map_frame
        return Scene(placement, self._map.walls, mount, pose_at, of_points, floor, has_poses)

    def _clock_fault(self, queued: Queued) -> str:
        """Whose stamps are off our clock, where that may be why a scan has no pose."""
        source, lead = self.sources[queued.source], queued.time - queued.arrived.ros
        of_poses = self.poses.lead(source.robot, source.frame(queued.message))
        if of_poses is None or abs(lead - of_poses) < self._limits.pose_wait:
            return ""
        cures = []
        # A scan that is a little behind lacks a pose only if it is older than the first one.
        if not -MAX_LATE < lead <= _OFF_THE_CLOCK:
            cures.append(f"its stamps are {lead:+.1f} s off this clock, so {_use_arrival(source)}")
        if abs(of_poses) > _OFF_THE_CLOCK:
            cures.append(
                f"the poses' stamps are {of_poses:+.1f} s off this clock, so synchronise the "
                "computers' clocks or set ros.pose_stamps: arrival"
            )
        return "; ".join(cures)

    def _is_from_anchors(self, source: Source, frame: str) -> bool:
        may_be = source.is_radio and source.mount is None
        return bool(source.settings.anchors) or (
            may_be and self.poses.is_static_anchor(source.robot, frame)
        )

    def _fuse_on_robot(
        self, source: Source, message: Any, frame: str, scene: Scene, stamp: Any | None
    ) -> None:
        time, is_in_tf = scene.placement.time, self.poses.is_in_tf(source.robot, frame)
        decoder = source.decoder_for(frame, is_in_tf, time)
        unit = decoder.unit.number
        if source.is_radio and source.mount is None:
            # An antenna is a frame in tf, whichever topics it is heard on.
            unit = source.units.number(frame if is_in_tf else "", unit)
        if is_in_tf and source.mount is None and frame != self._limits.map_frame:
            source.units.mounts[unit] = scene.mount
        scan = decoder.read(message, scene._replace(antenna=unit))
        if decoder.coverage:
            self._on_coverage(source.robot, decoder.coverage)
        if decoder.detector:
            self._on_sweep(source, decoder, message, scan)
        if scan:
            others = (self.poses.lately(r, time) for r in self._robots if r != source.robot)
            scan = replace(scan.among([p for p in others if p], decoder.body_radius), unit=unit)
        self._fuse(source, scan, stamp)
        if scan:
            source.note_use(decoder, time)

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
            scan = source.decoder.read(
                part, Scene(Placement.of(time, place), self._map.walls, antenna=unit)
            )
            self._fuse(source, scan and replace(scan, unit=unit, anchor=anchor.id), stamp)

    def _fuse(self, source: Source, scan: Scan | None, stamp: Any | None) -> None:
        if scan is None:
            source.counts["without a reading"] += 1
            return
        self._consumer.fuse(scan, stamp)
        source.counts["used"] += 1
        self._time, self._first_old = max(self._time, scan.time), None
        self._unpublished.add(source.robot)

    def _on_coverage(self, robot: int, coverage: Coverage) -> None:
        """For a feed that a robot drives by. It is called before the scan is fused."""

    def _on_sweep(self, source: Source, decoder: Decoder, message: Any, scan: Scan | None) -> None:
        """For a feed that passes a lidar's messages on. `scan` is what was found in this one."""

    def _earlier_pose(
        self, source: Source, frame: str, latest: float, shift: float, time: float
    ) -> Pose | None:
        """Whether a later one has arrived yet is chance, which must not change the tracks."""
        if not time <= latest:
            return None
        try:
            return self.poses.sensor(source.robot, frame, source.mount, time + shift).pose
        except PoseUnknown:
            return None

    def _drop_oldest(self, queue: ScanQueue, cause: str, reason: object) -> None:
        self.sources[queue.pop().source].drop(cause, reason)

    def _drop_from_the_past(self, queue: ScanQueue, now: Instant) -> None:
        queued = queue.oldest
        age = self._time - queued.time
        advice = f"; if it has a clock of its own, {_use_arrival(self.sources[queued.source])}"
        reason = f"it is {age:.2f} s behind the filter" + advice * (age > 2 * MAX_LATE)
        self._drop_oldest(queue, "too old", reason)
        first = self._first_old = self._first_old or queued
        # A bag that loops without /clock, or a computer whose clock was set back.
        if queued.time > first.time and now.wall - first.arrived.wall > _REWIND_AFTER:
            self._consumer.reset("the scans' stamps jumped back")


def _use_arrival(source: Source) -> str:
    return f"set sensors.{source.name}.stamps: arrival"
