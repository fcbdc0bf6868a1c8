"""Rigid motions in space. Plain floats, since SciPy's Rotation costs 20 times more for one."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..models.geometry import Array, Pose, identity

MAX_COORDINATE = 1e8  # m; more than any frame on Earth needs
_LENGTH_TOLERANCE = 0.1  # of a quaternion; one typed with a single decimal still passes


class Transform(NamedTuple):
    """A child frame in its parent: a shift, and a unit quaternion."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def checked(
        cls, x: float, y: float, z: float, qx: float, qy: float, qz: float, qw: float
    ) -> Transform:
        if not math.hypot(x, y, z) < MAX_COORDINATE:
            raise ValueError(f"its position is not finite, or beyond {MAX_COORDINATE:g} m")
        length = math.hypot(qx, qy, qz, qw)
        if not abs(length - 1) <= _LENGTH_TOLERANCE:
            raise ValueError(f"its quaternion has length {length:.3g}, where a rotation's is 1")
        return cls(x, y, z, qx / length, qy / length, qz / length, qw / length)

    @classmethod
    def of(cls, pose: Pose, z: float = 0.0) -> Transform:
        return cls(pose.x, pose.y, z, 0.0, 0.0, math.sin(pose.yaw / 2), math.cos(pose.yaw / 2))

    @property
    def pose(self) -> Pose:
        """Seen from above: the yaw is that of the child's x axis."""
        x, y, z, w = self[3:]
        yaw = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        return Pose(self.x, self.y, yaw)

    @property
    def is_upside_down(self) -> bool:
        return self.qx**2 + self.qy**2 > 0.5

    @property
    def rotation(self) -> Array:
        """(3, 3) Its columns are the child's axes."""
        turn = Transform(0.0, 0.0, 0.0, *self[3:])
        return np.array([turn.compose(Transform(*axis))[:3] for axis in identity(3).tolist()]).T

    def apply(self, points: Array) -> Array:
        """Where points (3, N) in the child frame are."""
        return self.rotation @ points + np.array(self[:3])[:, None]

    def compose(self, child: Transform) -> Transform:
        x, y, z, w = self[3:]
        u, v, h, a, b, c, d = child
        tx, ty, tz = 2 * (y * h - z * v), 2 * (z * u - x * h), 2 * (x * v - y * u)
        return Transform(
            self.x + u + w * tx + y * tz - z * ty,
            self.y + v + w * ty + z * tx - x * tz,
            self.z + h + w * tz + x * ty - y * tx,
            w * a + x * d + y * c - z * b,
            w * b - x * c + y * d + z * a,
            w * c + x * b - y * a + z * d,
            w * d - x * a - y * b - z * c,
        )

    def inverse(self) -> Transform:
        turned_back = Transform(0.0, 0.0, 0.0, -self.qx, -self.qy, -self.qz, self.qw)
        return turned_back.compose(Transform(-self.x, -self.y, -self.z))

    def towards(self, other: Transform, share: float) -> Transform:
        """Part of the way to `other`, at steady speed and turning the short way round."""
        cosine = self._alignment(other)
        angle = math.acos(min(abs(cosine), 1.0))
        own, theirs = 1 - share, share
        if angle:
            own, theirs = (math.sin(part * angle) / math.sin(angle) for part in (own, theirs))
        theirs = math.copysign(theirs, cosine)
        return Transform(
            self.x + share * (other.x - self.x),
            self.y + share * (other.y - self.y),
            self.z + share * (other.z - self.z),
            own * self.qx + theirs * other.qx,
            own * self.qy + theirs * other.qy,
            own * self.qz + theirs * other.qz,
            own * self.qw + theirs * other.qw,
        )

    def separation(self, other: Transform) -> tuple[float, float]:
        """Metres and radians to `other`."""
        angle = 2 * math.acos(min(abs(self._alignment(other)), 1.0))
        return math.dist(self[:3], other[:3]), angle

    def _alignment(self, other: Transform) -> float:
        return self.qx * other.qx + self.qy * other.qy + self.qz * other.qz + self.qw * other.qw
