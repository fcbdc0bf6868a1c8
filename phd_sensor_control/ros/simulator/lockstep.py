"""Runs the world one scan at a time, each only after the planner has answered the last."""

from __future__ import annotations

import time
from functools import partial

from phd_sensor_control.msg import Decision

from ...models.geometry import Pose
from ...simulation.closed_loop import move_robots
from .. import conversions, topics
from ..node import ConfiguredNode
from .stage import Stage

_REPEAT = 0.2  # s; a node that starts late, or starts again, misses what was sent before
_PATIENCE = 15.0  # s


class Lockstep:
    def __init__(self, node: ConfiguredNode, stage: Stage) -> None:
        self._node, self._stage = node, stage
        speed = node.config.simulator.speed
        self._pace = stage.simulation.tick / speed if speed else 0.0
        self._decisions = [Decision() for _ in stage.simulation.poses]
        self._began = self._sent = 0.0
        for robot in range(len(self._decisions)):
            topic = topics.robot_name(node.config, robot, topics.DECISION)
            node.create_subscription(Decision, topic, partial(self._receive, robot), topics.LATEST)
        stage.referee.on_score = self._go_on

    def start(self) -> None:
        self._tick([None] * len(self._decisions))
        self._node.create_wall_timer(0.02, self._go_on)

    def close(self) -> None:
        """It holds nothing outside the node."""

    def _receive(self, robot: int, decision: Decision) -> None:
        self._decisions[robot] = decision
        self._go_on()

    def _go_on(self) -> None:
        stage, now = self._stage, time.monotonic()
        if not stage.ticks:
            return
        stamp = conversions.to_stamp(stage.simulation.time)
        is_filtered = stage.referee.scored_until == conversions.from_stamp(stamp)
        if not is_filtered or any(decision.header.stamp != stamp for decision in self._decisions):
            self._repeat(now, "planner" if is_filtered else "filter")
        elif stage.is_over:
            self._node.finished = True
        elif now >= self._began + self._pace:
            self._tick([_goal(decision) for decision in self._decisions])

    def _tick(self, goals: list[Pose | None]) -> None:
        simulation = self._stage.simulation
        move_robots(simulation, goals, self._stage.config)
        simulation.advance(simulation.tick)
        self._stage.sense()
        self._began = self._sent = time.monotonic()

    def _repeat(self, now: float, awaited: str) -> None:
        if now > self._sent + _REPEAT:
            self._stage.publish()
            self._sent = now
        if now > self._began + _PATIENCE:
            self._node.get_logger().warning(
                f"Waiting for the {awaited} node.", throttle_duration_sec=_PATIENCE
            )


def _goal(decision: Decision) -> Pose | None:
    # HELD says only that the planner's clock lags a little, which must not change the run.
    moves = decision.has_goal and decision.state != Decision.PAUSED
    return Pose(*decision.goal.tolist()) if moves else None
