"""Robots in the world, and the noisy scans that their sensors make."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..config import Config, ConfigError
from ..models.geometry import Array, Pose, wrap_angle
from ..models.scan import Horizon, Scan
from ..models.sensor import RangeSensor, Sensor, configured_mounts
from ..randomness import stream
from .scenery import build_scenery
from .shapes import Shapes
from .world import Targets, World

CLUTTER = -1


@dataclass(frozen=True)
class SimulatedScan:
    scan: Scan
    robot: int
    unit: int
    """Index into the sensor's topics."""
    target_ids: Array
    """The true source of each detection, or CLUTTER."""

    @property
    def is_clutter(self) -> Array:
        return np.equal(self.target_ids, CLUTTER)


class Simulation:
    def __init__(self, config: Config, seed: int) -> None:
        starts, count = np.reshape(config.world.starts, (-1, 3)).tolist(), config.robot.count
        if len(starts) < count:
            raise ConfigError(f"world.starts: needs x, y, yaw for each of {count} robots")
        self.poses = [Pose(*start) for start in starts[:count]]
        self.tick = config.scan_period / count
        self.due_robot = 0
        self._config = config
        self.scenery = build_scenery(config, seed)
        self.walls = self.scenery.map
        self._world = World(config.world, self.scenery, seed)
        self._sensors = {name: RangeSensor(settings) for name, settings in config.sensors.items()}
        self._rng = stream(seed, "measurements")

    @property
    def time(self) -> float:
        return self._world.time

    def truth(self) -> Targets:
        return self._world.truth()

    def add_target(self, x: float, y: float) -> None:
        self._world.add_target(x, y)

    def advance(self, dt: float) -> None:
        """Move time and the targets on."""
        discs = [(pose.x, pose.y, self._config.robot.radius) for pose in self.poses]
        self._world.advance(dt, Shapes(discs=np.array(discs)))

    def jump(self, robot: int, goal: Pose) -> None:
        self.poses[robot] = goal

    def drive(self, robot: int, linear: float, angular: float, dt: float) -> None:
        """A differential drive. Like a real one, it is stopped by a wall."""
        x, y, yaw = self.poses[robot]
        heading = yaw + angular * dt / 2
        moved = (x + linear * dt * math.cos(heading), y + linear * dt * math.sin(heading))
        if self.walls and linear:
            before, after = self.walls.wall_distance(np.array([(x, moved[0]), (y, moved[1])]))
            if after < before and after < self._config.robot.radius / 2 + self.walls.resolution:
                moved = (x, y)
        self.poses[robot] = Pose(*moved, math.remainder(yaw + angular * dt, math.tau))

    def sense(self) -> list[SimulatedScan]:
        """A scan from each sensor of the robot whose turn it is."""
        robot, truth = self.due_robot, self.truth()
        self.due_robot = (robot + 1) % len(self.poses)
        scans = []
        for name, sensor in self._sensors.items():
            for unit, mount in enumerate(configured_mounts(sensor.settings)):
                pose = self.poses[robot].compose(mount)
                scan, sources = self._scan(name, sensor, pose, truth)
                scans.append(SimulatedScan(scan, robot, unit, sources))
        return scans

    def _scan(self, name: str, sensor: Sensor, pose: Pose, truth: Targets) -> tuple[Scan, Array]:
        settings, rng = sensor.settings, self._rng
        view = sensor.view(np.array([pose]), truth.positions, self.walls)
        chance = view.detection[0]
        if settings.returns == "one":
            chance = chance * min(self._config.scan_period / settings.revisit_time, 1.0)
        count = len(truth.ids)
        false_ranges, false_bearings = sensor.clutter(rng)
        detected = np.append(rng.random(count) < chance, np.ones(len(false_ranges), dtype=bool))
        ranges = np.append(rng.normal(view.range[0], view.range_std[0]), false_ranges)
        sources = np.append(truth.ids, np.full(len(false_ranges), CLUTTER))

        # Sorted by range, so that the order gives nothing away.
        kept = np.flatnonzero(detected & (ranges > 0))
        kept = kept[np.argsort(ranges[kept])]
        horizon = None
        if settings.returns == "one":
            kept = rng.permutation(kept)[:1]
        elif settings.returns == "nearest" and len(kept):
            kept = kept[:1]
            reach = (
                ranges[kept] + 3 * settings.range_std - settings.range_offset
            ) / settings.range_scale
            horizon = Horizon(-settings.field_of_view / 2, settings.field_of_view, reach)
        bearings = None
        if view.bearing is not None:
            noisy = wrap_angle(rng.normal(view.bearing[0], view.bearing_std))
            bearings = np.append(noisy, false_bearings)[kept]
        return Scan(self.time, pose, ranges[kept], bearings, name, horizon=horizon), sources[kept]
