"""A lidar's LaserScan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...models.scan import Scan
from ..lidar import Detector, LidarDetector, Sweep, Track, build_detector
from ..lidar.plane import as_rows
from ..lidar.sweep import Beams
from .agreement import Agreement
from .decoder import Decoder, Scene
from .vitals import LidarVitals

_NO_RETURN_YET = (
    "it has had no return yet, so it may be covered or broken; "
    "on open ground, step in front of it or set ros.area_is_clear: true"
)


class SweepDecoder(Decoder):
    detector: Detector

    def reset(self) -> None:
        self._vitals, self._agreement = LidarVitals(self.settings.max_range), Agreement()
        self.is_unproven, self.contradicts_poses, self.pose_shift = True, False, 0.0
        if self.detector:
            self.detector.reset()
        else:
            name = self.unit.sensor
            self.detector = build_detector(self._laser, name, self.settings, self.body_radius)

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        is_own = (scan.sensor, scan.robot, scan.unit) == self.unit[:3]
        if is_own and isinstance(self.detector, LidarDetector):
            self.detector.recognise(tracks)

    @property
    def _fault(self) -> str:
        return self._vitals.fault or self._agreement.finding

    def _read(self, message: Any, scene: Scene) -> Scan | None:
        (time, pose, upside_down, *_), walls, mount, pose_at, *_ = scene
        sign = -1.0 if upside_down else 1.0
        sweep = Sweep(
            sign * message.angle_min,
            sign * message.angle_increment,
            message.range_min,
            message.range_max,
            self._noted(message.ranges),
            message.time_increment,
            message.scan_time,
        )
        beams = Beams.read(sweep, mount, self.body_radius)
        depths, scan = self._vitals.believed(beams, pose, walls), None
        self.is_unproven = self._vitals.is_unproven
        if depths is None:
            return None
        if not self._vitals.fault:
            scan = self.detector.read(sweep, time, pose, mount, pose_at, walls)
        self._mismatch = _NO_RETURN_YET if self.is_unproven else ""
        if scan and isinstance(self.detector, LidarDetector) and (own := self.detector.own_pose):
            self._agreement.add(time, own, pose, scene.has_poses)
            self.contradicts_poses = bool(self._agreement.fault)
            self.pose_shift = self._agreement.shift
        # The shipped detector's obstacles are corrected for the robot's motion during the sweep.
        obstacles = scan.obstacles if scan else np.empty((2, 0)) if self._vitals.fault else None
        self._cover(
            scene,
            start=beams.bearings[0] - beams.step / 2,
            width=beams.step,
            min_range=max(0.0, sweep.range_min),
            max_range=beams.reach,
            keeps_to_rep_117=bool((sweep.ranges >= beams.reach).any()),
            depths=np.where(beams.is_too_near, -np.inf, depths),
            obstacles=pose.apply(as_rows(beams.points)) if obstacles is None else obstacles,
        )
        return scan
