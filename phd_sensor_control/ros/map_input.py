"""The map of walls, as the filter and the planner both read it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from nav_msgs.msg import OccupancyGrid
from rclpy.exceptions import InvalidHandle

from ..models.occupancy import OccupancyMap
from ..sensing.walls import LatestMap
from .diagnostics import ERROR, OK, WARN, Status
from .node import ConfiguredNode
from .topics import LATCHED


class MapInput(LatestMap):
    def __init__(self, node: ConfiguredNode, on_map: Callable[[OccupancyMap], None]) -> None:
        super().__init__(node.config.ros)
        self._node, self._on_map = node, on_map
        self._topic = node.resolve_topic_name(self._settings.map_topic)
        self._worker, self._jobs = ThreadPoolExecutor(1), deque[Future[OccupancyMap | None]]()
        self._job_done = node.create_guard_condition(self._hand_over)
        node.create_subscription(OccupancyGrid, self._settings.map_topic, self._on_grid, LATCHED)

    def _on_grid(self, grid: OccupancyGrid) -> None:
        """While a later map is taken in, which may take seconds, the last one stays in use."""
        self._newest = grid
        if self.walls is not None:
            self._jobs.append(job := self._worker.submit(lambda: self.receive(self._newest)))
            job.add_done_callback(self._wake)
        elif walls := self.receive(grid):
            self._on_map(walls)

    def _wake(self, _: object) -> None:
        with suppress(InvalidHandle):  # The node may have ended meanwhile.
            self._job_done.trigger()

    def _hand_over(self) -> None:
        while self._jobs and self._jobs[0].done():
            if walls := self._jobs.popleft().result():
                self._on_map(walls)

    @property
    def problem(self) -> str:
        """Why the walls are unknown or out of date; empty if all is well."""
        if self.refusal:
            return f"{self.refusal}; to do without it, change ros.map_topic"
        if self.walls is not None:
            return ""
        if self._node.count_publishers(self._topic):
            return f"no map on {self._topic} yet; its publisher must be transient-local"
        return f"no map on {self._topic}, and ros.require_map is set" if self.is_awaited else ""

    def status(self) -> Status:
        values = {"dropped: malformed": self.refused}
        if problem := self.problem:
            return Status("map", ERROR, problem, values)
        if warning := self.warning:
            return Status("map", WARN, warning, values)
        return Status("map", OK, "none" if self.walls is None else "received", values)
