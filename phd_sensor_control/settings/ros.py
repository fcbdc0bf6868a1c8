"""Settings of the filter, planner and follower nodes."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting


@dataclass(frozen=True)
class RosSettings:
    map_frame: str = setting("map", "", "The fixed frame of tracks, the area and goals.")
    base_frame: str = setting("base_link", "", "The robot's frame.")


@dataclass(frozen=True)
class LaserSettings:
    max_width: float = setting(0.8, "m", "A wider object is not a target.", above=0)
