"""What one scan of a lidar or sonar shows of the space round the robot, whatever its targets."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..models.geometry import TAU, Array, Pose, wrap_angle

_AXES = [quarter * TAU / 4 for quarter in range(4)]


@dataclass(frozen=True)
class Coverage:
    time: float
    sensor: str
    unit: int
    pose: Pose
    """Of the sensor, in the map frame."""
    mount: Pose
    start: float
    """Bearing of the first beam's clockwise edge."""
    width: float
    """Of one beam. A sonar's one beam is its cone."""
    min_range: float
    max_range: float
    keeps_to_rep_117: bool
    """Then "no return" says that nothing is nearer than `min_range`, either."""
    depths: Array
    """Anticlockwise, the metres to each beam's return.

    `inf` is no return, and `-inf` something nearer than `min_range`. NaN is no return from a beam
    that has not shown that it works. A beam at 0 says nothing, as where it ends on the robot.
    """
    obstacles: Array
    """(2, N) The returns, in the map frame."""

    @property
    def is_cone(self) -> bool:
        """Then `obstacles` is a whole arc, from anywhere on which the echo may have come."""
        return len(self.depths) == 1

    def beams_at(
        self, points: Array | tuple[Array, Array], slack: float = 0.0
    ) -> tuple[Array, Array]:
        """For x and y in the map, the depth of the beam through each, and its distance.

        The depth is 0 for a point out of reach, or more than `slack` metres beside the view.
        """
        x, y = points[0] - self.pose.x, points[1] - self.pose.y
        count, distances = len(self.depths), np.sqrt(x * x + y * y)
        half = self.width * count / 2
        off_axis = wrap_angle(np.arctan2(y, x) - (self.pose.yaw + self.start + half))
        depths = self.depths.take(((off_axis + half) / self.width).astype(np.intp), mode="clip")
        in_view = ((np.abs(off_axis) - half) * distances <= slack) & (distances <= self.max_range)
        return np.where(in_view, depths, 0.0), distances

    def bounds(self, limit: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """The lowest and the highest x and y in the view, out to `limit` metres."""
        first, span = self.pose.yaw + self.start, self.width * len(self.depths)
        axes = [axis for axis in _AXES if (axis - first) % TAU < span]
        reach, (x, y, _) = min(self.max_range, limit), self.pose
        xs = [x, *(x + reach * math.cos(angle) for angle in (first, first + span, *axes))]
        ys = [y, *(y + reach * math.sin(angle) for angle in (first, first + span, *axes))]
        return (min(xs), min(ys)), (max(xs), max(ys))
