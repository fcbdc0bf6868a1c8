"""The map of walls, as the filter and the planner both read it."""

from __future__ import annotations

from collections.abc import Callable

from nav_msgs.msg import OccupancyGrid

from ..models.occupancy import OccupancyMap
from .conversions import from_grid
from .diagnostics import ERROR, OK, WARN, Status
from .node import ConfiguredNode
from .topics import LATCHED

MAX_CELLS = 25_000_000


class MapInput:
    def __init__(self, node: ConfiguredNode, on_map: Callable[[OccupancyMap], None]) -> None:
        self.walls: OccupancyMap | None = None
        self._node, self._on_map, self._settings = node, on_map, node.config.ros
        self._topic = node.resolve_topic_name(self._settings.map_topic)
        self._last: OccupancyGrid | None = None
        self._refusal, self._refused = "", 0
        node.create_subscription(OccupancyGrid, self._settings.map_topic, self._receive, LATCHED)

    def _receive(self, grid: OccupancyGrid) -> None:
        if self._last is not None and self._last.info == grid.info and self._last.data == grid.data:
            return
        frame, expected = grid.header.frame_id.lstrip("/"), self._settings.map_frame
        try:
            if frame not in ("", expected):
                raise ValueError(f"it is in frame {frame}, and ros.map_frame is {expected}")
            if len(grid.data) > MAX_CELLS:
                raise ValueError(f"it has more than {MAX_CELLS} cells")
            self.walls = from_grid(grid)
        except ValueError as error:
            self._refusal = f"dropped the map on {self._topic}: {error}"
            self._refused += 1
            return
        self._last, self._refusal = grid, ""
        self._on_map(self.walls)

    @property
    def is_awaited(self) -> bool:
        return self.walls is None and self._settings.require_map

    @property
    def problem(self) -> str:
        """Why the walls are unknown although there are some; empty if all is well."""
        if self.walls is not None:
            return ""
        if self._refusal:
            return f"{self._refusal}; to do without it, change ros.map_topic"
        if self._node.count_publishers(self._topic):
            return f"no map on {self._topic} yet; its publisher must be transient-local"
        return f"no map on {self._topic}, and ros.require_map is set" if self.is_awaited else ""

    def status(self) -> Status:
        values = {"dropped: malformed": self._refused}
        if problem := self.problem:
            return Status("map", ERROR, problem, values)
        if self._refusal:
            return Status("map", WARN, self._refusal, values)
        return Status("map", OK, "none" if self.walls is None else "received", values)
