"""Which nodes a simulation needs, and the settings that make them fit the simulator."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...config import Config, ConfigError
from ...errors import OutputError
from ...recordings.output import claim_folder
from ...simulation.simulation import Simulation, as_simulated, is_area_clear
from .. import topics
from ..arguments import isolating_arguments, remap_arguments
from .gazebo import find_bindings

# Of the objects that a lidar's returns are grouped into, not of single returns.
_MESSAGE = (
    "input",
    "message_type",
    "range_field",
    "range_unit",
    "bearing_field",
    "tag_field",
    "bearings",
)
_LIDAR = {
    "message_type": "",
    "input": "laser",
    "range_std": 0.1,
    "bearing_std": 0.03,
    "clutter": 0.05,
    "returns": "all",
}
_BEAMS = 720


def simulation_overrides(config: Config, gazebo: bool, lidar: bool) -> dict[str, Any]:
    """Settings that every node must share. Raises ConfigError for what cannot be simulated."""
    drives = config.robot.motion == "drive"
    if gazebo:
        if not drives:
            raise ConfigError("gazebo: its robot cannot jump; choose a configuration such as room")
        find_bindings()
    if config.team.has_peers and not drives:
        raise ConfigError("team.fusion: peers run in real time, so their robots must drive")
    lockstep = not (gazebo or config.team.has_peers) and (config.simulator.lockstep or not drives)
    if not lockstep and not config.simulator.speed:
        raise ConfigError("simulator.speed: must be above 0, except in lockstep")
    Simulation(config, config.seed)

    overrides: dict[str, Any] = {
        "use_sim_time": True,
        "simulator.lockstep": lockstep,
        "ros.pose_source": "odometry",
        "ros.require_map": bool(config.world.walls or config.world.rooms),
        "ros.driver": "follower",
        "ros.area_is_clear": is_area_clear(config),
        # An absolute name would lead out of the simulation's namespace, to a real robot.
        **{
            f"ros.{key}": getattr(config.ros, key).lstrip("/")
            for key in ("odometry_topic", "map_topic", "cmd_vel_topic")
        },
    }
    world = config.world
    if lockstep:
        # The nodes must answer with the stamp of the tick, which a sweep that takes time lacks.
        overrides["world.lidar_driver"] = "instant"
    if lidar and not world.traces_beams:
        overrides["world.beams"] = _BEAMS
    has_beams = gazebo or lidar or world.traces_beams
    if lidar and not (world.people or world.groups):
        overrides["laser.detector"] = "objects"
    for name, sensor in config.sensors.items():
        sent = as_simulated(sensor, has_beams, world.tags)
        changes: dict[str, Any] = {
            "topics": [topic.lstrip("/") for topic in sensor.topics],
            **{key: getattr(sent, key) for key in _MESSAGE},
            **(_LIDAR if lidar else {}),
        }
        overrides |= {f"sensors.{name}.{key}": value for key, value in changes.items()}
    return overrides


def robot_nodes(config: Config, namespace: str) -> list[tuple[str, dict[str, Any], list[str]]]:
    """The nodes that run beside the simulator, each with its own parameters and ROS arguments."""
    follower: dict[str, dict[str, Any]] = {} if config.simulator.lockstep else {"follower": {}}
    nodes = {"filter": {}, "planner": {"drive": True}, **follower}
    if not _has_own_stacks(config):
        return [(name, own, isolating_arguments(namespace)) for name, own in nodes.items()]
    shared_map = f"/{namespace.strip('/')}/{config.ros.map_topic}".replace("//", "/")
    return [
        (name, own | {"ros.map_topic": shared_map}, isolating_arguments(namespace, f"robot{robot}"))
        for robot in range(1, config.robot.count + 1)
        for name, own in nodes.items()
    ]


def onlooker_arguments(config: Config, namespace: str) -> list[str]:
    """For the simulator and the viewers. Among peers they follow the first robot's filter."""
    outputs = (topics.INTENSITY, topics.TRACKS, topics.TRACK_TAGS, topics.UNDETECTED)
    rules = {
        name: f"robot1/{name}" for name in (*outputs, topics.INTENSITY_TAGS, topics.FUSED_SCAN)
    }
    return isolating_arguments(namespace) + remap_arguments(rules) * _has_own_stacks(config)


def _has_own_stacks(config: Config) -> bool:
    return config.team.has_peers and config.robot.count > 1


def claim_results_folder(path: str, overwrite: bool = False) -> Path:
    """For the parameter `out`. Its errors speak of launch arguments, not of flags."""
    # Matplotlib takes a second to load, and most runs draw nothing.
    from ...evaluation.run_report import SIM_FILES

    try:
        return claim_folder(path, SIM_FILES, overwrite)
    except OutputError as error:
        reason = str(error).replace("--overwrite", "overwrite:=true").replace("--out,", "folder,")
        raise ConfigError(f"out: {reason}") from None
