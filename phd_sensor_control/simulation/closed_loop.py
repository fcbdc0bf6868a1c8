"""World, filter and planner in one loop, without ROS."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..config import Config
from ..control.follower import steer
from ..control.planner import Decision, Planner
from ..filters.belief import Belief, Estimate
from ..filters.tracker import Tracker
from ..models.geometry import Pose
from ..randomness import stream
from .simulation import SimulatedScan, Simulation
from .world import Targets

_CONTROL_PERIOD = 0.1


@dataclass(frozen=True)
class Step:
    """The state of things after one scan period, in which every robot scanned once."""

    number: int
    time: float
    scans: list[SimulatedScan]
    truth: Targets
    estimates: tuple[Estimate, ...]
    belief: Belief
    poses: list[Pose]
    decisions: list[Decision]


def run_closed_loop(config: Config, seed: int, steps: int | None = None) -> Iterator[Step]:
    simulation = Simulation(config, seed)
    tracker = Tracker(config, stream(seed, "filter"), simulation.walls)
    planner = Planner(config, stream(seed, "planner"), simulation.walls)
    decisions = [Decision()] * config.robot.count
    for number in range(1, (steps or config.world.steps) + 1):
        scans = []
        for _ in simulation.poses:
            move_robots(simulation, [decision.goal for decision in decisions], config)
            simulation.advance(simulation.tick)
            for sensed in simulation.sense():
                tracker.process(sensed.scan)
                scans.append(sensed)
            belief = tracker.belief()
            decisions = planner.plan(belief, simulation.poses, simulation.time)
        truth, poses = simulation.truth(), list(simulation.poses)
        yield Step(
            number, simulation.time, scans, truth, belief.estimates, belief, poses, decisions
        )


def move_robots(simulation: Simulation, goals: Sequence[Pose | None], config: Config) -> None:
    """Take the robots towards their goals for one tick. One that jumps does so on its turn."""
    substeps = math.ceil(simulation.tick / _CONTROL_PERIOD)
    dt = simulation.tick / substeps
    for robot, goal in enumerate(goals):
        if goal and config.robot.motion == "drive":
            for _ in range(substeps):
                simulation.drive(robot, *steer(simulation.poses[robot], goal, config, dt), dt)
        elif goal and robot == simulation.due_robot:
            simulation.jump(robot, goal)
