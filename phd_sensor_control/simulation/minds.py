"""Who tracks and plans for the simulated robots: one filter and planner, or one for each."""

from __future__ import annotations

from dataclasses import replace

from ..config import Config
from ..control.planner import Decision, Planner, Task
from ..filters.belief import Belief
from ..filters.tracker import Tracker
from ..models.scan import Scan
from ..randomness import stream
from .chance import world_stream
from .peers import Peers
from .simulation import Simulation


class CentralMind:
    def __init__(self, config: Config, seed: int, simulation: Simulation) -> None:
        self._simulation = simulation
        self._tracker = Tracker(config, stream(seed, "filter"), simulation.walls)
        self._planner = Planner(config, stream(seed, "planner"), simulation.walls)
        self.beliefs: list[Belief] = []

    def set_task(self, task: Task) -> None:
        self._planner.set_task(task)

    def see(self, scan: Scan) -> None:
        self._simulation.feed_back(scan, self._tracker.process(scan))

    def plan(self, robot: int) -> list[Decision]:
        """Every robot's decision, after this one's turn to scan."""
        simulation, self.beliefs = self._simulation, [self._tracker.belief()]
        for _, coverage in simulation.coverages:
            self._planner.see(coverage)
        decisions = self._planner.plan(self.beliefs[0], simulation.believed_poses, simulation.time)
        self._tracker.keep(decision.followed for decision in decisions)
        return decisions


class PeerMinds:
    def __init__(self, config: Config, seed: int, simulation: Simulation) -> None:
        self._simulation, count = simulation, config.robot.count
        alone = replace(config, robot=replace(config.robot, count=1))
        self._team = Peers(alone, count, seed, simulation.walls)
        self._planners = [
            Planner(alone, world_stream(seed, "planner", robot), simulation.walls)
            for robot in range(count)
        ]
        self._decisions = [Decision()] * count

    @property
    def beliefs(self) -> list[Belief]:
        return [peer.belief() for peer in self._team.peers]

    def set_task(self, task: Task) -> None:
        for planner in self._planners:
            planner.set_task(task)

    def see(self, scan: Scan) -> None:
        self._talk(scan.time - 1e-6)
        peer = self._team.peers[scan.robot]
        peer.process(scan)
        self._simulation.feed_back(scan, peer.estimates)

    def plan(self, robot: int) -> list[Decision]:
        simulation, peer = self._simulation, self._team.peers[robot]
        now, pose = simulation.time, simulation.believed_pose(robot)
        self._talk(now)
        for own, coverage in simulation.coverages:
            self._planners[own].see(coverage)
        others = peer.roster.teammates(now)
        (decision,) = self._planners[robot].plan(peer.belief(), [pose], now, peers=others)
        self._decisions[robot], peer.route = decision, decision.route
        peer.keep([decision.followed])
        return list(self._decisions)

    def _talk(self, until: float) -> None:
        self._team.talk(until, lambda robot, _: self._simulation.believed_pose(robot))
