"""Fuses every sensor's scans, in time order, into tracks and the intensity."""

from __future__ import annotations

import math
import secrets
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from phd_sensor_control.msg import FusedScan, Intensity, SensorMounts, Tracks

from ..filters.belief import Belief
from ..filters.tracker import Tracker
from ..models.geometry import Pose
from ..models.occupancy import OccupancyMap
from ..randomness import stream
from . import conversions, topics
from .diagnostics import ERROR, OK, Diagnostics, Status
from .map_input import MapInput
from .node import ConfiguredNode
from .poses import Poses
from .scan_queue import Instant, Queued, ScanQueue
from .sensor_input import SensorInput, sensor_inputs
from .transforms import Placement, PoseUnknown

MAX_QUEUED = 1000
_MAX_DRAIN = 0.05  # s spent taking messages in before the next scan is filtered regardless
_MAX_LEAP = 60.0  # s by which a stamp may lead both the clock and the scan before it
_REWIND_AFTER = 3.0  # s of nothing but scans from the past, after which time has gone back


class FilterNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("phd_filter")
        self._inputs = sensor_inputs(self)
        self._queue = ScanQueue(self._peers(), self.config.ros.reorder_window)
        self._poses = Poses(self, self._wake)
        self._map = MapInput(self, self._set_map)
        self._mounts: dict[str, dict[int, Pose]] = {name: {} for name in self.config.sensors}
        self._cycles: deque[float] = deque(maxlen=100)
        self._start_afresh()

        self._intensity = self.create_publisher(Intensity, topics.INTENSITY, topics.LATCHED)
        self._tracks = self.create_publisher(Tracks, topics.TRACKS, topics.RELIABLE)
        self._undetected = self.create_publisher(OccupancyGrid, topics.UNDETECTED, topics.LATCHED)
        self._fused = self.create_publisher(FusedScan, topics.FUSED_SCAN, topics.FUSED)
        self._next_grid = 0.0

        self._has_news, self._drain_until = False, math.inf
        self._work_guard = self.create_guard_condition(self._drain_or_work)
        self._retry = self.create_wall_timer(0.02, self._work_guard.trigger)
        for index, source in enumerate(self._inputs):
            receive = partial(self._receive, index)
            self.create_subscription(source.kind, source.topic, receive, topics.SENSOR)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.on_clock_rewind(lambda: self._reset("the clock jumped back"))
        Diagnostics(self, self._statuses)

    def _peers(self) -> list[list[int]]:
        # In lockstep the other robots scan only after this scan has been planned for.
        in_turn = self.config.simulator.lockstep and self.uses_sim_time
        return [
            [i for i, peer in enumerate(self._inputs) if not in_turn or peer.robot == source.robot]
            for source in self._inputs
        ]

    def _start_afresh(self) -> None:
        self._tracker = Tracker(self.config, stream(self.config.seed, "filter"), self._map.walls)
        self._epoch = secrets.randbits(63)
        self._time = self._next_intensity = -math.inf
        self._header = conversions.to_header(self.now(), self.config.ros.map_frame)
        self._last_stamp = math.inf
        self._first_old: Queued | None = None
        self._is_unpublished = False
        self._queue.clear()
        for source in self._inputs:
            source.reset()

    def _reset(self, cause: str) -> None:
        self.get_logger().info(f"Forgetting all targets: {cause}.")
        self._start_afresh()
        self._tracks.publish(Tracks(header=self._header))

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._reset("reset was called")
        response.success, response.message = True, "All targets are forgotten."
        return response

    def _set_map(self, walls: OccupancyMap) -> None:
        self._tracker.set_map(walls)
        self._wake()

    def _receive(self, index: int, message: Any) -> None:
        source, stamp = self._inputs[index], conversions.from_stamp(message.header.stamp)
        if not source.is_new(message):
            return
        leap = stamp - max(self._last_stamp, self.now())
        self._last_stamp = stamp if stamp > 0 else self._last_stamp
        if stamp <= 0:
            source.drop("malformed", "its header has no stamp")
        elif leap > _MAX_LEAP + self.scan_timeout:
            source.drop("malformed", f"it is stamped {leap:.0f} s in the future")
        else:
            self._queue.push(Queued(stamp, index, message, self.arrival(stamp)))
            if len(self._queue) > MAX_QUEUED:
                self._drop_oldest("overload", f"more than {MAX_QUEUED} were queued")
            self._wake()

    def _wake(self) -> None:
        if self._queue and not self._has_news:
            self._has_news = True
            self._work_guard.trigger()

    def _drain_or_work(self) -> None:
        # The executor hands over one message per topic per turn. Taking turns until none is left
        # moves any backlog into our queue, where its age is known and what is dropped is counted.
        now = time.monotonic()
        self._drain_until = min(self._drain_until, now + _MAX_DRAIN)
        if self._has_news and now < self._drain_until:
            self._has_news = False
            self._work_guard.trigger()
            return
        self._drain_until = math.inf
        has_more = self._work() or self._has_news
        self._has_news = False
        if has_more:
            self._wake()
        if self._queue:
            self._retry.reset()
        else:
            self._retry.cancel()

    def _work(self) -> bool:
        """Filter the scans of the oldest stamp and publish the result. False if it must wait."""
        start = time.perf_counter()
        while self._queue and not (self._is_unpublished and self._queue.oldest.time > self._time):
            if not self._settle_oldest(self.instant()):
                return False
        if self._is_unpublished:
            self._publish()
            self._cycles.append(time.perf_counter() - start)
        return True

    def _settle_oldest(self, now: Instant) -> bool:
        """Use or drop the oldest scan. False if it must wait."""
        queued, limits = self._queue.oldest, self.config.ros
        source, waited = self._inputs[queued.source], now.since(queued.arrived)
        if queued.time < self._time:
            self._drop_from_the_past(now)
            return True
        try:
            if self._map.is_awaited:
                raise PoseUnknown(self._map.problem)
            frame, stamp = source.frame(queued.message), queued.message.header.stamp
            placement = self._poses.sensor(source.robot, frame, source.mount, stamp)
        except PoseUnknown as error:
            # While messages are still unread, the pose may be among them.
            gives_up = waited >= (limits.max_latency if self._has_news else limits.pose_wait)
            if gives_up:
                self._drop_oldest("no pose", error)
            return gives_up
        # Scans of one stamp stand or fall together, or the last units of a ring would starve.
        if waited > limits.max_latency and len(self._queue) > 1 and not self._is_unpublished:
            self._drop_oldest("overload", "the filter cannot keep up; lower its particle counts")
        elif self._queue.is_due(now):
            self._filter(source, self._queue.pop(), placement)
        else:
            return False
        return True

    def _drop_oldest(self, cause: str, reason: object) -> None:
        self._inputs[self._queue.pop().source].drop(cause, reason)

    def _drop_from_the_past(self, now: Instant) -> None:
        queued = self._queue.oldest
        self._drop_oldest("too old", f"it is {self._time - queued.time:.2f} s behind the filter")
        first = self._first_old = self._first_old or queued
        # A bag that loops without /clock, or a computer whose clock was set back.
        if queued.time > first.time and now.wall - first.arrived.wall > _REWIND_AFTER:
            self._poses.clear()
            self._reset("the scans' stamps jumped back")

    def _filter(self, source: SensorInput, queued: Queued, placement: Placement) -> None:
        try:
            scan = source.read(queued.message, queued.time, placement, self._map.walls)
            if scan is None:
                source.counts["without a reading"] += 1
                return
            self._tracker.process(scan)
        except ValueError as error:
            source.drop("malformed", error)
            return
        source.counts["used"] += 1
        source.last_used = self._time = queued.time
        self._header = Header(stamp=queued.message.header.stamp, frame_id=self._header.frame_id)
        self._is_unpublished, self._first_old = True, None
        if self._fused.get_subscription_count():
            fused = conversions.to_fused_scan(scan, self._header)
            fused.robot, fused.unit = source.robot, source.unit
            self._fused.publish(fused)
        found = self._mounts[source.name]
        if source.mount is None and source.unit not in found:
            mount = self._poses.mount(source.robot, source.frame(queued.message))
            found.update({source.unit: mount} if mount else {})

    def _publish(self) -> None:
        self._is_unpublished = False
        belief = self._tracker.belief()
        if self._time >= self._next_intensity:
            self._publish_intensity(belief)
        self._tracks.publish(
            Tracks(
                header=self._header,
                tracks=[conversions.to_track(estimate) for estimate in belief.estimates],
                expected_count=float(self._tracker.expected_count),
                count_distribution=conversions.to_floats(belief.count_distribution),
            )
        )
        if belief.undetected is not None and time.monotonic() >= self._next_grid:
            self._next_grid = time.monotonic() + 0.2
            grid = conversions.to_undetected_grid(belief.undetected, self._header)
            self._undetected.publish(grid)

    def _publish_intensity(self, belief: Belief) -> None:
        robots = self.config.robot.count
        if len(self._inputs) > robots:
            # A ring of sonars fires one by one, and the planner need not hear of each.
            self._next_intensity = self._time + self.config.scan_period / (2 * robots)
        message = conversions.to_intensity(belief, self._header)
        message.epoch = self._epoch
        message.last_scans = [conversions.to_stamp(self._last_scan(r)) for r in range(robots)]
        for name, found in self._mounts.items():
            if poses := [found[unit] for unit in sorted(found)]:
                message.mounts.append(SensorMounts(sensor=name, poses=conversions.to_floats(poses)))
        self._intensity.publish(message)

    def _last_scan(self, robot: int) -> float:
        """A radio is silent when its tags are far off, so it counts only where it is alone."""
        own = [source for source in self._inputs if source.robot == robot]
        regular = [source.last_used for source in own if source.settings.returns != "one"]
        return min(regular) if regular else max(source.last_used for source in own)

    def _statuses(self) -> Iterator[Status]:
        yield from (source.status() for source in self._inputs)
        yield self._map.status()
        cycles = self._cycles or [0.0]
        values = {
            "median cycle time (ms)": f"{1000 * median(cycles):.2f}",
            "longest cycle time (ms)": f"{1000 * max(cycles):.2f}",
            "queued scans": len(self._queue),
            "expected targets": f"{self._tracker.expected_count:.2f}",
            "detections outside the sensor's span": self._tracker.ignored_detections,
            "malformed poses": self._poses.malformed,
        }
        if self.uses_sim_time and not self.now():
            yield Status("filter", ERROR, "use_sim_time is set, but /clock is silent", values)
        else:
            yield Status("filter", OK, "tracking" if self._time > 0 else "no scan yet", values)
