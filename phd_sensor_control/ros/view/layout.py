"""Where things go in the view. Every size follows from the area's."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...config import Config
from ...models.area import Area
from ...sensing.units import has_robot
from ...settings.anchors import parse_anchors

_MARGIN = 2.0  # m round the anchors
_ROOM = 6.0  # m round a lidar that are shown; few people are found further off
_STRAYING = 0.3  # share of the view's side by which the robot may leave its middle


@dataclass(frozen=True)
class Layout:
    left: float
    bottom: float
    right: float
    top: float
    captions: int
    """Lines of text below the area: two for each robot, and two of refusals."""
    travels: bool = False
    """Whether there is no area to show, so that the view goes where the robot goes."""

    @classmethod
    def of(cls, config: Config) -> Layout:
        """Around the area, or else the anchors, or else the origin."""
        captions, sensors = 2 * config.robot.count + 2, config.sensors.values()
        if area := Area.from_settings(config.area):
            return cls(*area.bounds, captions)
        listed = (anchor for sensor in sensors for anchor in parse_anchors(sensor.anchors).values())
        if places := [anchor.place for anchor in listed if anchor.place]:
            x, y, _ = zip(*places, strict=True)
            return cls(
                min(x) - _MARGIN, min(y) - _MARGIN, max(x) + _MARGIN, max(y) + _MARGIN, captions
            )
        reach = max(min(s.max_range, _ROOM) if s.input == "laser" else s.max_range for s in sensors)
        return cls(-reach, -reach, reach, reach, captions, travels=has_robot(config))

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.bottom + self.top) / 2

    def is_under_text(self, x: float, y: float) -> bool:
        return self.travels and (x > self.right or y < self.bottom)

    def keeping_in_view(self, x: float, y: float) -> Layout:
        """It moves in leaps, since a legend that followed every step would never stand still."""
        half = (self.right - self.left) / 2
        if not self.travels or math.dist((x, y), self.middle) < 2 * _STRAYING * half:
            return self
        return replace(self, left=x - half, bottom=y - half, right=x + half, top=y + half)

    @property
    def unit(self) -> float:
        """A hundredth of the longer side."""
        return max(self.right - self.left, self.top - self.bottom) / 100

    def beside(self, across: float, down: float) -> tuple[float, float]:
        """A point in the panel to the right of the area, in units from its top left corner."""
        return self.right + (5 + across) * self.unit, self.top - down * self.unit

    def caption(self, row: int) -> tuple[float, float]:
        return self.middle[0], self.bottom - (3 + 3 * row) * self.unit

    @property
    def framed(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top of what the camera shows: the area, panel and captions."""
        right, panel_bottom = self.beside(38, 100)
        bottom = min(self.caption(self.captions)[1], panel_bottom)
        return self.left - 3 * self.unit, bottom, right, self.top + 3 * self.unit
