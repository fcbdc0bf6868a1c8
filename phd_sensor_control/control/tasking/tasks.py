"""What a robot is asked to do. A task only weighs the planner's rewards, which add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...models.area import Area
from ...settings.declaration import Floats
from ...settings.planning import TASKS, check_polygon


@dataclass(frozen=True)
class Task:
    kind: str = "search"
    """`search`, `follow` or `pause`."""
    polygon: Floats = ()
    """x, y of each corner of the ground to search. Empty: the whole area."""
    track: int | None = None
    """The id of the track to follow. With neither this nor a tag: the first target found."""
    tag: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "polygon", tuple(np.ravel(self.polygon).astype(float).tolist()))
        if self.kind not in (*TASKS, "pause"):
            raise ValueError(f"a task is one of {', '.join(TASKS)} or pause, not {self.kind!r}")
        if self.kind != "follow" and (self.track is not None or self.tag):
            raise ValueError("only a task to follow names a track or a tag")
        if self.track is not None and self.tag:
            raise ValueError("name either a track or a tag to follow")
        check_polygon("polygon", self.polygon)

    @property
    def region(self) -> Area | None:
        return Area.from_corners(self.polygon)

    def __str__(self) -> str:
        if self.kind != "follow":
            corners = len(self.polygon) // 2
            return f"{self.kind} a polygon of {corners} corners" if corners else self.kind
        if self.tag:
            return f"follow tag {self.tag}"
        if self.track is None:
            return "follow the first target found"
        return f"follow track {self.track}"
