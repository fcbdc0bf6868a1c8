"""Settings of one sensor, under `sensors.NAME`."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .anchors import parse_anchors
from .declaration import ConfigError, Floats, Strings, setting

POINT_TYPES = (
    "sensor_msgs/msg/PointCloud2",
    "geometry_msgs/msg/PoseArray",
    "vision_msgs/msg/Detection3DArray",
    "radar_msgs/msg/RadarScan",
)


@dataclass(frozen=True)
class SensorSettings:
    model: str = setting(
        "range",
        "",
        "Whether it measures the range to a target, or the "
        "[strength](sensors.md#signal-strength) of its signal.",
        choices=("range", "rssi"),
        importable=True,
    )
    input: str = setting(
        "scan",
        "",
        "The message type: `scan` is this package's RangeScan, `range` is sensor_msgs/Range, "
        "`laser` is sensor_msgs/LaserScan, and `points` is any message of "
        "[points](sensors.md#radars-and-detectors).",
        choices=("scan", "range", "laser", "points"),
    )
    topics: Strings = setting(
        ("detections",), "", "Its topic, or one for each of several identical sensors."
    )
    message_type: str = setting(
        "", "", "A driver's own message type, such as `my_uwb/msg/Ranging`, in place of `input`."
    )
    range_field: str = setting("range", "", "With `message_type`, the field that holds the range.")
    range_unit: str = setting("m", "", "The unit of `range_field`.", choices=("m", "cm", "mm"))
    bearing_field: str = setting(
        "",
        "",
        "With `message_type`, the field that holds the bearing. If it is empty and `bearings` is "
        "set, it is the `azimuth` or `bearing` beside the range.",
    )
    tag_field: str = setting("", "", "With `message_type`, the field that says who answered.")
    anchor_field: str = setting(
        "",
        "",
        "With `message_type` and `anchors`, the field that holds the anchor's id. `INDEX` takes a "
        "range's place in its array, from 0. If it is empty, the id is the message's frame.",
    )
    anchors: Strings = setting(
        (),
        "",
        "Makes a radio a set of [fixed anchors](sensors.md#fixed-anchors). "
        "Each is `ID X Y Z`, in metres in the "
        "map frame, or `ID FRAME` or just `ID` if tf places it.",
        kind=str,
    )
    tags: Strings = setting((), "", "The tag behind each topic, where each has its own.", kind=str)
    frames: Strings = setting(
        (), "", "A tf frame for each topic, in place of the message's own frame_id.", kind=str
    )
    mounts: Floats = setting(
        (),
        "m, m, rad",
        "x, y, yaw of the sensor on the robot, for each topic. They take the place of tf.",
        columns=3,
    )
    stamps: str = setting(
        "header",
        "",
        "Use `arrival` if its stamps are zero or [on another clock](topics.md#time).",
        choices=("header", "arrival"),
    )
    heights: Floats = setting(
        (),
        "m",
        "For points, the lowest and highest that count, above the robot's frame.",
        columns=2,
    )
    target_size: float = setting(
        0.0,
        "m",
        "Points that lie within about this of each other are one target. With 0, each is its own.",
        minimum=0,
    )
    returns: str = setting(
        "all",
        "",
        "What one message holds: all targets in view, only the nearest thing (a sonar), "
        "or one tag at a time (a radio).",
        choices=("all", "nearest", "one"),
    )
    revisit_time: float = setting(
        1.0, "s", "With `returns: one`, the usual time between two ranges to one tag.", above=0
    )
    min_range: float = setting(0.0, "m", "The shortest range that it measures.", minimum=0)
    max_range: float = setting(10.0, "m", "The longest range that it measures.", above=0)
    field_of_view: float = setting(
        2 * math.pi,
        "rad",
        "The full width of its view, centred on its x axis.",
        above=0,
        maximum=6.3,
    )
    sees_through_walls: bool = setting(False, "", "Whether it ranges targets behind mapped walls.")
    range_std: float = setting(
        0.1, "m", "The standard deviation of a range to a near target.", minimum=1e-4
    )
    range_std_growth: float = setting(
        0.0, "1/m", "`range_std` grows by this times the distance squared.", minimum=0
    )
    range_scale: float = setting(
        1.0, "", "It measures `range_scale` times the true distance, plus `range_offset`.", above=0
    )
    range_offset: float = setting(0.0, "m", "The constant error of its ranges.")
    bearings: bool = setting(
        False, "", "Whether it measures the direction to a target too, as a lidar always does."
    )
    bearing_std: float = setting(
        0.05, "rad", "The standard deviation of a bearing.", minimum=1e-5, maximum=1
    )
    detection_probability: float = setting(
        0.9, "", "Chance that a scan detects a near target in view.", above=0, maximum=1
    )
    falloff_start: float = setting(0.0, "m", "Detection falls off beyond this distance.", minimum=0)
    falloff: float = setting(0.0, "1/m", "Detection probability lost per metre there.", minimum=0)
    clutter: float = setting(
        0.5, "1/scan", "The mean number of false detections in a scan.", minimum=0, maximum=5000
    )

    @property
    def measures_bearings(self) -> bool:
        return (
            self.bearings or self.input == "laser" or self.reads_points or bool(self.bearing_field)
        )

    @property
    def full_type(self) -> str:
        """`message_type` as `package/msg/Name`."""
        parts = self.message_type.split("/")
        return f"{parts[0]}/msg/{parts[-1]}"

    @property
    def reads_points(self) -> bool:
        """A RadarScan is also a list of ranges, which a user may read by its fields."""
        if self.input == "points" and not self.message_type:
            return True
        return self.full_type in POINT_TYPES[: None if self.input == "points" else -1] and (
            self.input == "points" or self.range_field == "range"
        )

    @property
    def sees_obstacles(self) -> bool:
        return self.input == "laser" or self.returns == "nearest"

    def __post_init__(self) -> None:
        if self.min_range >= self.max_range:
            raise ConfigError(f"min_range: must be below max_range ({self.max_range:g})")
        if not self.topics or not all(self.topics):
            raise ConfigError("topics: needs at least one topic, and no empty name")
        if len(self.mounts) not in (0, 3 * len(self.topics)):
            raise ConfigError(
                f"mounts: needs x, y, yaw for each of {len(self.topics)} topics; "
                "where several frames share a topic, tf places them, and mounts must be []"
            )
        if len(self.frames) not in (0, len(self.topics)):
            raise ConfigError(f"frames: needs one frame for each of {len(self.topics)} topics")
        if len(self.tags) not in (0, len(self.topics)):
            raise ConfigError(f"tags: needs one tag for each of {len(self.topics)} topics")
        if self.input == "range" and self.returns == "all":
            raise ConfigError(
                "returns: a Range message holds one reading; "
                "choose 'nearest' (a sonar) or 'one' (a radio)"
            )
        if self.input == "range" and self.bearings:
            raise ConfigError("bearings: a Range message holds no bearing")
        if len(self.heights) > 2 or self.heights != tuple(sorted(self.heights)):
            raise ConfigError(f"heights: must be [lowest, highest], got {list(self.heights)}")
        if self.input == "points" and (self.returns != "all" or self.model == "rssi"):
            raise ConfigError("input: points come from a sensor of ranges with returns: all")
        if self.model == "rssi" and (self.range_offset >= 0 or self.returns == "nearest"):
            raise ConfigError(
                "model: rssi needs returns: one or all, and first guesses such as the rssi "
                "preset's: range_offset: -50 (dBm at 1 m), range_scale: 2 and range_std: 6 (dB)"
            )
        if parse_anchors(self.anchors) and (self.returns != "one" or self.input == "laser"):
            raise ConfigError("anchors: only a radio has them; set returns to 'one'")
        if self.anchors and self.mounts:
            raise ConfigError("mounts: anchors are on no robot; give its antennas another sensor")
        if self.anchor_field and not (self.anchors and self.message_type):
            raise ConfigError("anchor_field: needs anchors and a message_type")
