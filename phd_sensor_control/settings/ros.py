"""Settings of the filter, planner and follower nodes."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, setting


@dataclass(frozen=True)
class RosSettings:
    map_frame: str = setting("map", "", "The fixed frame of tracks, the area and goals.")
    base_frame: str = setting("base_link", "", "The robot's frame.")
    pose_source: str = setting(
        "tf",
        "",
        "Where the robot's pose comes from. `odometry` must be in `map_frame`.",
        choices=("tf", "odometry"),
    )
    odometry_topic: str = setting("odom", "", "Read with `pose_source: odometry`.")
    map_topic: str = setting("map", "", "An OccupancyGrid of the walls, used if it is published.")
    require_map: bool = setting(False, "", "Neither track nor drive until the map has arrived.")
    driver: str = setting(
        "nav2",
        "",
        "What moves the robot: Nav2, through `goal_pose`, or our follower, through `cmd_vel`.",
        choices=("nav2", "follower"),
    )
    cmd_vel_topic: str = setting("cmd_vel", "", "Where the follower sends velocities.")
    stamped_cmd_vel: bool = setting(False, "", "Send TwistStamped in place of Twist.")
    control_rate: float = setting(20.0, "Hz", "Of the follower.", minimum=2, maximum=200)
    timeout: float = setting(
        1.0,
        "s",
        "The robot stops when its pose, its scans or the planner's last message are older. "
        "Scans always get three scan periods.",
        minimum=0.3,
    )
    pose_wait: float = setting(0.25, "s", "How long a scan waits for its pose.", above=0)
    reorder_window: float = setting(
        0.1, "s", "How long a scan waits for earlier ones from other topics.", minimum=0
    )
    max_latency: float = setting(
        0.5, "s", "Under overload, a scan that has queued this long is dropped.", above=0
    )

    def __post_init__(self) -> None:
        for key in ("map_frame", "base_frame"):
            if not getattr(self, key) or getattr(self, key).startswith("/"):
                raise ConfigError(f"{key}: must be a frame's name, without a leading slash")
        for key in ("pose_wait", "reorder_window"):
            if getattr(self, key) >= self.max_latency:
                raise ConfigError(f"{key}: must be below max_latency ({self.max_latency:g})")


@dataclass(frozen=True)
class LaserSettings:
    gap: float = setting(0.13, "m", "Returns further apart belong to different objects.", above=0)
    min_points: int = setting(3, "", "An object with fewer returns is not a target.", minimum=1)
    min_width: float = setting(0.05, "m", "A narrower object is not a target.", minimum=0)
    max_width: float = setting(0.8, "m", "A wider object is not a target.", above=0)
    merge_distance: float = setting(
        0.6, "m", "Two objects this near are one target, as a person's legs are.", minimum=0
    )
    wall_margin: float = setting(
        0.2, "m", "A lidar return or sonar echo this near a mapped wall is the wall.", minimum=0
    )

    def __post_init__(self) -> None:
        if self.min_width >= self.max_width:
            raise ConfigError(f"min_width: must be below max_width ({self.max_width:g})")
