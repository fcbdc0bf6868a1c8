"""The map of walls, as the filter and the planner both read it."""

from __future__ import annotations

from collections.abc import Callable

from nav_msgs.msg import OccupancyGrid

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
        node.create_subscription(OccupancyGrid, self._settings.map_topic, self._on_grid, LATCHED)

    def _on_grid(self, grid: OccupancyGrid) -> None:
        if walls := self.receive(grid):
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
