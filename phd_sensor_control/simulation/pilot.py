"""Takes the simulated robots along their routes, with the follower that drives a real one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..config import Config
from ..control.driving.follower import Follower
from ..control.planner import Decision
from .simulation import Simulation, is_area_clear

_CONTROL_PERIOD = 0.1  # s


class Pilot:
    def __init__(self, simulation: Simulation, config: Config) -> None:
        self._simulation = simulation
        self._jumps = config.robot.motion == "jump"
        self._substeps = math.ceil(simulation.tick / _CONTROL_PERIOD)
        self._dt = simulation.tick / self._substeps
        must_see = not is_area_clear(config)
        self._followers = [Follower(config, self._dt, must_see) for _ in simulation.poses]

    def move(self, decisions: Sequence[Decision]) -> None:
        """For one tick. A robot that jumps does so on its turn to scan."""
        simulation = self._simulation
        for robot, coverage in simulation.coverages:
            self._followers[robot].see(coverage, simulation.believed_pose(robot))
        for robot, (follower, decision) in enumerate(zip(self._followers, decisions, strict=True)):
            goal = decision.goal
            if goal and not self._jumps:
                for _ in range(self._substeps):
                    pose = simulation.believed_pose(robot)
                    command = follower.steer(
                        pose, decision.route, goal.yaw, simulation.time, decision.speed
                    )
                    simulation.drive(robot, command.linear, command.angular, self._dt)
            elif goal and robot == simulation.due_robot:
                simulation.jump(robot, goal)
