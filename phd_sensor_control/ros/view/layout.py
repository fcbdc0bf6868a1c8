"""Where things go in the view. Every size follows from the area's."""

from __future__ import annotations

from dataclasses import dataclass

from ...config import Config
from ...models.area import Area
from ...settings.anchors import parse_anchors

_MARGIN = 2.0  # m round the anchors


@dataclass(frozen=True)
class Layout:
    left: float
    bottom: float
    right: float
    top: float
    captions: int
    """Lines of text below the area: two for each robot, and two of refusals."""

    @classmethod
    def of(cls, config: Config) -> Layout:
        """Around the area, or else the anchors, or as far round the origin as the sensors reach."""
        captions = 2 * config.robot.count + 2
        if area := Area.from_settings(config.area):
            return cls(*area.bounds, captions)
        listed = (a for s in config.sensors.values() for a in parse_anchors(s.anchors).values())
        if places := [anchor.place for anchor in listed if anchor.place]:
            x, y, _ = zip(*places, strict=True)
            return cls(
                min(x) - _MARGIN, min(y) - _MARGIN, max(x) + _MARGIN, max(y) + _MARGIN, captions
            )
        reach = max(sensor.max_range for sensor in config.sensors.values())
        return cls(-reach, -reach, reach, reach, captions)

    @property
    def unit(self) -> float:
        """A hundredth of the longer side."""
        return max(self.right - self.left, self.top - self.bottom) / 100

    def beside(self, across: float, down: float) -> tuple[float, float]:
        """A point in the panel to the right of the area, in units from its top left corner."""
        return self.right + (5 + across) * self.unit, self.top - down * self.unit

    def caption(self, row: int) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.bottom - (3 + 3 * row) * self.unit

    @property
    def framed(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top of what the camera shows: the area, panel and captions."""
        right, panel_bottom = self.beside(38, 100)
        bottom = min(self.caption(self.captions)[1], panel_bottom)
        return self.left - 3 * self.unit, bottom, right, self.top + 3 * self.unit
