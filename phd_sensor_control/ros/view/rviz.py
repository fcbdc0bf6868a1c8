"""Fits a shipped RViz view to a configuration."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Any

import yaml

from ...config import Config
from ...sensing.poses import VIEW_FRAME
from ...sensing.units import has_robot
from .. import topics
from .layout import Layout

_WINDOW_FURNITURE = (390, 110)  # pixels of the window's width and height that show no scene


def view_frame(namespace: str) -> str:
    """The marker node keeps it at the middle of a view that travels. Robots may share one tf."""
    return "/".join(filter(None, [*namespace.split("/"), VIEW_FRAME]))


def fitted_view(path: Path, config: Config, namespace: str = "") -> str:
    """The view, framed on the area, with no display switched on whose data may never come."""
    view = yaml.safe_load(path.read_text(encoding="utf-8"))
    manager, window = view["Visualization Manager"], view["Window Geometry"]
    manager["Global Options"]["Fixed Frame"] = config.ros.map_frame

    layout, camera = Layout.of(config), manager["Views"]["Current"]
    left, bottom, right, top = layout.framed
    camera["X"], camera["Y"] = (left + right) / 2, (bottom + top) / 2
    camera["Scale"] = min(
        (window["Width"] - _WINDOW_FURNITURE[0]) / (right - left),
        (window["Height"] - _WINDOW_FURNITURE[1]) / (top - bottom),
    )
    if layout.travels:
        camera["Target Frame"] = view_frame(namespace)

    displays = {display["Name"]: display for display in manager["Displays"]}
    displays["Not yet searched"]["Enabled"] = (
        bool(config.area.corners) and config.filter.birth == "search"
    )
    if "Anchors" in displays:
        displays["Anchors"]["Enabled"] = any(s.returns == "one" for s in config.sensors.values())
        displays["Robot and plan"]["Enabled"] = has_robot(config)
    if "Map" in displays:
        displays["Map"]["Enabled"] = config.ros.require_map
        _set_topic(displays["Map"], config.ros.map_topic)
    if template := displays.pop("Obstacles", None):
        sensors = config.sensors.values()
        has_lidar = any(sensor.input == "laser" for sensor in sensors)
        displays["Learned background"]["Enabled"] = has_lidar
        for robot in range(config.robot.count):
            name = topics.robot_name(config, robot, "Obstacles")
            displays[name] = {
                **copy.deepcopy(template),
                "Name": name,
                "Enabled": config.sees_obstacles,
            }
            _set_topic(displays[name], topics.robot_name(config, robot, topics.OBSTACLES))
    manager["Displays"] = list(displays.values())
    return str(yaml.safe_dump(view))


def _set_topic(display: dict[str, Any], topic: str) -> None:
    display["Topic"]["Value"] = topic
