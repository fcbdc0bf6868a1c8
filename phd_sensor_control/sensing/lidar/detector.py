"""The detector of one lidar."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.ndimage import maximum_filter1d

from ...models.area import Area
from ...models.geometry import Array, Pose
from ...models.occupancy import OccupancyMap
from ...models.scan import Horizon, Scan
from ...settings.declaration import build_named
from ...settings.lidar import LaserSettings
from ...settings.sensing import SensorSettings
from .background import Background
from .classifier import read_network
from .cues import Cues
from .objects import find_objects
from .odometry import LidarOdometry
from .people import PeopleFinder
from .plane import as_rows, place, seen_from
from .sweep import Beams, Sweep
from .timing import PoseAt, SweepTiming, Taken, velocity_during

_LONGEST_SWEEP = 0.5
"""Seconds. No lidar is slower."""
_LONGEST_SILENCE = 10.0
"""Seconds without a sweep after which the next cannot be joined to the last."""
_WIDEST_SPACING = 0.2
"""Metres between beams beyond which a person slips through most sweeps."""
_PEEK = 0.03
"""Radians. A person shows on one side or the other of a shadow this narrow."""


class Track(Protocol):
    @property
    def position(self) -> Array:
        """x and y in the map."""


class Detector(Protocol):
    """What `laser.detector: module:name` names. It is built as `LidarDetector` is."""

    def read(
        self,
        sweep: Sweep,
        time: float,
        pose: Pose,
        mount: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> Scan | None:
        """The detections in a sweep; None where it is no evidence, ScanError if it is malformed.

        `pose` is the lidar's in the map at `time`, the sweep's stamp, and `pose_at` gives it at
        other times where they are known. `mount` is the lidar's pose on the robot.
        """

    def reset(self) -> None:
        """Forget all earlier sweeps."""

    def background(self) -> Array:
        """(2, N) Points of the static scene, in the map frame."""


class LidarDetector:
    def __init__(
        self, settings: LaserSettings, name: str, sensor: SensorSettings, body_radius: float
    ) -> None:
        self._settings, self._name, self._sensor = settings, name, sensor
        self._body_radius = body_radius
        self._ignored = [Area(np.reshape(p, (-1, 2)).T) for p in settings.ignored_polygons]
        self.reset()

    def reset(self) -> None:
        self._timing: SweepTiming | None = None
        self._time, self._pose = -np.inf, Pose(0.0, 0.0)
        self._forget_the_scene()

    def _forget_the_scene(self) -> None:
        self._odometry, self._background = LidarOdometry(), Background()
        self._people = PeopleFinder(self._settings, self.classify)

    def classify(self, cues: Cues) -> Array:
        """The log-odds that each tracklet is a person."""
        return read_network().log_odds(cues)

    @property
    def own_pose(self) -> Pose | None:
        """At the last sweep, if any, as the sweeps themselves show it, in a frame of their own."""
        return self._odometry.pose if self._time > -np.inf else None

    def background(self) -> Array:
        return self._background.points()

    def recognise(self, tracks: Sequence[Track]) -> None:
        """Take the filter's tracks after the last sweep for people."""
        places = np.array([complex(*track.position) for track in tracks], dtype=complex)
        self._people.tracklets.recognise(place(seen_from(places, self._pose), self._odometry.pose))

    def beams_on_targets(self) -> Array:
        """Which of the last sweep's ranges ended on what was detected in it."""
        sweep, beams, on_targets = self._last
        found = np.zeros(len(beams.depths), dtype=bool)
        found[beams.hits[on_targets]] = True
        # A turn's first beams may be repeated at its end.
        return np.resize(found[:: 1 if sweep.angle_increment > 0 else -1], len(sweep.ranges))

    def read(
        self,
        sweep: Sweep,
        time: float,
        pose: Pose,
        mount: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> Scan | None:
        beams = Beams.read(sweep, mount, self._body_radius)
        if not beams.depths.any():
            return None
        beams = self._straighten(beams, sweep, time, pose, pose_at, walls)
        obstacles = as_rows(place(beams.points, pose))
        mapped = np.zeros(len(beams.points), dtype=bool)
        if walls is not None:
            mapped = walls.wall_distance(obstacles) <= self._settings.wall_margin
        if self._settings.detector == "objects":
            found = find_objects(beams, mapped, self._settings)
        else:
            found = self._people.find(beams, mapped, self._odometry.pose, time)
            self._background.add(beams.points[found.scene], time, pose, self._odometry.pose, walls)
        self._odometry.remember(beams.points[found.scene], time)

        ranges, bearings = np.abs(found.centres), np.angle(found.centres)
        kept = (ranges >= self._sensor.min_range) & (ranges <= self._sensor.max_range)
        for area in self._ignored:
            kept &= ~area.contains(as_rows(place(found.centres, pose)))
        on_targets = np.append(kept, False)[found.owners]
        self._pose, self._last = pose, (sweep, beams, on_targets)
        return Scan(
            time,
            pose,
            ranges[kept],
            bearings[kept],
            self._name,
            horizon=self._horizon(beams, on_targets),
            evidence=found.evidence[kept],
            obstacles=obstacles,
        )

    def _straighten(
        self,
        beams: Beams,
        sweep: Sweep,
        time: float,
        pose: Pose,
        pose_at: PoseAt,
        walls: OccupancyMap | None,
    ) -> Beams:
        """The beams as if all had been measured at the stamp."""
        interval = time - self._time
        self._time = time
        claimed = abs(sweep.time_increment) * len(beams.depths)
        turn = sweep.scan_time if 0 < sweep.scan_time <= _LONGEST_SWEEP else interval
        is_timed = 0 < claimed <= _LONGEST_SWEEP
        duration = claimed if is_timed else min(abs(turn), _LONGEST_SWEEP) * beams.share_of_turn
        timing = self._timing = self._timing or SweepTiming(is_timed)
        if timing.learn(Taken(beams, duration, time, pose), pose_at, walls):
            self._odometry.forget_outlines()
        if not 0 <= interval <= _LONGEST_SILENCE:
            self._forget_the_scene()
        span = timing.span(duration)
        velocity = velocity_during(sum(span), time, pose, pose_at)
        return self._odometry.follow(beams.timed(*span), time, pose, velocity)

    def _horizon(self, beams: Beams, on_targets: Array) -> Horizon:
        """How far a target would have been seen along each beam."""
        depths = beams.depths.copy()
        # A target's centre lies behind its own surface, and must not count as hidden by it.
        depths[beams.hits[on_targets]] += self._settings.max_width / 2
        depths = maximum_filter1d(depths, 1 + 2 * round(_PEEK / 2 / beams.step))
        reach = min(beams.reach, self._sensor.max_range, _WIDEST_SPACING / beams.step)
        # Straightening stretches or shrinks the fan a little.
        start, count = float(beams.bearings[0]), len(depths)
        width = max(float(beams.bearings[-1] - start) / max(count - 1, 1), beams.step / 2)
        return Horizon(start - width / 2, width, np.minimum(depths, reach))


def build_detector(
    settings: LaserSettings, name: str, sensor: SensorSettings, body_radius: float
) -> Detector:
    """The configured detector for one lidar of the sensor with this name."""
    if ":" not in settings.detector:
        return LidarDetector(settings, name, sensor, body_radius)
    arguments = settings, name, sensor, body_radius
    detector: Detector = build_named("laser.detector", settings.detector, *arguments)
    return detector
