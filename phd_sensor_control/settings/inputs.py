"""Where scans, poses and the map come from, for the nodes and for bags."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, setting


@dataclass(frozen=True)
class InputSettings:
    map_frame: str = setting("map", "", "The fixed frame of tracks, the area and goals.")
    base_frame: str = setting("base_link", "", "The robot's frame.")
    pose_source: str = setting(
        "tf",
        "",
        "Where the robot's pose comes from. Odometry must be given in `map_frame`.",
        choices=("tf", "odometry"),
    )
    pose_stamps: str = setting(
        "header",
        "",
        "Use `arrival` if the poses' stamps are [on another clock](topics.md#time).",
        choices=("header", "arrival"),
    )
    odometry_topic: str = setting("odom", "", "The topic for `pose_source: odometry`.")
    covariance_topic: str = setting(
        "amcl_pose",
        "",
        "With `pose_source: tf`, a PoseWithCovarianceStamped that says how good the pose is.",
    )
    map_topic: str = setting("map", "", "An OccupancyGrid of the walls, used if it is published.")
    require_map: bool = setting(False, "", "Neither track nor drive until the map has arrived.")
    timeout: float = setting(
        1.0,
        "s",
        "The robot stops when its pose, its scans or the planner's last message are older than "
        "this. A slow sensor is given three of its periods.",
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
