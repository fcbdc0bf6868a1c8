"""Joins a robot's nodes to the one topic that all peers share."""

from __future__ import annotations

import math
import re
import secrets
from array import array
from collections.abc import Callable

import numpy as np
from nav_msgs.msg import Path
from std_msgs.msg import MultiArrayDimension, UInt8MultiArray

from phd_sensor_control.msg import Decision

from ..control.routing.teammate import Teammate
from ..filters.tracker import Tracker
from ..sensing.poses import PoseBuffer
from ..simulation.peers import Link
from ..team.peer import PERIOD, Peer
from ..team.roster import CLAIM, Roster
from . import routes, topics
from .diagnostics import OK, WARN, Status, dropped
from .node import ConfiguredNode

TOPIC = "/team"
_LINK_PERIOD = 0.02  # s
_MISSED = 60.0  # s for which a silent peer is reported, after which it has left


class FilterTeam:
    """Speaks for the robot, and hands its filter what the others have seen."""

    def __init__(
        self, node: ConfiguredNode, poses: PoseBuffer, on_scans: Callable[[], None]
    ) -> None:
        self._node, self._poses, self._on_scans = node, poses, on_scans
        self._route, self._driving_at = np.zeros((0, 2)), -math.inf
        self._publisher = node.create_publisher(UInt8MultiArray, TOPIC, topics.SENSOR)
        node.create_subscription(Path, topics.ROUTE, self._take_route, topics.LATCHED)
        node.create_subscription(Decision, topics.DECISION, self._take_decision, topics.LATEST)
        node.create_timer(PERIOD, self._send)
        _listen(node, self._receive)

    def join(self, tracker: Tracker) -> Peer:
        """Begin, or begin again, with this filter."""
        config, rng = self._node.config, np.random.default_rng(self._node.config.seed)
        self._peer = Peer(_name(self._node), secrets.randbits(48), config, tracker, rng)
        return self._peer

    def status(self) -> Status:
        roster, now = self._peer.roster, self._node.now()
        present = roster.present(now)
        lately = {name for name, member in roster.members.items() if now < member.heard + _MISSED}
        silent = ", ".join(sorted(lately - present.keys()))
        problems = [roster.problem(now), silent and f"not heard lately: {silent}"]
        problem = "; ".join(filter(None, problems))
        company = f"with {', '.join(sorted(present))}" if present else "alone"
        values = {"peers": len(present), **dropped(roster.drops)}
        return Status("team", WARN if problem else OK, problem or company, values)

    def _take_route(self, path: Path) -> None:
        try:
            route = routes.from_path(path, self._node.config.ros.map_frame)
        except ValueError:
            route = None
        self._route = np.zeros((0, 2)) if route is None else route

    def _take_decision(self, decision: Decision) -> None:
        is_driving = decision.state == Decision.DRIVING and decision.has_goal
        self._driving_at = self._node.now() if is_driving else -math.inf

    def _send(self) -> None:
        now, peer = self._node.now(), self._peer
        # A robot that is paused, held or without a planner claims no ground.
        peer.route = self._route if abs(now - self._driving_at) < CLAIM else self._route[:0]
        message = UInt8MultiArray(data=array("B", peer.packet(now, self._poses.lately(0, now))))
        message.layout.dim = [MultiArrayDimension(label=peer.roster.name, size=len(message.data))]
        self._publisher.publish(message)

    def _receive(self, data: bytes) -> None:
        if self._peer.receive(data, self._node.now()):
            self._on_scans()


class PlannerTeam:
    """Where the other peers are and mean to go. There are none with a central filter."""

    def __init__(self, node: ConfiguredNode) -> None:
        self._node, self._roster = node, Roster(_name(node), node.config.ros.map_frame)
        if node.config.team.has_peers:
            _listen(node, lambda data: self._roster.receive(data, node.now()))
            node.on_clock_rewind(lambda: self._roster.members.clear())

    @property
    def teammates(self) -> list[Teammate]:
        return self._roster.teammates(self._node.now())


def _name(node: ConfiguredNode) -> str:
    return str(node.get_namespace()).strip("/") or "robot"


def _listen(node: ConfiguredNode, receive: Callable[[bytes], object]) -> None:
    """Under simulated time, packets first cross the simulated link."""
    settings = node.config.team
    if not (node.uses_sim_time and (settings.loss or settings.delay or settings.outages)):
        node.create_subscription(
            UInt8MultiArray, TOPIC, lambda message: receive(bytes(message.data)), topics.SENSOR
        )
        return
    link = Link(settings, _number(_name(node)), node.config.seed)

    def send(message: UInt8MultiArray) -> None:
        sender = "".join(dimension.label for dimension in message.layout.dim)
        link.send(bytes(message.data), _number(sender), node.now())

    def deliver() -> None:
        for _, data in link.arrivals(node.now()):
            receive(data)

    node.create_subscription(UInt8MultiArray, TOPIC, send, topics.SENSOR)
    node.create_wall_timer(_LINK_PERIOD, deliver)
    node.on_clock_rewind(link.clear)


def _number(name: str) -> int:
    """Counted from 0, of a robot whose name ends as `robot1` does."""
    digits = re.search(r"[1-9]\d{0,3}$", name)
    return int(digits[0]) - 1 if digits else 0
