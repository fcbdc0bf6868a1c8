"""Checks goals and driven paths against the walls and the area.

It works from the configured geometry, and shares neither map nor tests with the planner.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..config import Config
from ..models.geometry import Array, Pose, distance_to_segments

_ROUNDING = 1e-6


class SafetyCheck:
    """The robot's disc must stay off the walls, and its centre in the area or on its edge."""

    def __init__(self, config: Config) -> None:
        self._walls = np.reshape(config.world.walls, (-1, 4)).T
        self._touching = config.robot.radius + config.world.wall_thickness / 2
        corners = np.reshape(config.area.corners, (-1, 2)).T
        self._edges = np.vstack([corners, np.roll(corners, -1, axis=1)])
        starts = np.reshape(config.world.starts, (-1, 3))[: config.robot.count]
        self._poses = [Pose(*start) for start in starts.tolist()]
        self._goals: list[Pose | None] = [None] * len(self._poses)
        self.unsafe_goals = 0
        self.unsafe_moves = 0
        self.wall_clearance = math.inf
        """The least gap so far between a robot and a wall; negative for an overlap."""

    def add(self, poses: Sequence[Pose], goals: Sequence[Pose | None]) -> None:
        """Take each robot's next pose, reached in a straight line, and its goal there."""
        for before, pose in zip(self._poses, poses, strict=True):
            clearance = self._clearance(before, pose)
            self.wall_clearance = min(self.wall_clearance, clearance)
            self.unsafe_moves += clearance < -_ROUNDING or self._leaves_area(before, pose)
        for held, goal in zip(self._goals, goals, strict=True):
            if goal is not None and goal != held:
                touches = self._clearance(goal, goal) < -_ROUNDING
                self.unsafe_goals += touches or self._leaves_area(goal, goal)
        self._poses, self._goals = list(poses), list(goals)

    def _clearance(self, start: Pose, end: Pose) -> float:
        if not self._walls.size:
            return math.inf
        ends = np.array([start[:2], end[:2]]).T
        if len(_crossings(ends, self._walls)):
            return -self._touching - 2 * _ROUNDING
        # Segments that do not cross are nearest at an end of one of them.
        to_walls = distance_to_segments(ends, self._walls[:2], self._walls[2:])
        wall_ends = np.hstack([self._walls[:2], self._walls[2:]])
        to_path = distance_to_segments(wall_ends, ends[:, :1], ends[:, 1:])
        return float(min(to_walls.min(), to_path.min()) - self._touching)

    def _leaves_area(self, start: Pose, end: Pose) -> bool:
        if not self._edges.size:
            return False
        ends = np.array([start[:2], end[:2]]).T
        # Between two crossings of the edge the path is all inside or all outside.
        cuts = np.sort(np.append(_crossings(ends, self._edges), [0.0, 1.0]))
        shares = np.append((cuts[:-1] + cuts[1:]) / 2, [0.0, 1.0])
        points = ends[:, :1] + shares * np.diff(ends)
        x, y = points
        x1, y1, x2, y2 = self._edges[:, :, None]
        cross = (x1 - x) * (y2 - y) - (y1 - y) * (x2 - x)
        dot = (x1 - x) * (x2 - x) + (y1 - y) * (y2 - y)
        # Seen from inside, the edges sweep a full turn; from outside, none.
        inside = np.abs(np.arctan2(cross, dot).sum(axis=0)) > math.pi
        to_edge = distance_to_segments(points, self._edges[:2], self._edges[2:]).min(axis=0)
        return bool(np.any(~inside & (to_edge > _ROUNDING)))


def _crossings(ends: Array, segments: Array) -> Array:
    """The shares of the way along a path (2, 2) at which it meets segments (4, S)."""
    (along_x, along_y), (x, y) = ends[:, 1] - ends[:, 0], segments[:2] - ends[:, :1]
    span_x, span_y = segments[2:] - segments[:2]
    with np.errstate(divide="ignore", invalid="ignore"):
        determinant = along_x * span_y - along_y * span_x
        on_path = (x * span_y - y * span_x) / determinant
        on_segment = (x * along_y - y * along_x) / determinant
    return np.asarray(on_path[(np.abs(on_path - 0.5) <= 0.5) & (np.abs(on_segment - 0.5) <= 0.5)])
