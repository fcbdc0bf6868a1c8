"""World, filter and planner in one loop, without ROS."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..config import Config, ConfigError
from ..control.planner import Decision, Task
from ..filters.belief import Belief, Estimate
from ..models.geometry import Pose
from ..models.scan import Scan, ScanError
from .minds import CentralMind, PeerMinds
from .pilot import Pilot
from .simulation import SimulatedScan, Simulation
from .world import Targets


@dataclass(frozen=True)
class Step:
    """The state of things after one scan period, in which every robot scanned once."""

    number: int
    time: float
    """Of the estimates and the truth. A lidar's stamp may be up to one sweep old."""
    scans: list[SimulatedScan]
    truth: Targets
    estimates: tuple[Estimate, ...]
    belief: Belief
    poses: list[Pose]
    """Where the robots truly are."""
    decisions: list[Decision]
    believed_poses: list[Pose]
    people: Targets
    """At the same instant as `poses`."""
    other_beliefs: list[Belief]
    """Among peers, `estimates` and `belief` are the first robot's, and these the others'."""


def run_closed_loop(
    config: Config, seed: int, steps: int | None = None, tasks: list[Task] | None = None
) -> Iterator[Step]:
    """A task that is added to `tasks` meanwhile is given to every robot before the next step."""
    simulation = Simulation(config, seed)
    mind = (PeerMinds if config.team.has_peers else CentralMind)(config, seed, simulation)
    pilot = Pilot(simulation, config)
    decisions = [Decision()] * config.robot.count
    for number in range(1, (steps or config.world.steps) + 1):
        scans = []
        while tasks:
            mind.set_task(tasks.pop(0))
        for robot in range(config.robot.count):
            pilot.move(decisions)
            simulation.advance(simulation.tick)
            for sensed in simulation.sense():
                _show(mind, sensed.scan)
                scans.append(sensed)
            decisions = mind.plan(robot)
        truth, (belief, *other_beliefs) = simulation.truth(), mind.beliefs
        time = max(belief.time, simulation.time - config.scan_period)
        yield Step(
            number,
            time,
            scans,
            truth.after(time - simulation.time),
            belief.estimates,
            belief,
            list(simulation.poses),
            decisions,
            simulation.believed_poses,
            truth.select(truth.is_person),
            other_beliefs,
        )


def _show(mind: CentralMind | PeerMinds, scan: Scan) -> None:
    try:
        mind.see(scan)
    except ScanError as error:
        raise ConfigError(
            f"the filter refuses a simulated scan of {scan.sensor}: {error}"
        ) from None
