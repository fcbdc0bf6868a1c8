"""Points of the plane as complex numbers, which turn by multiplication."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np

from ...models.geometry import Array, Pose


def place(points: Any, pose: Pose) -> Any:
    """From the frame of `pose` to the frame that it is given in."""
    return points * cmath.exp(1j * pose.yaw) + complex(pose.x, pose.y)


def seen_from(points: Any, pose: Pose) -> Any:
    """The inverse of `place`."""
    return (points - complex(pose.x, pose.y)) * cmath.exp(-1j * pose.yaw)


def scaled(move: Pose, factor: float) -> Pose:
    return Pose(move.x * factor, move.y * factor, move.yaw * factor)


def as_rows(points: Array) -> Array:
    """(2, N), as the rest of the package holds points."""
    return np.array([points.real, points.imag])
