"""Fields of standard ROS messages, as the core's types.

A message is any object with the right field names: rclpy's, one from a bag, or a plain one.
A malformed one raises ValueError.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..models.occupancy import OccupancyMap
from .rigid import Transform

MAX_CELLS = 25_000_000
_PLACEHOLDER_VARIANCE = 1e3  # drivers write this, or more, for "not known"


def seconds(stamp: Any) -> float:
    return float((stamp.sec * 10**9 + stamp.nanosec) / 10**9)


def frame_name(text: str) -> str:
    """ROS 1 allowed a leading slash."""
    return text.lstrip("/")


def own_frame(message: Any) -> str:
    return frame_name(getattr(getattr(message, "header", None), "frame_id", ""))


def own_stamp(message: Any) -> Any | None:
    stamp = getattr(getattr(message, "header", message), "stamp", None)
    return stamp if hasattr(stamp, "nanosec") else None


def check_frame(message: Any, map_frame: str) -> None:
    if (frame := frame_name(message.header.frame_id)) not in ("", map_frame):
        raise ValueError(f"it is in frame {frame}, and ros.map_frame is {map_frame}")


def read_transform(shift: Any, turn: Any) -> Transform:
    """From a Point or Vector3, and a Quaternion."""
    return Transform.checked(shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)


def read_pose_error(covariance: Any) -> tuple[float, float]:
    """Standard deviations of position, on each axis, and of yaw; 0 where they are not stated."""
    x, y, yaw = (float(covariance[k]) for k in (0, 7, 35))
    position, yaw = (v if 0 < v < _PLACEHOLDER_VARIANCE else 0.0 for v in (x / 2 + y / 2, yaw))
    return math.sqrt(position), math.sqrt(yaw)


def read_grid(grid: Any, before: OccupancyMap | None = None) -> OccupancyMap:
    info = grid.info
    if len(grid.data) > MAX_CELLS:
        raise ValueError(f"it has more than {MAX_CELLS} cells")
    if not 0 < len(grid.data) == info.width * info.height:
        raise ValueError("its size and cells do not agree")
    # The field is float32: 0.05 arrives as 0.0500000007.
    resolution = float(f"{info.resolution:.7g}")
    shift, turn = info.origin.position, info.origin.orientation
    # ROS 1's default quaternion is all zeros, and map servers ignore the orientation.
    w = turn.w if any((turn.x, turn.y, turn.z, turn.w)) else 1.0
    origin = Transform.checked(shift.x, shift.y, 0.0, turn.x, turn.y, turn.z, w).pose
    cells = np.array(grid.data, dtype=np.int8).reshape(info.height, info.width)
    return OccupancyMap(cells, resolution, origin, before)
