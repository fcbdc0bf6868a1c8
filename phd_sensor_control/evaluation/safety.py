"""Checks goals and driven paths against the walls, the furniture, people, robots and the fence.

It works from the world's true geometry, and shares neither map nor tests with the planner.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..config import Config
from ..models.geometry import Array, Pose, distance_to_segments
from ..simulation.people import BODY_RADIUS
from ..simulation.scenery import build_scenery

CONTACTS = ("wall_contacts", "furniture_contacts", "person_contacts", "robot_contacts")
COUNTED = ("unsafe_goals", "unsafe_moves", *CONTACTS, "fence_exits")

_ROUNDING = 1e-6
_STANDING = 0.25  # m; a robot that stays this near one place stands still, however it turns
_PATH_SAMPLES = 16


class SafetyCheck:
    """The robot's disc must touch nothing, and its centre must stay in the fence or on its edge."""

    def __init__(self, config: Config, seed: int | None = None) -> None:
        scenery = build_scenery(config, seed)
        self._walls, self._furniture = scenery.walls.T, scenery.furniture
        self._radius, self._period = config.robot.radius, config.scan_period
        self._touching = config.robot.radius + scenery.thickness / 2
        corners = np.reshape(config.fence, (-1, 2)).T
        self._edges = np.vstack([corners, np.roll(corners, -1, axis=1)])
        starts = np.reshape(config.world.starts, (-1, 3))[: config.robot.count]
        self._poses = [Pose(*start) for start in starts.tolist()]
        self._goals: list[Pose | None] = [None] * len(self._poses)
        self._stands = [(pose, 0.0) for pose in self._poses]
        self._faults: set[tuple[int, str]] = set()
        self.unsafe_goals = 0
        self.unsafe_moves = 0
        """Steps in which a robot touched anything, or was outside the fence."""
        self.counts = dict.fromkeys((*CONTACTS, "fence_exits"), 0)
        """Contacts of each kind, and exits. One that lasts for many steps counts once."""
        self.wall_clearance = math.inf
        """The least gap so far between a robot and a wall; negative for an overlap."""
        self.obstacle_clearance = math.inf
        """The same for furniture, people and other robots."""
        self.longest_standstill = 0.0
        self.distance = 0.0
        """Metres that the robots have covered, together."""

    def figures(self) -> dict[str, float]:
        return {
            "unsafe_goals": self.unsafe_goals,
            "unsafe_moves": self.unsafe_moves,
            **self.counts,
            "wall_clearance": self.wall_clearance,
            "obstacle_clearance": self.obstacle_clearance,
            "longest_standstill": self.longest_standstill,
            "distance": self.distance,
        }

    def add(
        self, poses: Sequence[Pose], goals: Sequence[Pose | None], people: Array | None = None
    ) -> None:
        """Take each robot's pose one scan period on, reached in a straight line, and its goal.

        `people` is (2, K). Other targets are points that pass through a robot.
        """
        faults = set()
        for robot, (before, pose) in enumerate(zip(self._poses, poses, strict=True)):
            gaps = self._gaps(robot, poses, np.empty((2, 0)) if people is None else people)
            self.obstacle_clearance = min(self.obstacle_clearance, *gaps.values())
            gaps["wall"] = self._clearance(before, pose)
            self.wall_clearance = min(self.wall_clearance, gaps["wall"])
            kinds = [f"{kind}_contacts" for kind, gap in gaps.items() if gap < -_ROUNDING]
            kinds += ["fence_exits"] * self._leaves_area(before, pose)
            self.unsafe_moves += bool(kinds)
            faults |= {(robot, kind) for kind in kinds}
            self.distance += before.distance_to(pose)
            place, stood = self._stands[robot]
            has_moved = place.distance_to(pose) > _STANDING
            self._stands[robot] = (pose, 0.0) if has_moved else (place, stood + self._period)
            self.longest_standstill = max(self.longest_standstill, self._stands[robot][1])
        for _, kind in faults - self._faults:
            self.counts[kind] += 1
        for held, goal in zip(self._goals, goals, strict=True):
            if goal is not None and goal != held:
                touches = self._clearance(goal, goal) < -_ROUNDING
                self.unsafe_goals += touches or self._leaves_area(goal, goal)
        self._poses, self._goals, self._faults = list(poses), list(goals), faults

    def _gaps(self, robot: int, poses: Sequence[Pose], people: Array) -> dict[str, float]:
        pose = poses[robot]
        path = np.linspace(self._poses[robot][:2], pose[:2], _PATH_SAMPLES).T
        to_people = np.hypot(people[0] - pose.x, people[1] - pose.y).min(initial=math.inf)
        # A contact between two robots is the later one's, so that it counts once.
        to_robots = min(map(pose.distance_to, poses[:robot]), default=math.inf)
        return {
            "furniture": float(self._furniture.distance(path).min()) - self._radius,
            "person": float(to_people) - BODY_RADIUS - self._radius,
            "robot": to_robots - 2 * self._radius,
        }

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
