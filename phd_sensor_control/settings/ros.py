"""The `ros` section: the inputs, and what moves the robot."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .declaration import ConfigError, setting
from .inputs import InputSettings


@dataclass(frozen=True)
class RosSettings(InputSettings):
    driver: str = setting(
        "nav2",
        "",
        "What moves the robot: Nav2, or this package's follower node, which sends `cmd_vel`.",
        choices=("nav2", "follower"),
    )
    nav2_action: str = setting(
        "navigate_to_pose",
        "",
        "Nav2's NavigateToPose action. Its other actions are looked for in the same namespace.",
    )
    cmd_vel_topic: str = setting("cmd_vel", "", "Where the follower sends velocities.")
    stamped_cmd_vel: bool = setting(
        False,
        "",
        "Whether to send TwistStamped for as long as the type that the base reads is unknown.",
    )
    area_is_clear: bool = setting(
        False,
        "",
        "You state that nothing stands in the area, so the robot may drive into space that no "
        "lidar, sonar or map shows to be clear.",
    )
    control_rate: float = setting(
        20.0, "Hz", "How often the follower sends a velocity.", minimum=2, maximum=200
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", self.nav2_action, re.ASCII):
            raise ConfigError("nav2_action: must be a ROS name, such as nav/navigate_to_pose")
