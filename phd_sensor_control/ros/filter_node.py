"""Fuses every sensor's scans into tracks and the intensity."""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from phd_sensor_control.msg import (
    FusedScan,
    Intensity,
    Reasons,
    SensorMounts,
    Tracks,
    TrackTags,
)

from ..config import Config
from ..filters.belief import Belief
from ..filters.tracker import Tracker
from ..models.scan import Scan
from ..randomness import stream
from . import conversions, topics
from .companions import CompanionOutput, by_key, to_track_tags
from .diagnostics import ERROR, OK, WARN, Diagnostics, Status
from .map_input import MapInput
from .node import ConfiguredNode
from .scan_feed import LiveFeed
from .standard_tracks import StandardTracks
from .team import FilterTeam
from .tuning import AREA
from .view.anchors import draw_anchors

_GRID_PERIOD = 0.2  # s; the undetected grid is for people to look at
_OWN_SCAN_WAIT = 0.5  # s


class FilterNode(ConfiguredNode):
    tunable = (*AREA, "filter.threshold")

    def __init__(self) -> None:
        super().__init__("phd_filter")
        self._map = MapInput(self, lambda walls: self._tracker.set_map(walls))
        # It subscribes to the sensors, and calls this node's `fuse`, `publish` and `reset`.
        self._feed = LiveFeed(self, self._map, self)
        self._team = None
        if self.config.team.has_peers:
            self._team = FilterTeam(self, self._feed.poses, self._on_peer_scans)
        self._start_afresh()

        self._intensity = self.create_publisher(Intensity, topics.INTENSITY, topics.LATCHED)
        self._companions = CompanionOutput(self)
        self._tracks = self.create_publisher(Tracks, topics.TRACKS, topics.RELIABLE)
        self._undetected = self.create_publisher(OccupancyGrid, topics.UNDETECTED, topics.LATCHED)
        self._fused = self.create_publisher(FusedScan, topics.FUSED_SCAN, topics.FUSED)
        self._tags = self.create_publisher(TrackTags, topics.TRACK_TAGS, topics.RELIABLE)
        self._obstacles = [
            self.create_publisher(
                PointCloud2, topics.robot_name(self.config, robot, topics.OBSTACLES), topics.FUSED
            )
            for robot in range(self.config.robot.count)
        ]
        self._background = self.create_publisher(PointCloud2, topics.BACKGROUND, topics.RELIABLE)
        self.create_wall_timer(1.0, self._publish_background)
        # Only this node knows which frames in tf are anchors, so the marker node cannot draw them.
        self._anchors = self.create_publisher(MarkerArray, topics.ANCHORS, topics.LATEST)
        self.create_wall_timer(1.0, self._publish_anchors)
        self._next_grid = 0.0
        self._followed: dict[int, int | None] = {}
        for robot in range(self.config.robot.count):
            reasons = topics.robot_name(self.config, robot, topics.REASONS)
            self.create_subscription(Reasons, reasons, partial(self._keep, robot), topics.LATEST)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.on_clock_rewind(lambda: self.reset("the clock jumped back"))
        self._standard = StandardTracks(self)
        Diagnostics(self, self._statuses)
        self.allow_tuning()

    def retune(self, config: Config) -> None:
        super().retune(config)
        self._tracker.retune(config)

    def fuse(self, scan: Scan, stamp: Any | None) -> None:
        stamp = stamp or conversions.to_stamp(scan.time)
        header = Header(stamp=stamp, frame_id=self.config.ros.map_frame)
        if scan.obstacles is not None and self._obstacles[scan.robot].get_subscription_count():
            self._obstacles[scan.robot].publish(conversions.to_points(scan.obstacles, header))
        tracker = self._peer or self._tracker
        tracker.process(scan)
        self._feed.feed_back(scan, tracker.estimates)
        self._fused_at = self.now()
        if self._tracker.time == scan.time:  # A late scan does not set the tracks' stamp back.
            self._header = header
        if self._fused.get_subscription_count():
            self._fused.publish(conversions.to_fused_scan(scan, header))

    def publish(self) -> None:
        tracker = self._peer or self._tracker
        is_due = (self._tracker.time or 0.0) >= self._next_intensity
        # Drawing its particles costs a third of a scan, and only `cphd` has counts for `tracks`.
        belief = tracker.belief() if is_due or self.config.filter.type == "cphd" else None
        if belief and is_due:
            self._publish_intensity(belief)
        if any(estimate.tag for estimate in tracker.estimates):
            self._tags.publish(to_track_tags(tracker.estimates, self._header))
        self._tracks.publish(
            Tracks(
                header=self._header,
                tracks=[conversions.to_track(estimate) for estimate in tracker.estimates],
                expected_count=float(self._tracker.expected_count),
                count_distribution=conversions.to_floats(
                    belief.count_distribution if belief else ()
                ),
            )
        )
        self._standard.publish(tracker.estimates, self._followed, self._header)
        if self._tracker.undetected and time.monotonic() >= self._next_grid:
            self._next_grid = time.monotonic() + _GRID_PERIOD
            grid = conversions.to_undetected_grid(self._tracker.undetected.grid(), self._header)
            self._undetected.publish(grid)

    def reset(self, cause: str) -> None:
        self.get_logger().info(f"Forgetting all targets: {cause}.")
        self._feed.clear()
        self._start_afresh()
        self._tracks.publish(Tracks(header=self._header))
        self._standard.publish((), {}, self._header)

    def _start_afresh(self) -> None:
        self._tracker = Tracker(self.config, stream(self.config.seed, "filter"), self._map.walls)
        self._peer = self._team.join(self._tracker) if self._team else None
        self._fused_at = -math.inf
        self._epoch = secrets.randbits(63)
        self._next_intensity = -math.inf
        self._header = conversions.to_header(self.now(), self.config.ros.map_frame)

    def _keep(self, robot: int, reasons: Reasons) -> None:
        self._followed[robot] = reasons.followed if reasons.is_following else None
        (self._peer or self._tracker).keep(self._followed.values())

    def _on_peer_scans(self) -> None:
        self._header = conversions.to_header(self._tracker.time or 0.0, self.config.ros.map_frame)
        # Otherwise they go out with the robot's own next scan.
        if self.now() > self._fused_at + _OWN_SCAN_WAIT:
            self.publish()

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.reset("reset was called")
        response.success, response.message = True, "All targets are forgotten."
        return response

    def _publish_background(self) -> None:
        detectors = [d.detector for s in self._feed.sources for d in s.decoders if d.detector]
        if detectors and self._background.get_subscription_count():
            points = np.hstack([detector.background() for detector in detectors])
            self._background.publish(conversions.to_points(points, self._header))

    def _publish_anchors(self) -> None:
        if self._anchors.get_subscription_count():
            every = dict.fromkeys(source.units for source in self._feed.sources)
            places = [item for units in every for item in units.places.items()]
            self._anchors.publish(draw_anchors(self.config, places))

    def _publish_intensity(self, belief: Belief) -> None:
        robots, sources = self.config.robot.count, self._feed.sources
        if len(sources) > robots or any(
            len(source.units.mounts) > 1 or len(source.units) > 1 for source in sources
        ):
            # A ring of sonars fires one by one, and the planner need not hear of each.
            self._next_intensity = belief.time + self.config.scan_period / (2 * robots)
        message = conversions.to_intensity(belief, self._header)
        message.epoch = self._epoch
        message.last_scans = [conversions.to_stamp(self._last_scan(r)) for r in range(robots)]
        # The planner sees no scans, so it cannot know which frames to look up.
        for name in self.config.sensors:
            own = [source for source in sources if source.name == name]
            found = {unit: mount for source in own for unit, mount in source.units.mounts.items()}
            poses = [found[unit] for unit in sorted(found)]
            # No mounts say that a radio is all anchors. A planner needs some sensor, though.
            is_fixed = all(source.units.places and not source.last_used for source in own)
            if poses or (is_fixed and len(self.config.sensors) > 1):
                message.mounts.append(SensorMounts(sensor=name, poses=conversions.to_floats(poses)))
        self._companions.publish(belief, self._header)
        self._intensity.publish(message)

    def _last_scan(self, robot: int) -> float:
        """When the quietest of a robot's sensors last showed that it works."""
        own = [source for source in self._feed.sources if source.robot == robot]
        decoders, must_see = [d for s in own for d in s.decoders], not self.config.ros.area_is_clear
        if any(d.contradicts_poses or (d.is_unproven and must_see) for d in decoders):
            return 0.0
        # A radio is silent when its tags are far off, so it counts only where it is alone.
        regular = [source.last_used for source in own if source.settings.returns != "one"]
        return min(regular) if regular else max((s.last_used for s in own), default=0.0)

    def _statuses(self) -> Iterator[Status]:
        yield from self._feed.statuses()
        yield self._map.status()
        if self._team:
            yield self._team.status()
        misfits, found = self._tracker.misfits(), by_key(self._tracker.learned())
        settings = {key: f"{value:.4g}" for key, value in found.items()}
        yield Status("model", WARN if misfits else OK, " ".join(misfits) or "no misfit", settings)
        poses = self._feed.poses.drops
        cycles = self._feed.cycle_times or [0.0]
        values = {
            "median cycle time (ms)": f"{1000 * median(cycles):.2f}",
            "longest cycle time (ms)": f"{1000 * max(cycles):.2f}",
            "queued scans": len(self._feed),
            "expected targets": f"{self._tracker.expected_count:.2f}",
            "detections outside the sensor's span": self._tracker.ignored_detections,
            "malformed poses": sum(drops.counts["malformed"] for drops in poses),
        }
        if self.uses_sim_time and not self.now():
            yield Status("filter", ERROR, "use_sim_time is set, but /clock is silent", values)
        elif refusals := [drops.recent for drops in poses if drops.recent]:
            yield Status("filter", WARN, refusals[0], values)
        else:
            yield Status(
                "filter", OK, "no scan yet" if self._tracker.time is None else "tracking", values
            )
