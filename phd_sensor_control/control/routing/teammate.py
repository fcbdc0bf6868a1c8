"""Another robot, as its own planner last spoke for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...models.geometry import Array, Pose
from .paths import milestones, points_along, remainder

_MOST_LOOKS = 8  # along one route, so that a long one costs no more to allow for


@dataclass(frozen=True)
class Teammate:
    pose: Pose
    goal: Pose | None = None
    route: Array | None = None
    """(K, 2) As in its `Decision`. None or empty: straight to the goal, if it has one."""
    radius: float | None = None
    """None: the same as that of the robot that plans."""
    stray: float = 0.0
    """Of one that has gone silent, how many metres from `pose` it may be, in any direction."""
    name: str = ""

    @property
    def path(self) -> Array:
        """(K, 2) What is left of its route."""
        if self.route is None or len(self.route) < 2:
            return np.array([self.pose[:2], (self.goal or self.pose)[:2]])
        return remainder(self.route, self.pose, 0.0)

    def looks(self, spacing: float) -> tuple[Array, Array]:
        """Poses (N, 3) along its path, the last at the end, and the metres to each."""
        path = self.path
        length = milestones(path)[-1]
        distances = np.linspace(0, length, min(int(length / spacing) + 1, _MOST_LOOKS) + 1)
        places = points_along(path, distances)
        x, y = np.diff(places, axis=0).T
        yaws = np.append(np.arctan2(y, x)[:-1], (self.goal or self.pose).yaw)
        return np.column_stack([places[1:], yaws]), distances[1:]
