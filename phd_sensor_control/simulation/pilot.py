"""Takes the simulated robots along their routes, with the follower that drives a real one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..config import Config
from ..control.follower import Follower
from ..control.planner import Decision
from ..models.scan import Scan
from .simulation import Simulation

_CONTROL_PERIOD = 0.1  # s


class Pilot:
    def __init__(self, simulation: Simulation, config: Config) -> None:
        self._simulation, self._sensors = simulation, config.sensors
        self._jumps = config.robot.motion == "jump"
        self._substeps = math.ceil(simulation.tick / _CONTROL_PERIOD)
        self._dt = simulation.tick / self._substeps
        self._followers = [
            Follower(config.robot, config.planner, self._dt) for _ in simulation.poses
        ]

    def see(self, scan: Scan) -> None:
        if scan.obstacles is not None:
            surroundings = self._followers[scan.robot].surroundings
            surroundings.look(self._sensors[scan.sensor], scan.pose, scan.time)
            surroundings.see(scan.obstacles, scan.time, self._simulation.believed_pose(scan.robot))

    def move(self, decisions: Sequence[Decision]) -> None:
        """For one tick. A robot that jumps does so on its turn to scan."""
        simulation = self._simulation
        for robot, (follower, decision) in enumerate(zip(self._followers, decisions, strict=True)):
            goal = decision.goal
            if goal and not self._jumps:
                for _ in range(self._substeps):
                    command = follower.steer(
                        simulation.believed_pose(robot), decision.route, goal.yaw
                    )
                    simulation.drive(robot, command.linear, command.angular, self._dt)
            elif goal and robot == simulation.due_robot:
                simulation.jump(robot, goal)
