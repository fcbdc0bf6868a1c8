"""Poses in the plane. Arrays of points have one row per coordinate and one column per point."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
TAU = 2 * math.pi
TINY = 1e-300
"""Stands in for zero under a division or a logarithm."""


class Pose(NamedTuple):
    x: float
    y: float
    yaw: float = 0.0

    def compose(self, mount: Pose) -> Pose:
        """Where something mounted at `mount`, in this pose's frame, is."""
        return Pose(*compose(np.array([self]), mount)[0].tolist())

    def relative_to(self, frame: Pose) -> Pose:
        """This pose as seen from another. It undoes `frame.compose`."""
        cos, sin = math.cos(frame.yaw), math.sin(frame.yaw)
        x, y = self.x - frame.x, self.y - frame.y
        return Pose(cos * x + sin * y, cos * y - sin * x, math.remainder(self.yaw - frame.yaw, TAU))

    def inverse(self) -> Pose:
        """The origin, as seen from this pose."""
        return Pose(0.0, 0.0).relative_to(self)

    def apply(self, points: Array) -> Array:
        """Where points (2, N) in this pose's frame are."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.array([[cos, -sin], [sin, cos]]) @ points + [[self.x], [self.y]]

    def distance_to(self, other: Pose) -> float:
        return math.hypot(other.x - self.x, other.y - self.y)


@cache
def identity(size: int) -> Array:
    """Shared, as making one costs more than most uses of it."""
    matrix = np.eye(size)
    matrix.flags.writeable = False
    return matrix


def wrap_angle(angle: Any) -> Any:
    """The same direction in [-pi, pi], for a number or an array."""
    return angle - TAU * np.rint(angle / TAU)


def compose(poses: Array, mount: Pose) -> Array:
    """`Pose.compose` for rows of x, y, yaw."""
    if not any(mount):
        return poses
    cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    x = poses[:, 0] + cos * mount.x - sin * mount.y
    y = poses[:, 1] + sin * mount.x + cos * mount.y
    return np.stack([x, y, wrap_angle(poses[:, 2] + mount.yaw)], axis=1)


def distance_to_segments(points: Array, starts: Array, ends: Array) -> Array:
    """Distances (S, N) from points (2, N) to segments whose ends are (2, S)."""
    along_x, along_y = (ends - starts)[:, :, None]
    x, y = points[:, None, :] - starts[:, :, None]
    share = (x * along_x + y * along_y) / np.maximum(along_x**2 + along_y**2, 1e-18)
    share = np.clip(share, 0.0, 1.0)
    return np.sqrt((x - share * along_x) ** 2 + (y - share * along_y) ** 2)
