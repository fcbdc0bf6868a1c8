"""Settings of the lidar detector."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, Floats, setting
from .planning import check_polygon


@dataclass(frozen=True)
class LaserSettings:
    detector: str = setting(
        "people",
        "",
        "What counts as a target. `people` are told from furniture by how they move and look. "
        "`objects` are anything of a target's size, such as a post.",
        choices=("people", "objects"),
        importable=True,
    )
    gap: float = setting(0.13, "m", "Returns further apart belong to different objects.", above=0)
    min_points: int = setting(3, "", "With `objects`, the fewest returns on a target.", minimum=1)
    min_width: float = setting(0.05, "m", "With `objects`, the least width of a target.", minimum=0)
    max_width: float = setting(0.8, "m", "A wider object is not a target.", above=0)
    merge_distance: float = setting(
        0.6, "m", "Two objects this near are one target, as a person's legs are.", minimum=0
    )
    wall_margin: float = setting(
        0.2, "m", "A lidar return or sonar echo this near a mapped wall is the wall.", minimum=0
    )
    ignore: Floats = setting(
        (),
        "m",
        "x, y of each corner of polygons in the map in which nobody is detected. Returns there are "
        "still obstacles. To end one polygon and start another, repeat its first corner.",
        columns=2,
    )

    @property
    def ignored_polygons(self) -> list[Floats]:
        polygons, start = [], 0
        for end in range(2, len(self.ignore) + 1, 2):
            corners = self.ignore[start:end]
            if end == len(self.ignore) or (len(corners) > 2 and corners[-2:] == corners[:2]):
                polygons.append(corners)
                start = end
        return polygons

    def __post_init__(self) -> None:
        for corners in self.ignored_polygons:
            check_polygon("ignore", corners)
        if self.min_width >= self.max_width:
            raise ConfigError(f"min_width: must be below max_width ({self.max_width:g})")
