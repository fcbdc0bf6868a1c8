"""The simulated world, with its ties to ROS. Lockstep and real time both act on it."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PointStamped, PoseWithCovarianceStamped

from ...simulation.simulation import Reading, SimulatedScan, Simulation
from .. import topics
from ..node import ConfiguredNode
from .outlet import Outlet
from .referee import Referee


class Stage:
    def __init__(self, node: ConfiguredNode, folder: Path | None) -> None:
        self._has_gazebo = node.options["gazebo"] != "none"
        self.config, self._logger = node.config, node.get_logger()
        self._last_tick = node.options["steps"] * self.config.robot.count or math.inf
        self.referee = Referee(node, folder)
        self.restart()
        self.outlet = Outlet(node, self.simulation.walls)
        # RViz names each tool by its kind, and a robot's tasks have taken Publish Point.
        for kind, topic in (
            (PointStamped, "clicked_point"),
            (PoseWithCovarianceStamped, "new_target"),
        ):
            node.create_subscription(kind, topic, self._drop_target, topics.RELIABLE)

    def restart(self) -> None:
        self.simulation = Simulation(self.config, self.config.seed)
        self.ticks = 0
        self.droppable = math.inf
        """How many more targets may be added."""
        self.scans: list[SimulatedScan] = []
        self._readings: list[Reading] = []
        self.referee.restart()

    @property
    def is_over(self) -> bool:
        return bool(self.ticks >= self._last_tick)

    def sense(self) -> None:
        """Make this tick's scans, and publish them with the poses and the truth."""
        simulation = self.simulation
        self.ticks += 1
        readings = simulation.read()
        ranges = [r for r in readings if self.config.sensors[r.source.sensor].input != "laser"]
        self._readings = ranges if self._has_gazebo else readings
        # Finding people in a sweep is slow. Only lockstep, which steers the robot, repeats it here.
        self.scans = simulation.decode(readings if self.config.simulator.lockstep else ranges)
        truth = simulation.truth()
        self.referee.witness(simulation.time, truth, simulation.believed_poses, self.scans)
        self.outlet.truth(simulation.time, truth)
        self.publish()

    def publish(self) -> None:
        self.outlet.poses(self.simulation.time, self.simulation.believed_poses)
        self.outlet.clutter(self.scans)
        for reading in self._readings:
            self.outlet.reading(reading)

    def _drop_target(self, click: PointStamped | PoseWithCovarianceStamped) -> None:
        point = click.point if isinstance(click, PointStamped) else click.pose.pose.position
        x, y = point.x, point.y
        if problem := self._objection(click.header.frame_id, x, y):
            self._logger.warning(f"No target added at ({x:.2f}, {y:.2f}): {problem}.")
        else:
            self.simulation.world.add_target(x, y)
            self.droppable -= 1
            self._logger.info(f"Added a target at ({x:.2f}, {y:.2f}).")

    def _objection(self, frame: str, x: float, y: float) -> str:
        point = np.array([[x], [y]])
        if frame not in ("", self.config.ros.map_frame):
            return f"the point is in frame {frame}, not {self.config.ros.map_frame}"
        if not (np.isfinite(point).all() and self.simulation.world.is_free(point)[0]):
            return "it is outside the area, or a wall or furniture is there"
        return "" if self.droppable else "Gazebo has no spare model left"
