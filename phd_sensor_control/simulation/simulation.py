"""Robots in the world, the messages that their sensors send, and the scans made of those."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..config import Config, ConfigError
from ..models.geometry import Array, Pose
from ..models.scan import Scan
from ..models.sensor import Sensor, build_sensors
from ..randomness import stream
from ..sensing.coverage import Coverage
from ..sensing.decoders import Decoder, Scene, Unit, build_decoder
from ..sensing.frames import History, Placement, PoseUnknown
from ..sensing.lidar import Track
from ..sensing.rigid import Transform
from ..settings.sensing import SensorSettings
from .chance import world_stream
from .lidar import LaserMessage, SimulatedLidar
from .localisation import Localisation
from .people import BODY_RADIUS
from .ranging import CLUTTER, CloudMessage, RangeMessage, SimulatedRanger
from .scenery import build_scenery
from .shapes import Shapes
from .world import Targets, World

TAGGED_SCAN = "phd_sensor_control/msg/TaggedScan"


class Source(NamedTuple):
    robot: int
    sensor: str
    unit: int
    """Index into the sensor's topics."""


class Reading(NamedTuple):
    source: Source
    time: float
    message: RangeMessage | LaserMessage | CloudMessage


@dataclass(frozen=True)
class SimulatedScan:
    scan: Scan
    target_ids: Array
    """The true source of each detection, or CLUTTER."""

    @property
    def is_clutter(self) -> Array:
        return np.equal(self.target_ids, CLUTTER)


class _Unit(NamedTuple):
    mount: Pose
    device: SimulatedRanger | SimulatedLidar
    decoder: Decoder


class Simulation:
    def __init__(self, config: Config, seed: int) -> None:
        world, count = config.world, config.robot.count
        if fixed := [name for name, sensor in config.sensors.items() if sensor.anchors]:
            raise ConfigError(f"sensors.{fixed[0]}.anchors: the simulator has no fixed anchors")
        starts = np.reshape(world.starts, (-1, 3)).tolist()
        if len(starts) < count:
            raise ConfigError(f"world.starts: needs x, y, yaw for each of {count} robots")
        self.poses = [Pose(*start) for start in starts[:count]]
        """Where the robots truly are."""
        self.localisations = [
            Localisation(world, pose, world_stream(seed, "localisation", robot))
            for robot, pose in enumerate(self.poses)
        ]
        self.tick = config.scan_period / count
        self.due_robot = 0
        self._config = config
        self.scenery = build_scenery(config, seed)
        self.walls = self.scenery.map
        self.world = World(world, self.scenery, seed)
        self._tag_rng, self._beam_rng = world_stream(seed, "tags"), world_stream(seed, "beams")
        self._units = _build_units(config, seed)
        self.coverages: list[tuple[int, Coverage]] = []
        """Of the readings that were decoded last, each with its robot."""
        self._paths = [History("the simulated pose") for _ in self.poses]
        self._record_poses()

    @property
    def time(self) -> float:
        return self.world.time

    @property
    def believed_poses(self) -> list[Pose]:
        return [self.believed_pose(robot) for robot in range(len(self.poses))]

    def believed_pose(self, robot: int) -> Pose:
        return self.localisations[robot].believed(self.poses[robot])

    def truth(self) -> Targets:
        return self.world.truth()

    def advance(self, dt: float) -> None:
        """Move time and the targets on. The robots have been moved already."""
        self.world.advance(dt, self._bodies())
        for localisation, pose in zip(self.localisations, self.poses, strict=True):
            localisation.advance(self.time, pose)
        self._record_poses()

    def jump(self, robot: int, goal: Pose) -> None:
        self.poses[robot] = self.localisations[robot].actual(goal)

    def drive(self, robot: int, linear: float, angular: float, dt: float) -> None:
        """A differential drive. It runs half its radius into a wall or furniture, and sticks."""
        x, y, yaw = self.poses[robot]
        heading = yaw + angular * dt / 2
        moved = (x + linear * dt * math.cos(heading), y + linear * dt * math.sin(heading))
        if linear and self.scenery.solids:
            before, after = self.scenery.solids.distance(np.transpose([(x, y), moved]))
            if after < min(before, self._config.robot.radius / 2):
                moved = (x, y)
        self.poses[robot] = Pose(*moved, math.remainder(yaw + angular * dt, math.tau))

    def sense(self) -> list[SimulatedScan]:
        """A scan from each sensor of the robot whose turn it is, oldest first."""
        return self.decode(self.read())

    def read(self) -> list[Reading]:
        """A message from each sensor of the robot whose turn it is, oldest first."""
        robot, truth = self.due_robot, self.truth()
        self.due_robot = (robot + 1) % len(self.poses)
        readings = []
        for source, (mount, device, _) in self._units.items():
            if source.robot != robot:
                continue
            pose = self.poses[robot].compose(mount)
            if isinstance(device, SimulatedRanger):
                readings.append(self._range(source, device, pose, truth))
            # The nodes take a stamp of zero for a missing one.
            elif self.time > device.duration:
                readings.append(self._sweep(source, device, pose))
        return sorted(readings, key=lambda reading: reading.time)

    def decode(self, readings: Iterable[Reading]) -> list[SimulatedScan]:
        """What the filter node makes of them, with the truth behind each detection."""
        self.coverages = []
        return [scan for scan in map(self._decode, readings) if scan]

    def feed_back(self, scan: Scan, tracks: Sequence[Track]) -> None:
        """The filter's tracks after one of these scans."""
        for unit in self._units.values():
            unit.decoder.feed_back(scan, tracks)

    def _range(
        self, source: Source, ranger: SimulatedRanger, pose: Pose, truth: Targets
    ) -> Reading:
        settings, solids = self._config.sensors[source.sensor], Shapes()
        if settings.returns == "nearest":
            people = truth.positions[:, truth.is_person]
            solids = self.scenery.solids + self._bodies(without=source.robot)
            solids += Shapes.of_discs(people, BODY_RADIUS)
        if settings.tags:
            truth = truth.select(truth.ids == source.unit)
        message = ranger.read(pose, truth, self.walls, solids)
        if settings.reads_points:
            return Reading(source, self.time, ranger.scatter(message))
        if self._units[source].decoder.settings.message_type == TAGGED_SCAN:
            # A radio puts some tag's name on a false range too.
            names, sources = [str(name) for name in truth.ids] or [""], message.sources
            tags = (str(k if k != CLUTTER else self._tag_rng.choice(names)) for k in sources)
            message = replace(message, tags=tuple(tags))
        return Reading(source, self.time, message)

    def _sweep(self, source: Source, lidar: SimulatedLidar, pose: Pose) -> Reading:
        start = self._paths[source.robot].at(max(round(self.time - lidar.duration, 9), 0.0)).pose
        poses = start.compose(self._units[source].mount), pose
        solids = self.scenery.solids + self._bodies(without=source.robot)
        message = lidar.sweep(self.time, poses, solids, self.world.outlines, self._beam_rng)
        return Reading(source, message.stamp, message)

    def _decode(self, reading: Reading) -> SimulatedScan | None:
        (robot, _, _), time, message = reading
        (mount, _, decoder), world = self._units[reading.source], self._config.world
        localisation = self.localisations[robot]

        def pose_at(then: float) -> Pose | None:
            try:
                pose = self.poses[robot] if then == self.time else self._paths[robot].at(then).pose
            except PoseUnknown:
                return None
            return localisation.believed(pose).compose(mount)

        pose = pose_at(time)
        assert pose
        placement = Placement(time, pose, height=world.sensor_height, position_std=world.pose_std)
        scan = decoder.read(message, Scene(placement, self.walls, mount, pose_at))
        if decoder.coverage:
            self.coverages.append((robot, decoder.coverage))
        if scan is None:
            return None
        others = [pose for other, pose in enumerate(self.believed_poses) if other != robot]
        scan = scan.among(others, self._config.robot.radius)
        if not isinstance(message, RangeMessage):
            return SimulatedScan(scan, self._nearest_targets(scan))
        sources = message.sources
        if len(scan.ranges) < len(sources):
            sources = sources[np.isin(message.ranges, scan.ranges)]
        return SimulatedScan(scan, sources)

    def _nearest_targets(self, scan: Scan) -> Array:
        """A detection made of points comes from the target that it lies on, if there is one."""
        assert scan.bearings is not None
        pose = self.localisations[scan.robot].actual(scan.pose)
        truth = self.truth().after(scan.time - self.time)
        found = complex(pose.x, pose.y) + scan.ranges * np.exp(1j * (scan.bearings + pose.yaw))
        gaps = np.abs(found - (truth.positions[0] + 1j * truth.positions[1])[:, None])
        gate = np.full((1, len(found)), 2 * max(BODY_RADIUS, self._config.world.target_radius))
        return np.asarray(np.append(truth.ids, CLUTTER)[np.vstack([gaps, gate]).argmin(axis=0)])

    def _bodies(self, without: int = -1) -> Shapes:
        others = [pose[:2] for robot, pose in enumerate(self.poses) if robot != without]
        return Shapes.of_discs(np.reshape(others, (-1, 2)).T, self._config.robot.radius)

    def _record_poses(self) -> None:
        for path, pose in zip(self._paths, self.poses, strict=True):
            path.add(self.time, Transform.of(pose))


def _build_units(config: Config, seed: int) -> dict[Source, _Unit]:
    world, noise, units = config.world, stream(seed, "measurements"), {}
    for index, (name, assumed) in enumerate(build_sensors(config.sensors).items()):
        sensor = _true_sensor(config, name, assumed, index)
        settings = as_simulated(config.sensors[name], world.traces_beams, world.tags)
        for robot in range(config.robot.count):
            for unit, mount in enumerate(sensor.mounts):
                flaws = world_stream(seed, f"{name} {unit}", robot)
                limits = (settings.min_range, sensor.reach)
                units[Source(robot, name, unit)] = _Unit(
                    mount,
                    SimulatedLidar(world, config.scan_period, sensor.field_of_view, limits)
                    if settings.input == "laser"
                    else SimulatedRanger(sensor, world, config.scan_period, noise, flaws),
                    build_decoder(Unit(name, robot, unit, unit), settings, assumed, config),
                )
    return units


def as_simulated(settings: SensorSettings, traces_beams: bool, tags: bool) -> SensorSettings:
    """With the kind of message that the simulator sends for this sensor. `tags` is the world's."""
    if settings.message_type:
        kind = "points" if settings.reads_points or settings.input == "points" else "scan"
        has_bearings = settings.measures_bearings
        settings = replace(settings, message_type="", input=kind, bearings=has_bearings)
    elif settings.input == "laser" and not traces_beams:
        settings = replace(settings, input="scan", bearings=True)
    if (tags or settings.tag_field) and settings.input in ("scan", "range") and not settings.tags:
        fields: dict[str, Any] = {"range_field": "ranges", "tag_field": "tags", "bearing_field": ""}
        return replace(settings, message_type=TAGGED_SCAN, input="scan", range_unit="m", **fields)
    return settings


def is_area_clear(config: Config) -> bool:
    """`ros.area_is_clear` for a simulated robot, which must see its way only among solid things."""
    sensors = [as_simulated(sensor, True, False) for sensor in config.sensors.values()]
    must_see = config.world.traces_beams and any(sensor.sees_obstacles for sensor in sensors)
    return config.ros.area_is_clear or not must_see


def _true_sensor(config: Config, name: str, assumed: Sensor, index: int) -> Sensor:
    values = config.world.true_values(index, len(config.sensors))
    try:
        sensor = assumed.with_values(values) if values else assumed
    except ConfigError as error:
        raise ConfigError(f"world: for the true sensor {name}, {error}") from None
    clutter, most = sensor.settings.clutter, config.filter.max_detections
    # One scan in a million has more false detections than this.
    if clutter + 5 * math.sqrt(clutter) > most and (clutter > most or sensor.kind.most_returns > 1):
        key = "world.clutter" if "clutter" in values else f"sensors.{name}.clutter"
        raise ConfigError(
            f"{key}: {clutter:g} a scan would exceed filter.max_detections ({most}); "
            "lower the one or raise the other"
        )
    return sensor
