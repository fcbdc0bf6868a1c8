"""The Gazebo world, written from the configuration. It uses no downloaded model."""

from __future__ import annotations

import math

import numpy as np

from ...config import Config
from ...models.geometry import Pose
from ...models.sensor import configured_mounts
from ...settings.sensing import SensorSettings
from ...simulation.people import BODY_RADIUS, LEG_RADIUS
from ...simulation.shapes import Shapes
from ...simulation.simulation import Simulation, Source

WORLD = "phd"
PARKED = -10.0
"""The height of a target model that no target is using."""
DROPPED_TARGETS = 20
"""Models kept ready for targets that are added during the run."""

_WALL_HEIGHT = 1.0
_FURNITURE_HEIGHT = 0.7
_TARGET_HEIGHT = 1.2
_LEG_LENGTH = 0.85
_LIDAR_HEIGHT = 0.45
_LIDAR_BEAMS_PER_TURN = 720
_ORANGE = "1.0 0.5 0.05"


def robot_model(robot: int) -> str:
    return f"robot{robot + 1}"


def target_model(slot: int) -> str:
    return f"target{slot + 1}"


def person_models(person: int) -> list[str]:
    """The body and the two legs, which are moved one by one."""
    return [f"person{person + 1}_{part}" for part in ("body", "left_leg", "right_leg")]


def target_slots(config: Config) -> int:
    return len(config.world.targets) // 4 + config.world.wanderers + DROPPED_TARGETS


def lidars(config: Config) -> dict[str, Source]:
    """The robot, sensor name and unit behind each lidar's Gazebo topic."""
    return {
        _lidar_topic(robot, name, unit): Source(robot, name, unit)
        for robot in range(config.robot.count)
        for name, sensor in config.sensors.items()
        if sensor.input == "laser"
        for unit in range(len(sensor.topics))
    }


def world_sdf(config: Config) -> str:
    simulation = Simulation(config, config.seed)
    starts, scenery = simulation.poses, simulation.scenery
    walls = Shapes.of_walls(scenery.walls, scenery.thickness)
    points = np.reshape([*config.area.corners, *scenery.walls.flat, *starts[0][:2]], (-1, 2))
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2
    width, depth = np.maximum(np.ptp(points, axis=0), 5.0).tolist()
    size, reach = max(width, depth), max(0.85 * width, depth)
    systems = _system("physics", "Physics") + _system("user-commands", "UserCommands")
    systems += _system("scene-broadcaster", "SceneBroadcaster")
    if lidars(config):
        systems += _system("sensors", "Sensors", "<render_engine>ogre2</render_engine>")
    return f"""<?xml version="1.0"?>
<sdf version="1.9">
  <world name="{WORLD}">
    <physics name="default" type="dart">
      <max_step_size>0.005</max_step_size>
      <real_time_factor>{config.simulator.speed}</real_time_factor>
    </physics>
    {systems}
    {_gui(f"{x} {y - 0.64 * reach} {0.62 * reach} 0 0.92 {math.pi / 2}")}
    <scene><ambient>0.55 0.55 0.58</ambient><background>0.1 0.12 0.16</background>
      <grid>false</grid></scene>
    <light name="sun" type="directional">
      <cast_shadows>true</cast_shadows><diffuse>0.8 0.8 0.75 1</diffuse>
      <direction>-0.4 0.5 -0.9</direction><visualize>false</visualize>
    </light>
    <model name="floor"><static>true</static><pose>{x} {y} 0 0 0 0</pose><link name="floor">
      <collision name="ground"><geometry><plane><normal>0 0 1</normal>
        <size>{10 * size} {10 * size}</size></plane></geometry></collision>
      {_visual("floor", _box(width + 1, depth + 1, 0.02), "0.42 0.46 0.52", "0 0 -0.01 0 0 0")}
      {_visual("ground", _box(10 * size, 10 * size, 0.02), "0.1 0.12 0.16", "0 0 -0.05 0 0 0")}
    </link></model>
    {_solid("walls", walls, 0.0, _WALL_HEIGHT, "0.88 0.87 0.84")}
    {_solid("furniture", scenery.furniture, 0.0, _FURNITURE_HEIGHT, "0.45 0.3 0.18")}
    {_solid("tops", scenery.tops, _FURNITURE_HEIGHT, 0.04, "0.7 0.52 0.32")}
    {"".join(map(_person, range(simulation.truth().is_person.sum())))}
    {"".join(_robot(config, robot, start) for robot, start in enumerate(starts))}
    {"".join(_target(slot, config.world.target_radius) for slot in range(target_slots(config)))}
  </world>
</sdf>
"""


def _lidar_topic(robot: int, name: str, unit: int) -> str:
    return f"/model/{robot_model(robot)}/{name}/unit{unit + 1}/scan"


def _system(library: str, name: str, body: str = "") -> str:
    return (
        f'<plugin filename="gz-sim-{library}-system" name="gz::sim::systems::{name}">'
        f"{body}</plugin>\n"
    )


def _box(x: float, y: float, z: float) -> str:
    return f"<box><size>{x} {y} {z}</size></box>"


def _cylinder(radius: float, length: float) -> str:
    return f"<cylinder><radius>{radius}</radius><length>{length}</length></cylinder>"


def _sphere(radius: float) -> str:
    return f"<sphere><radius>{radius}</radius></sphere>"


def _visual(name: str, shape: str, colour: str, pose: str = "0 0 0 0 0 0") -> str:
    return (
        f'<visual name="{name}_visual"><pose>{pose}</pose><geometry>{shape}</geometry>'
        f"<material><ambient>{colour} 1</ambient><diffuse>{colour} 1</diffuse></material></visual>"
    )


def _collision(name: str, shape: str, pose: str = "0 0 0 0 0 0", friction: float = 1.0) -> str:
    return (
        f'<collision name="{name}"><pose>{pose}</pose><geometry>{shape}</geometry><surface>'
        f"<friction><ode><mu>{friction}</mu><mu2>{friction}</mu2></ode></friction>"
        "</surface></collision>"
    )


def _inertial(mass: float, radius: float) -> str:
    moments = "".join(f"<i{axis}>{0.4 * mass * radius**2}</i{axis}>" for axis in ("xx", "yy", "zz"))
    return f"<inertial><mass>{mass}</mass><inertia>{moments}</inertia></inertial>"


def _solid(name: str, shapes: Shapes, bottom: float, height: float, colour: str) -> str:
    z = bottom + height / 2
    parts = [(_box(a, b, height), f"{x} {y} {z} 0 0 {yaw}") for x, y, a, b, yaw in shapes.boxes]
    parts += [(_cylinder(radius, height), f"{x} {y} {z} 0 0 0") for x, y, radius in shapes.discs]
    link = "".join(
        _collision(f"part{k}", shape, pose) + _visual(f"part{k}", shape, colour, pose)
        for k, (shape, pose) in enumerate(parts)
    )
    return _static(name, link, 0.0)


def _static(name: str, link: str, z: float) -> str:
    return f"""<model name="{name}"><static>true</static><pose>0 0 {z} 0 0 0</pose>
      <link name="link">{link}</link></model>\n"""


def _figure(name: str, radius: float, bottom: float, top: float, head: float = 0.0) -> str:
    # With no collision shape, because a model that is moved by hand would throw a robot aside.
    link = _visual(
        "body", _cylinder(radius, top - bottom), _ORANGE, f"0 0 {(bottom + top) / 2} 0 0 0"
    )
    if head:
        link += _visual("head", _sphere(head), _ORANGE, f"0 0 {top + head} 0 0 0")
    return _static(name, link, PARKED)


def _target(slot: int, radius: float) -> str:
    return _figure(target_model(slot), radius, 0.0, _TARGET_HEIGHT, head=radius)


def _person(person: int) -> str:
    body, *legs = person_models(person)
    models = [_figure(leg, LEG_RADIUS, 0.0, _LEG_LENGTH) for leg in legs]
    return "".join([*models, _figure(body, BODY_RADIUS, _LEG_LENGTH, 1.5, head=0.12)])


def _robot(config: Config, robot: int, start: Pose) -> str:
    radius = min(max(config.robot.radius, 0.1), 0.5)
    wheel, track = 0.3 * radius, 1.6 * radius
    body = _cylinder(radius, 0.5 * radius)
    nose = _box(0.7 * radius, 0.3 * radius, 0.1 * radius)
    # The chassis's origin is on the axle, and a frictionless caster stands before and behind it.
    chassis = _collision("body", body, f"0 0 {0.1 * radius} 0 0 0")
    chassis += _visual("body", body, "0.05 0.4 0.95", f"0 0 {0.1 * radius} 0 0 0")
    chassis += _visual("nose", nose, "1 1 1", f"{0.55 * radius} 0 {0.35 * radius} 0 0 0")
    for name, x in (("front", 0.75 * radius), ("back", -0.75 * radius)):
        chassis += _collision(name, _sphere(wheel / 2), f"{x} 0 {0.001 - wheel / 2} 0 0 0", 0.0)
    for name, sensor in config.sensors.items():
        for unit, mount in enumerate(configured_mounts(sensor) if sensor.input == "laser" else ()):
            pose = f"{mount.x} {mount.y} {_LIDAR_HEIGHT - wheel} 0 0 {mount.yaw}"
            topic = _lidar_topic(robot, name, unit)
            chassis += _lidar(f"{name}_{unit + 1}", sensor, pose, topic, config.scan_period)
    drive = f"""<left_joint>left_axle</left_joint><right_joint>right_axle</right_joint>
      <wheel_separation>{track}</wheel_separation><wheel_radius>{wheel}</wheel_radius>
      <min_linear_acceleration>-2</min_linear_acceleration>
      <max_linear_acceleration>2</max_linear_acceleration>
      <odom_publish_frequency>1</odom_publish_frequency>"""
    return f"""<model name="{robot_model(robot)}">
      <pose>{start.x} {start.y} {wheel} 0 0 {start.yaw}</pose>
      <link name="chassis">{_inertial(5.0, radius)}{chassis}</link>
      {_wheel("left", track / 2, wheel)}{_wheel("right", -track / 2, wheel)}
      {_system("diff-drive", "DiffDrive", drive)}
    </model>\n"""


def _wheel(side: str, y: float, radius: float) -> str:
    tyre = _visual("tyre", _cylinder(radius, radius / 2), "0.05 0.05 0.05")
    return f"""<link name="{side}_wheel"><pose>0 {y} 0 {-math.pi / 2} 0 0</pose>
        {_inertial(0.5, radius)}{_collision("tyre", _sphere(radius))}{tyre}</link>
      <joint name="{side}_axle" type="revolute"><parent>chassis</parent>
        <child>{side}_wheel</child><axis><xyz>0 0 1</xyz></axis></joint>"""


def _lidar(name: str, sensor: SensorSettings, pose: str, topic: str, period: float) -> str:
    view = min(sensor.field_of_view, math.tau)
    beams = max(round(_LIDAR_BEAMS_PER_TURN * view / math.tau), 2)
    edge = view / 2 * (1 - 1 / beams)
    return f"""<sensor name="{name}" type="gpu_lidar"><pose>{pose}</pose><topic>{topic}</topic>
      <update_rate>{1 / period}</update_rate>
      <lidar><scan><horizontal><samples>{beams}</samples>
        <min_angle>{-edge}</min_angle><max_angle>{edge}</max_angle></horizontal></scan>
        <range><min>{max(sensor.min_range, 0.05)}</min><max>{sensor.max_range}</max></range>
        <noise><type>gaussian</type><mean>0</mean><stddev>0.01</stddev></noise>
      </lidar></sensor>"""


def _gui(camera: str) -> str:
    def floating(
        name: str, corner: str = "", size: tuple[int, int] = (5, 5), body: str = ""
    ) -> str:
        anchors = f"""<anchors target="3D View"><line own="{corner}" target="{corner}"/>
          <line own="bottom" target="bottom"/></anchors>"""
        return f"""<plugin filename="{name}" name="{name}"><gz-gui>
          <property key="state" type="string">floating</property>
          <property key="showTitleBar" type="bool">false</property>
          <property key="resizable" type="bool">false</property>
          <property key="z" type="double">1</property>
          <property key="width" type="double">{size[0]}</property>
          <property key="height" type="double">{size[1]}</property>
          {anchors if corner else ""}</gz-gui>{body}</plugin>\n"""

    def switched_on(*options: str) -> str:
        return "".join(f"<{option}>true</{option}>" for option in options)

    return f"""<gui>
      <plugin filename="MinimalScene" name="3D View"><gz-gui><title>3D View</title>
        <property key="showTitleBar" type="bool">false</property>
        <property key="state" type="string">docked</property></gz-gui>
        <engine>ogre2</engine><scene>scene</scene><camera_pose>{camera}</camera_pose>
      </plugin>
      {"".join(map(floating, ("GzSceneManager", "InteractiveViewControl", "CameraTracking")))}
      {floating("WorldControl", "left", (170, 72), switched_on("play_pause", "step", "use_event"))}
      {floating("WorldStats", "right", (290, 110), switched_on("sim_time", "real_time_factor"))}
    </gui>"""
