"""Settings of the simulated world. Filters and planners never read these."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, Floats, setting


@dataclass(frozen=True)
class WorldSettings:
    steps: int = setting(40, "", "Scan periods in one run.", minimum=1)
    starts: Floats = setting(
        (0.0, 0.0, 0.0), "m, m, rad", "x, y, yaw where each robot starts.", columns=3
    )
    targets: Floats = setting((), "m, m/s", "x, y, vx, vy of each fixed-course target.", columns=4)
    target_times: Floats = setting(
        (), "s", "When each of `targets` appears and leaves. Empty: always there.", columns=2
    )
    wanderers: int = setting(
        0, "", "Targets that wander, leave, and are replaced.", minimum=0, maximum=1000
    )
    speed: float = setting(0.05, "m/s", "A wanderer's speed.", minimum=0)
    wander: float = setting(0.1, "rad/√s", "Random drift of a wanderer's heading.", minimum=0)
    lifetime: float = setting(300.0, "s", "Mean time a wanderer stays.", above=0)
    absence: float = setting(30.0, "s", "Mean time until another takes its place.", minimum=0)
    target_radius: float = setting(0.15, "m", "Size of a target, for walls and lidars.", above=0)
    walls: Floats = setting((), "m", "x1, y1, x2, y2 of each wall.", columns=4)
    wall_thickness: float = setting(0.2, "m", "Of every wall.", above=0)

    def __post_init__(self) -> None:
        if len(self.target_times) not in (0, len(self.targets) // 2):
            raise ConfigError("target_times: needs two times for each of world.targets")
        if any(
            a >= b for a, b in zip(self.target_times[::2], self.target_times[1::2], strict=True)
        ):
            raise ConfigError("target_times: each target must appear before it leaves")
