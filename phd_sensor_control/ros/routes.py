"""Between a route, which is an array (K, 2), and nav_msgs/Path."""

from __future__ import annotations

import math

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import Header

from ..control.routing.paths import milestones
from ..models.geometry import Array, Pose
from ..sensing.rigid import MAX_COORDINATE
from .conversions import from_stamp, to_header, to_pose


def to_path(route: Array, yaw: float, header: Header, speed: float = math.inf) -> Path:
    """Each pose faces the next, and the last faces `yaw`. Its stamp is when `speed` gets there."""
    along_x, along_y = np.diff(route, axis=0).T
    yaws = [*np.arctan2(along_y, along_x), yaw][: len(route)]
    poses = [
        PoseStamped(header=header, pose=to_pose(Pose(x, y, facing)))
        for (x, y), facing in zip(route, yaws, strict=True)
    ]
    if speed < math.inf:
        times = from_stamp(header.stamp) + milestones(route) / speed
        for pose, time in zip(poses, times.tolist(), strict=False):
            pose.header = to_header(time, header.frame_id)
    return Path(header=header, poses=poses)


def speed_of(path: Path, route: Array | None) -> float:
    """Infinite for a path whose stamps set no pace."""
    if route is None:
        return math.inf
    first, last = (from_stamp(path.poses[k].header.stamp) for k in (0, -1))
    # The planner's speeds are whole millimetres a second, which stamps carry only roughly.
    return round(milestones(route)[-1] / (last - first), 3) if last > first > 0 else math.inf


def from_path(path: Path, frame: str) -> Array | None:
    """None for a path with no leg. A malformed one raises ValueError."""
    route = np.array([(entry.pose.position.x, entry.pose.position.y) for entry in path.poses])
    if len(route) < 2:
        return None
    if path.header.frame_id != frame:
        raise ValueError("it is not in ros.map_frame")
    if not (np.abs(route) < MAX_COORDINATE).all():
        raise ValueError("a point of it is not finite")
    return route
