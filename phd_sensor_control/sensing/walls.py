"""The map of walls, from OccupancyGrid messages."""

from __future__ import annotations

import math
import zlib
from typing import Any

from ..models.occupancy import OccupancyMap
from ..settings.inputs import InputSettings
from .messages import check_frame, read_grid

_LEVEL = 1e-3  # rad; a smaller yaw moves a wall 50 m away by less than a usual cell


class LatestMap:
    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self.walls: OccupancyMap | None = None
        self.refusal, self.refused = "", 0
        """Why the latest map was dropped, if it was, and how many have been."""
        self._fingerprint: object = None

    @property
    def is_awaited(self) -> bool:
        return self.walls is None and self._settings.require_map

    @property
    def warning(self) -> str:
        yaw = self.walls.origin.yaw if self.walls is not None else 0.0
        if abs(yaw) < _LEVEL:
            return ""
        return (
            f"the origin of the map on {self._settings.map_topic} has a yaw of "
            f"{math.degrees(yaw):.3g} degrees, which is applied here but ignored by AMCL and "
            "Nav2's costmaps; if you use those, set it to 0 in the map's YAML file"
        )

    def receive(self, grid: Any) -> OccupancyMap | None:
        """The new walls; None for a map that is refused, or the same as the last."""
        info, frame = grid.info, grid.header.frame_id
        size = (info.width, info.height, info.resolution)
        fingerprint = (frame, size, repr(info.origin), zlib.crc32(grid.data))
        if fingerprint == self._fingerprint:
            return None
        self._fingerprint = fingerprint
        try:
            check_frame(grid, self._settings.map_frame)
            self.walls, self.refusal = read_grid(grid, self.walls), ""
        except ValueError as error:
            self.refusal = f"dropped the map on {self._settings.map_topic}: {error}"
            self.refused += 1
            return None
        return self.walls
