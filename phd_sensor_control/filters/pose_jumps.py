"""Notices when localisation moves the map frame under the robot.

A step that the robot cannot have driven makes a jump possible. The next scans then say whether the
targets moved with it: each is weighed as it is, and as if the targets had been moved.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..models.geometry import Pose, wrap_angle
from ..models.scan import Scan

_TOO_FAST = 2.0
"""Times the greater of the robot's top speed and its last measured one."""
_LEAST_STEP = (0.2, 0.1)  # m, rad; less is the jitter of any localisation
_DECISIVE = 4.0
"""The log-likelihood ratio that settles it, either way."""
_PATIENCE = 10.0  # s


@dataclass
class _Motion:
    time: float
    pose: Pose
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    was_impossible: bool = False


class PoseJumps:
    def __init__(self, speed: float, turn_rate: float) -> None:
        self._limits = (speed, turn_rate)
        self._source: tuple[str, int] | None = None
        self._last: _Motion | None = None
        self.suspected: Pose | None = None
        """Takes a place in the old map frame to the new one."""
        self._evidence = self._since = 0.0

    def follow(self, scan: Scan) -> None:
        self._source = self._source or (scan.sensor, scan.unit)
        if scan.time > self._since + _PATIENCE:
            self.suspected = None
        last, pose = self._last, scan.pose
        if (scan.sensor, scan.unit) != self._source or (last and scan.time <= last.time):
            return
        self._last = _Motion(scan.time, pose)
        if last is None:
            return
        dt, (vx, vy, turning) = scan.time - last.time, last.velocity
        x, y, yaw = pose.x - last.pose.x, pose.y - last.pose.y, wrap_angle(pose.yaw - last.pose.yaw)
        steps, speeds = (math.hypot(x, y), abs(yaw)), (math.hypot(vx, vy), abs(turning))
        impossible = any(
            step > max(_TOO_FAST * max(limit, speed) * dt, least)
            for step, limit, speed, least in zip(
                steps, self._limits, speeds, _LEAST_STEP, strict=True
            )
        )
        # Interpolated poses spread one jump over two scans. Any longer, and the robot is that fast.
        self._last.was_impossible = impossible
        keeps_course = impossible and not last.was_impossible
        self._last.velocity = last.velocity if keeps_course else (x / dt, y / dt, yaw / dt)
        if impossible:
            expected = Pose(
                last.pose.x + vx * dt, last.pose.y + vy * dt, last.pose.yaw + turning * dt
            )
            shift = pose.compose(expected.inverse())
            self.suspected = shift.compose(self.suspected) if self.suspected else shift
            self._evidence, self._since = 0.0, scan.time

    def weigh(self, log_ratio: float) -> Pose | None:
        """Add a scan's evidence for the suspected jump, and return the jump once it is sure."""
        self._evidence += log_ratio
        if abs(self._evidence) < _DECISIVE:
            return None
        shift, self.suspected = self.suspected, None
        return shift if self._evidence > 0 else None
