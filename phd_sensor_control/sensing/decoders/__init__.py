"""From one sensor's messages to scans. The filter node, `replay` and the simulator all use these.

A message is any object with the right field names: rclpy's, one from a bag, or a plain one.
"""

from __future__ import annotations

from ...config import Config
from ...models.sensor import Sensor
from ...settings.sensing import POINT_TYPES, SensorSettings
from .decoder import Decoder, Scene, Unit
from .points import PointDecoder
from .ranges import RangeDecoder
from .sweeps import SweepDecoder

__all__ = ["Decoder", "Scene", "Unit", "build_decoder", "message_types"]
_MESSAGE_TYPES = {
    "scan": ("phd_sensor_control/msg/RangeScan",),
    "range": ("sensor_msgs/msg/Range",),
    "laser": ("sensor_msgs/msg/LaserScan",),
    "points": POINT_TYPES,
}


def message_types(settings: SensorSettings) -> tuple[str, ...]:
    """That its topics may carry, as `package/msg/Name`. The usual one comes first."""
    return (settings.full_type,) if settings.message_type else _MESSAGE_TYPES[settings.input]


def build_decoder(unit: Unit, settings: SensorSettings, sensor: Sensor, config: Config) -> Decoder:
    is_lidar = settings.input == "laser" and not settings.message_type
    kind = PointDecoder if settings.reads_points else SweepDecoder if is_lidar else RangeDecoder
    return kind(unit, settings, sensor, config.laser, config.robot.radius)
