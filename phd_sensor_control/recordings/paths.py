"""Robots and true targets as they move through time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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


def targets_at(paths: Sequence[TargetPath], times: Array) -> Iterator[tuple[list[str], Array]]:
    """The ids and positions (2, K) of the targets that exist at each of the increasing times."""
    present: list[list[tuple[str, float, float]]] = [[] for _ in times]
    for path in paths:
        first = int(np.searchsorted(times, path.times[0], side="left"))
        end = int(np.searchsorted(times, path.times[-1], side="right"))
        xs, ys = (np.interp(times[first:end], path.times, row).tolist() for row in path.positions)
        for targets, x, y in zip(present[first:end], xs, ys, strict=True):
            targets.append((path.id, x, y))
    for targets in present:
        positions = np.array([target[1:] for target in targets]).reshape(-1, 2).T
        yield [target[0] for target in targets], positions
