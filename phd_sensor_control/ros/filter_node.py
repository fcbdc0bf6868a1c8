"""Fuses every sensor's scans into tracks and the intensity."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from phd_sensor_control.msg import FusedScan, Intensity, SensorMounts, Tracks

from ..filters.belief import Belief
from ..filters.tracker import Tracker
from ..models.geometry import Pose
from ..randomness import stream
from . import conversions, topics
from .diagnostics import ERROR, OK, Diagnostics, Status
from .map_input import MapInput
from .node import ConfiguredNode
from .scan_feed import ScanFeed
from .sensor_input import SensorInput
from .transforms import Placement

_GRID_PERIOD = 0.2  # s; the undetected grid is for people to look at


class FilterNode(ConfiguredNode):
    def __init__(self) -> None:
        super().__init__("phd_filter")
        self._map = MapInput(self, lambda walls: self._tracker.set_map(walls))
        self._feed = ScanFeed(self, self._map, self)
        self._mounts: dict[str, dict[int, Pose]] = {name: {} for name in self.config.sensors}
        self._start_afresh()

        self._intensity = self.create_publisher(Intensity, topics.INTENSITY, topics.LATCHED)
        self._tracks = self.create_publisher(Tracks, topics.TRACKS, topics.RELIABLE)
        self._undetected = self.create_publisher(OccupancyGrid, topics.UNDETECTED, topics.LATCHED)
        self._fused = self.create_publisher(FusedScan, topics.FUSED_SCAN, topics.FUSED)
        self._next_grid = 0.0
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.on_clock_rewind(lambda: self.reset("the clock jumped back"))
        Diagnostics(self, self._statuses)

    def fuse(self, source: SensorInput, message: Any, placement: Placement) -> bool:
        stamp = message.header.stamp
        try:
            scan = source.read(message, conversions.from_stamp(stamp), placement, self._map.walls)
            if scan is None:
                source.counts["without a reading"] += 1
                return False
            self._tracker.process(scan)
        except ValueError as error:
            source.drop("malformed", error)
            return False
        source.counts["used"] += 1
        source.last_used = scan.time
        self._header = Header(stamp=stamp, frame_id=self.config.ros.map_frame)
        if self._fused.get_subscription_count():
            fused = conversions.to_fused_scan(scan, self._header)
            fused.robot, fused.unit = source.robot, source.unit
            self._fused.publish(fused)
        self._find_mount(source, source.frame(message))
        return True

    def publish(self) -> None:
        belief = self._tracker.belief()
        if belief.time >= self._next_intensity:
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
            self._next_grid = time.monotonic() + _GRID_PERIOD
            grid = conversions.to_undetected_grid(belief.undetected, self._header)
            self._undetected.publish(grid)

    def reset(self, cause: str) -> None:
        self.get_logger().info(f"Forgetting all targets: {cause}.")
        self._feed.clear()
        self._start_afresh()
        self._tracks.publish(Tracks(header=self._header))

    def _start_afresh(self) -> None:
        self._tracker = Tracker(self.config, stream(self.config.seed, "filter"), self._map.walls)
        self._epoch = secrets.randbits(63)
        self._next_intensity = -math.inf
        self._header = conversions.to_header(self.now(), self.config.ros.map_frame)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.reset("reset was called")
        response.success, response.message = True, "All targets are forgotten."
        return response

    def _find_mount(self, source: SensorInput, frame: str) -> None:
        """The planner sees no scans, so it cannot know which frames to look up."""
        found = self._mounts[source.name]
        if source.mount or source.unit in found:
            return
        if mount := self._feed.poses.mount(source.robot, frame):
            found[source.unit] = mount

    def _publish_intensity(self, belief: Belief) -> None:
        robots = self.config.robot.count
        if len(self._feed.inputs) > robots:
            # A ring of sonars fires one by one, and the planner need not hear of each.
            self._next_intensity = belief.time + self.config.scan_period / (2 * robots)
        message = conversions.to_intensity(belief, self._header)
        message.epoch = self._epoch
        message.last_scans = [conversions.to_stamp(self._last_scan(r)) for r in range(robots)]
        for name, found in self._mounts.items():
            if poses := [found[unit] for unit in sorted(found)]:
                message.mounts.append(SensorMounts(sensor=name, poses=conversions.to_floats(poses)))
        self._intensity.publish(message)

    def _last_scan(self, robot: int) -> float:
        """A radio is silent when its tags are far off, so it counts only where it is alone."""
        own = [source for source in self._feed.inputs if source.robot == robot]
        regular = [source.last_used for source in own if source.settings.returns != "one"]
        return min(regular) if regular else max(source.last_used for source in own)

    def _statuses(self) -> Iterator[Status]:
        yield from (source.status() for source in self._feed.inputs)
        yield self._map.status()
        cycles = self._feed.cycle_times or [0.0]
        values = {
            "median cycle time (ms)": f"{1000 * median(cycles):.2f}",
            "longest cycle time (ms)": f"{1000 * max(cycles):.2f}",
            "queued scans": len(self._feed.queue),
            "expected targets": f"{self._tracker.expected_count:.2f}",
            "detections outside the sensor's span": self._tracker.ignored_detections,
            "malformed poses": self._feed.poses.malformed,
        }
        if self.uses_sim_time and not self.now():
            yield Status("filter", ERROR, "use_sim_time is set, but /clock is silent", values)
        else:
            yield Status(
                "filter", OK, "no scan yet" if self._tracker.time is None else "tracking", values
            )
