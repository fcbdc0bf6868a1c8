"""Between a route, which is an array (K, 2), and nav_msgs/Path."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path
from std_msgs.msg import Header

from ..models.geometry import Array, Pose
from ..sensing.rigid import MAX_COORDINATE
from .conversions import to_pose


def to_path(route: Array, yaw: float, header: Header) -> Path:
    """Each pose faces the next, and the last faces `yaw`."""
    along_x, along_y = np.diff(route, axis=0).T
    yaws = [*np.arctan2(along_y, along_x), yaw][: len(route)]
    poses = (to_pose(Pose(x, y, facing)) for (x, y), facing in zip(route, yaws, strict=True))
    return Path(header=header, poses=[PoseStamped(header=header, pose=pose) for pose in poses])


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
