"""The simulated world, with its ties to ROS. Lockstep and real time both act on it."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PointStamped

from ...models.area import Area
from ...simulation.simulation import SimulatedScan, Simulation
from .. import topics
from ..node import ConfiguredNode
from .outlet import Outlet
from .referee import Referee


class Stage:
    def __init__(self, node: ConfiguredNode, folder: Path | None) -> None:
        self.config, self._logger = node.config, node.get_logger()
        self._last_tick = node.options["steps"] * self.config.robot.count or math.inf
        self.referee = Referee(node, folder)
        self.restart()
        self.outlet = Outlet(node, self.simulation.walls)
        node.create_subscription(PointStamped, "clicked_point", self._drop_target, topics.RELIABLE)

    def restart(self) -> None:
        self.simulation = Simulation(self.config, self.config.seed)
        self.ticks = 0
        self.droppable = math.inf
        """How many more targets may be added."""
        self._scans: list[SimulatedScan] = []
        self.referee.restart()

    @property
    def is_over(self) -> bool:
        return bool(self.ticks >= self._last_tick)

    def sense(self) -> None:
        """Make this tick's scans, and publish them with the poses and the truth."""
        simulation, sensors = self.simulation, self.config.sensors
        self.ticks += 1
        # A lidar is Gazebo's.
        self._scans = [s for s in simulation.sense() if sensors[s.scan.sensor].input != "laser"]
        truth = simulation.truth()
        self.referee.witness(simulation.time, truth, simulation.poses, self._scans)
        self.outlet.truth(simulation.time, truth)
        self.publish()

    def publish(self) -> None:
        self.outlet.poses(self.simulation.time, self.simulation.poses)
        self.outlet.scans(self._scans)

    def _drop_target(self, click: PointStamped) -> None:
        x, y = click.point.x, click.point.y
        if problem := self._objection(click.header.frame_id, x, y):
            self._logger.warning(f"No target added at ({x:.2f}, {y:.2f}): {problem}.")
        else:
            self.simulation.add_target(x, y)
            self.droppable -= 1
            self._logger.info(f"Added a target at ({x:.2f}, {y:.2f}).")

    def _objection(self, frame: str, x: float, y: float) -> str:
        point, area = np.array([[x], [y]]), Area.from_settings(self.config.area)
        walls = self.simulation.walls
        if frame not in ("", self.config.ros.map_frame):
            return f"the point is in frame {frame}, not {self.config.ros.map_frame}"
        if not np.isfinite(point).all() or (area and not area.contains(point)[0]):
            return "it is outside the area"
        if walls and walls.wall_distance(point)[0] <= self.config.world.target_radius:
            return "a wall is there"
        return "" if self.droppable else "Gazebo has no spare model left"
