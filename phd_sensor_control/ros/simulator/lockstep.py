"""Runs the world one scan at a time, each only after the planner has answered the last."""

from __future__ import annotations

import time
from functools import partial
from typing import Any

from nav_msgs.msg import Path

from phd_sensor_control.msg import Decision

from ...control import planner
from ...models.geometry import Pose
from ...simulation.pilot import Pilot
from .. import conversions, routes, topics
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
        self._routes = [Path() for _ in stage.simulation.poses]
        self._pilot = Pilot(stage.simulation, node.config)
        self._began = self._sent = 0.0
        for robot in range(len(self._decisions)):
            for kind, name, qos, latest in (
                (Decision, topics.DECISION, topics.LATEST, self._decisions),
                (Path, topics.ROUTE, topics.LATCHED, self._routes),
            ):
                topic = topics.robot_name(node.config, robot, name)
                node.create_subscription(kind, topic, partial(self._receive, latest, robot), qos)
        stage.referee.on_score = self._go_on

    def start(self) -> None:
        self._tick([planner.Decision()] * len(self._decisions))
        self._node.create_wall_timer(0.02, self._go_on)

    def close(self) -> None:
        """It holds nothing outside the node."""

    def _receive(self, latest: list[Any], robot: int, message: Decision | Path) -> None:
        latest[robot] = message
        self._go_on()

    def _go_on(self) -> None:
        stage, now = self._stage, time.monotonic()
        if not stage.ticks:
            return
        stamp = conversions.to_stamp(stage.simulation.time)
        is_filtered = stage.referee.scored_until == conversions.from_stamp(stamp)
        answers = [*self._decisions, *self._routes]
        if not is_filtered or any(answer.header.stamp != stamp for answer in answers):
            self._repeat(now, "planner" if is_filtered else "filter")
        elif stage.is_over:
            self._node.finished = True
        elif now >= self._began + self._pace:
            self._tick(list(map(_order, self._decisions, self._routes)))

    def _tick(self, orders: list[planner.Decision]) -> None:
        simulation = self._stage.simulation
        self._pilot.move(orders)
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


def _order(decision: Decision, path: Path) -> planner.Decision:
    # HELD says only that the planner's clock lags a little, which must not change the run.
    route = routes.from_path(path, path.header.frame_id)
    if route is None or not decision.has_goal or decision.state == Decision.PAUSED:
        return planner.Decision()
    return planner.Decision(
        Pose(*decision.goal.tolist()), route=route, speed=routes.speed_of(path, route)
    )
