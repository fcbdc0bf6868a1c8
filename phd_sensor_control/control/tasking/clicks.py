"""What a click on the map asks for: a target to follow, a robot to pause, or ground to search."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ...models.geometry import Pose
from .tasks import Task

Point = tuple[float, float]

_PATIENCE = 20.0  # s after which a half-drawn polygon is given up


class Clicks:
    def __init__(self, reach: float) -> None:
        """`reach` is how near a click must be to a thing, in metres."""
        self._reach, self._last = reach, -math.inf
        self.corners: list[Point] = []
        """Of the polygon that is being drawn."""

    def read(
        self,
        point: Point,
        time: float,
        robots: Sequence[Pose | None],
        tasks: Sequence[Task],
        tracks: Mapping[int, Point],
    ) -> dict[int, Task]:
        """The new tasks, by robot. A paused robot is resumed only by a click on itself."""
        if time - self._last > _PATIENCE:
            self.corners = []
        self._last = time
        places = {robot: pose[:2] for robot, pose in enumerate(robots) if pose}
        active = [robot for robot, task in enumerate(tasks) if task.kind != "pause"]
        if len(self.corners) >= 3 and math.dist(point, self.corners[0]) <= self._reach:
            polygon, self.corners = tuple(value for xy in self.corners for value in xy), []
            return dict.fromkeys(active, Task("search", polygon=polygon))

        robot, to_robot = _nearest(places, point)
        track, to_track = _nearest(tracks, point)
        if len(self.corners) > 1 or min(to_robot, to_track) > self._reach:
            self.corners.append(point)
            return dict.fromkeys(active, Task()) if len(self.corners) == 1 else {}
        self.corners = []
        if to_robot < to_track:
            return {robot: Task("pause") if robot in active else Task()}
        robot, distance = _nearest({r: places[r] for r in active if r in places}, point)
        return {robot: Task("follow", track=track)} if distance < math.inf else {}


def _nearest(places: Mapping[int, Point], point: Point) -> tuple[int, float]:
    distances = ((name, math.dist(place, point)) for name, place in places.items())
    return min(distances, key=lambda pair: pair[1], default=(-1, math.inf))
