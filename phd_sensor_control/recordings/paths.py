"""Robots and true targets as they move through time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..models.geometry import Array


@dataclass(frozen=True)
class RobotPath:
    times: Array
    """Increasing."""
    poses: Array
    """(T, 3) rows of x, y, yaw."""


@dataclass(frozen=True)
class TargetPath:
    """A target exists from its first time to its last."""

    id: str
    times: Array
    """Increasing."""
    positions: Array
    """(2, T)"""
    heights: Array | None = None


def targets_at(paths: Sequence[TargetPath], time: float) -> tuple[list[str], Array]:
    """The ids and positions (2, K) of the targets that exist at a time."""
    present = [path for path in paths if path.times[0] <= time <= path.times[-1]]
    places = [[np.interp(time, path.times, row) for row in path.positions] for path in present]
    return [path.id for path in present], np.reshape(places, (-1, 2)).T
