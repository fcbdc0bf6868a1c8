"""Settings of the simulated world. Filters and planners never read these."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from .declaration import ConfigError, Floats, setting


@dataclass(frozen=True)
class LidarSettings:
    beams: int = setting(
        0,
        "",
        "The number of beams in a lidar's sweep. 0 means 360 if the world has furniture or people, "
        "and otherwise that the lidar gives plain ranges and bearings to the targets.",
        minimum=0,
        maximum=10_000,
    )
    beam_std: float = setting(0.01, "m", "Range noise of one beam.", minimum=0, maximum=10)
    dropouts: float = setting(0.01, "", "Share of beams that are lost.", minimum=0, maximum=1)
    stray_returns: float = setting(
        0.1, "", "Chance that a beam at an edge reads between two surfaces.", minimum=0, maximum=1
    )
    lidar_driver: str = setting(
        "standard",
        "",
        "`standard` stamps the start of the turn and writes infinity for no return. `sllidar` "
        "reverses the beams, `ldlidar` stamps the end and writes NaN, `urg` writes NaN, `zeros` "
        "writes 0, and `instant` takes all beams at once.",
        choices=("standard", "sllidar", "ldlidar", "urg", "zeros", "instant"),
    )


def _really(unit: str, **rules: Any) -> Any:
    return setting((), unit, "The true value of the sensor setting with this name.", **rules)


@dataclass(frozen=True)
class TrueSensorSettings:
    max_range: Floats = _really("m", above=0)
    range_std: Floats = _really("m", minimum=1e-4)
    range_std_growth: Floats = _really("1/m", minimum=0)
    range_scale: Floats = _really("", above=0)
    range_offset: Floats = _really("m")
    bearing_std: Floats = _really("rad", minimum=1e-5, maximum=1)
    detection_probability: Floats = _really("", above=0, maximum=1)
    clutter: Floats = _really("1/scan", minimum=0)
    revisit_time: Floats = _really("s", above=0)

    def true_values(self, index: int, count: int) -> dict[str, float]:
        """What is set here for one of `count` sensors."""
        given = {key.name: getattr(self, key.name) for key in fields(TrueSensorSettings)}
        for key, values in given.items():
            if len(values) not in (0, 1, count):
                raise ConfigError(
                    f"world.{key}: needs one value, or one for each of {count} sensors"
                )
        return {key: values[index % len(values)] for key, values in given.items() if values}


@dataclass(frozen=True)
class RangingSettings:
    wild_ranges: float = setting(
        0.0, "", "Share of a target's ranges that fall anywhere in reach.", minimum=0, maximum=1
    )
    blocked_share: float = setting(
        0.0, "", "Share of the time for which a target's ranges read long.", minimum=0, maximum=1
    )
    blocked_time: float = setting(3.0, "s", "Mean length of one such spell.", above=0)
    blocked_excess: float = setting(1.5, "m", "Mean error in such a spell.", minimum=0)
    tags: bool = setting(False, "", "Whether each range says which target answered.")
    sensor_height: float = setting(0.0, "m", "The sensors' z. Ranges are slant ranges.")
    target_heights: Floats = setting((0.0,), "m", "The targets' z, given to them in turn.")


@dataclass(frozen=True)
class LocalisationSettings:
    drift: float = setting(0.0, "m/√m", "Odometry's random error of position.", minimum=0)
    yaw_drift: float = setting(
        0.0,
        "rad/√m",
        "Odometry's random error of heading. A radian turned counts as a metre.",
        minimum=0,
    )
    pose_std: float = setting(
        0.0,
        "m",
        "A slowly changing error of position, which the pose's covariance states.",
        minimum=0,
    )
    jumps: Floats = setting(
        (), "s, m, m, rad", "When the robots' poses jump, and by what x, y and yaw.", columns=4
    )


@dataclass(frozen=True)
class WorldSettings(LocalisationSettings, RangingSettings, TrueSensorSettings, LidarSettings):
    steps: int = setting(40, "", "The length of a run, in scan periods.", minimum=1)
    starts: Floats = setting(
        (0.0, 0.0, 0.0), "m, m, rad", "x, y, yaw where each robot starts.", columns=3
    )
    targets: Floats = setting((), "m, m/s", "x, y, vx, vy of each fixed-course target.", columns=4)
    target_times: Floats = setting(
        (),
        "s",
        "When each of `targets` appears and leaves, if they are not always there.",
        columns=2,
    )
    wanderers: int = setting(
        0, "", "Targets that wander, leave, and are replaced.", minimum=0, maximum=1000
    )
    speed: float = setting(0.05, "m/s", "A wanderer's speed.", minimum=0)
    wander: float = setting(0.1, "rad/√s", "Random drift of a wanderer's heading.", minimum=0)
    lifetime: float = setting(300.0, "s", "Mean time a wanderer stays.", above=0)
    absence: float = setting(30.0, "s", "Mean time until another takes its place.", minimum=0)
    target_radius: float = setting(0.15, "m", "The radius of a target.", above=0)
    walls: Floats = setting((), "m", "x1, y1, x2, y2 of each wall.", columns=4)
    wall_thickness: float = setting(0.2, "m", "The thickness of every wall.", above=0)
    rooms: int = setting(
        0, "", "Fill the area with a random floor plan of this many rooms.", minimum=0, maximum=40
    )
    door_width: float = setting(1.5, "m", "The width of the floor plan's doors.", minimum=0.5)
    boxes: Floats = setting(
        (), "m, rad", "x, y, length, width, yaw of each box that is on no map.", columns=5
    )
    furniture: int = setting(
        0, "", "Pieces of furniture that are on no map, as far as they fit.", minimum=0, maximum=200
    )
    groups: int = setting(
        0,
        "",
        "Groups of two to four people who stand side by side, as far as they fit.",
        minimum=0,
        maximum=50,
    )
    layout: int = setting(
        -1,
        "",
        "The seed of the floor plan, furniture and groups. -1 means the run's seed.",
        minimum=-1,
    )
    people: int = setting(
        0, "", "People who walk from place to place, and stop there.", minimum=0, maximum=100
    )
    walking_speed: float = setting(1.0, "m/s", "People's mean pace.", above=0, maximum=3)
    pause: float = setting(10.0, "s", "Mean time for which a person stops.", minimum=0)

    @property
    def traces_beams(self) -> bool:
        return bool(self.beams or self.boxes or self.furniture or self.groups or self.people)

    def __post_init__(self) -> None:
        if not self.target_heights:
            raise ConfigError("target_heights: needs at least one height")
        if self.rooms == 1:
            raise ConfigError("rooms: a floor plan has at least 2")
        if min(self.boxes[2::5] + self.boxes[3::5], default=1) <= 0:
            raise ConfigError("boxes: each needs a length and a width above 0")
        if len(self.target_times) not in (0, len(self.targets) // 2):
            raise ConfigError("target_times: needs two times for each of world.targets")
        if any(
            a >= b for a, b in zip(self.target_times[::2], self.target_times[1::2], strict=True)
        ):
            raise ConfigError("target_times: each target must appear before it leaves")
